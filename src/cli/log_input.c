#include "src/cli/log_input.h"

#include "src/kern_iface/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pmcsdk/pmcsdk.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_NS (200 * NS_PER_MS)

struct progress progress_over(struct paths logs)
{
    struct progress progress = {.due_ns = isatty(STDERR_FILENO) ? 1 : 0};
    struct stat file;

    for (size_t i = 0; i < logs.count; i++)
        if (stat(logs.paths[i], &file) == 0)
            progress.all_bytes += (uint64_t)file.st_size;
    return progress;
}

/* Small logs are read in a moment, and show nothing. */
static void show_progress(const struct log_input *input)
{
    struct progress *progress = input->progress;

    if (progress == NULL || progress->due_ns == 0 || sys_now_ns() < progress->due_ns)
        return;
    const z_off_t offset = gzoffset(input->file);
    const uint64_t done =
        progress->done_bytes + (offset >= 0 ? (uint64_t)offset : input->reader.offset);
    if (max_u64(progress->all_bytes, done) < 8 * MIB)
        return;
    (void)fprintf(stderr, "\rpmcsdk: reading, %llu MB", (unsigned long long)(done / 1000000));
    if (done <= progress->all_bytes)
        (void)fprintf(stderr, " of %llu (%llu%%)",
                      (unsigned long long)(progress->all_bytes / 1000000),
                      (unsigned long long)(100 * done / progress->all_bytes));
    progress->is_showing = true;
    progress->due_ns = sys_now_ns() + PROGRESS_INTERVAL_NS;
}

static size_t read_more(void *source, void *to, size_t most)
{
    struct log_input *input = source;
    const int bytes = gzread(input->file, to, (unsigned)min_u64(most, INT_MAX));
    int code = Z_OK;

    if (bytes < 0) {
        gzerror(input->file, &code);
        input->read_error = code == Z_ERRNO ? errno : code == Z_MEM_ERROR ? ENOMEM : EBADMSG;
    }
    show_progress(input);
    return bytes > 0 ? (size_t)bytes : 0;
}

bool log_input_open(struct log_input *input, const char *path, struct progress *progress,
                    struct error *error)
{
    const int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

    *input = (struct log_input){
        .reader = {.read = read_more, .source = input}, .path = path, .progress = progress};
    input->file = fd >= 0 ? gzdopen(fd, "rb") : NULL;
    if (input->file != NULL)
        return true;
    pmcsdk_fail(error, errno, "cannot open '%s': %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return false;
}

static enum log_health judge(const struct log_input *input, const struct replay_outcome *outcome,
                             struct error *error)
{
    const unsigned long long offset = outcome->flaw_offset;
    const char *path = input->path;

    if (input->read_error != 0 || outcome->flaw == STEP_NO_MEMORY)
        pmcsdk_fail(error, EIO, "cannot read '%s': %s", path,
                    input->read_error == EBADMSG
                        ? "its compressed data are damaged"
                        : strerror(input->read_error != 0 ? input->read_error : ENOMEM));
    else if (outcome->flaw == STEP_FOREIGN)
        pmcsdk_fail(error, EINVAL,
                    "'%s' is not a .pmclog; PMCSDK_OUTPUT=NAME.pmclog or 'pmcsdk record -o "
                    "NAME.pmclog' makes one",
                    path);
    else if (outcome->flaw == STEP_TOO_NEW)
        pmcsdk_fail(error, EINVAL,
                    "'%s' is a log of version %u, and pmcsdk " PMCSDK_VERSION
                    " reads up to version %d; use a newer pmcsdk",
                    path, outcome->major, LOG_MAJOR);
    else if (outcome->flaw == STEP_DAMAGED)
        pmcsdk_fail(error, EINVAL, "'%s' is damaged at byte %llu; only what comes before is used",
                    path, offset);
    else if (outcome->flaw == STEP_CUT)
        pmcsdk_fail(error, EINVAL, "'%s' is cut short at byte %llu; everything before that is used",
                    path, offset);
    else if (outcome->logs == 0)
        pmcsdk_fail(error, EINVAL, "'%s' is empty", path);
    else if (outcome->unclosed != 0)
        pmcsdk_fail(error, EINVAL,
                    "'%s' is cut short: its process was killed or still runs, so the last second "
                    "may be missing",
                    path);
    else
        return LOG_IS_SOUND;
    return input->read_error == 0 && (outcome->flaw == STEP_CUT ||
                                      (outcome->flaw == STEP_FINISHED && outcome->logs != 0))
               ? LOG_IS_SHORT
               : LOG_IS_BAD;
}

enum log_health log_input_close(struct log_input *input, const struct replay_outcome *outcome,
                                struct error *error)
{
    struct progress *progress = input->progress;
    const z_off_t offset = gzoffset(input->file);

    if (progress != NULL) {
        progress->done_bytes += offset >= 0 ? (uint64_t)offset : input->reader.offset;
        if (progress->is_showing)
            (void)fputs("\r\033[K", stderr);
        progress->is_showing = false;
    }
    gzclose(input->file);
    pmcsdk_log_reader_free(&input->reader);
    return judge(input, outcome, error);
}
