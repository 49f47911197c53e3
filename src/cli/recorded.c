#include "src/cli/recorded.h"

#include "src/cli/merged.h"
#include "src/cli/short_children.h"
#include "src/cli/tool.h"
#include "src/kern_iface/files.h"

#include <errno.h>
#include <fcntl.h>

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct process_log {
    const char *path;
    int pid;
    uint64_t start_unix_ns;
    bool is_closed;
};

/* Anyone who knows the spool's name may have put anything there. False unless it begins as a log.
 */
static bool look_into(const char *path, bool to_the_end, struct process_log *log)
{
    const struct replay_outcome ignored = {.flaw = STEP_FINISHED};
    struct log_input input;
    struct log_record record;
    struct stat file;
    struct error error;

    *log = (struct process_log){.path = path};
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        !log_input_open(&input, path, NULL, &error))
        return false;
    for (enum log_step step; (log->pid == 0 || to_the_end) &&
                             log_goes_on_after(step = pmcsdk_log_next(&input.reader, &record));) {
        log->is_closed = step == STEP_RECORD && record.type == LOG_END;
        if (step == STEP_RECORD && record.type == LOG_PROCESS && log->pid == 0) {
            log->pid = (int)record.process.pid;
            log->start_unix_ns = record.process.start_unix_ns;
        }
    }
    log_input_close(&input, &ignored, &error);
    return log->pid != 0;
}

static int earliest_first(const void *a, const void *b)
{
    return compare_u64(((const struct process_log *)a)->start_unix_ns,
                       ((const struct process_log *)b)->start_unix_ns);
}

/* ---- One file ---- */

static void copy_into(struct draft *draft, const char *path)
{
    static char block[256 * 1024];
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = fd;

    while (fd >= 0 && (bytes = read(fd, block, sizeof block)) > 0)
        pmcsdk_draft_add(draft, block, (size_t)bytes);
    if (bytes < 0 && draft->result == 0)
        draft->result = -errno;
    if (fd >= 0)
        close(fd);
}

/* Logs that follow one another are a log too, and keep the times of their samples. */
static bool join_logs(struct paths logs, const char *path)
{
    struct draft draft;

    if (logs.count == 1 && are_one_file(logs.paths[0], path))
        return true;
    pmcsdk_draft_begin(&draft, path);
    for (size_t i = 0; i < logs.count; i++)
        copy_into(&draft, logs.paths[i]);
    const int result = pmcsdk_draft_finish(&draft);
    if (result != 0)
        complain("cannot write '%s': %s", path, pmcsdk_output_errno_text(-result));
    return result == 0;
}

/* With %n, the first number that no dump has taken. The command's own log is number 1. */
static const struct format *path_for(const struct outputs *outputs, struct list_item item, int pid,
                                     struct buffer *path)
{
    struct output_fields fields = {1, (uint64_t)time(NULL) * NS_PER_S, pid};
    const struct format *format;
    struct error error;

    do {
        path->size = 0;
        format = pmcsdk_output_path(outputs, item, fields, path, &error);
        fields.dump_number++;
    } while (format != NULL && format->render != pmcsdk_render_log &&
             pmcsdk_output_has_field(item, 'n') && access(pmcsdk_buffer_string(path), F_OK) == 0);
    if (format == NULL)
        complain("%s", error.text);
    return format;
}

/* ---- All of them ---- */

static bool is_wanted(const struct outputs *outputs, struct list_item item, bool for_one_process)
{
    return is_for_each_process(outputs, item) == for_one_process &&
           pmcsdk_format_at_end(item.text, item.length)->render != pmcsdk_render_log;
}

static bool write_reports(const struct outputs *outputs, struct paths logs, int pid,
                          bool for_one_process)
{
    const char *list = outputs->list[0] != '\0' ? outputs->list : "-";
    struct merged merged = {.is_recording = true};
    struct buffer path = {0};
    bool any = false;

    for (struct list_item item = {list, 0}; pmcsdk_list_next(&item);) {
        any |= is_wanted(outputs, item, for_one_process);
        if (is_wanted(outputs, item, for_one_process))
            prepare_for(&merged, pmcsdk_format_at_end(item.text, item.length));
    }
    bool all_written = !any || merge_logs(&merged, logs);
    any &= all_written;
    if (any && outputs->list[0] == '\0')
        (void)fputc('\n', stderr);
    for (struct list_item item = {list, 0}; any && pmcsdk_list_next(&item);) {
        if (!is_wanted(outputs, item, for_one_process))
            continue;
        const struct format *format = path_for(outputs, item, pid, &path);
        all_written &= format != NULL &&
                       write_merged(&merged, format, pmcsdk_buffer_string(&path), write_to_stderr);
    }
    pmcsdk_buffer_free(&path);
    free_merged(&merged);
    return all_written;
}

/* A process has a log for each program that it has executed; the last tells how it ended. */
static bool write_for_the_killed(const struct outputs *outputs, const struct process_log *logs,
                                 size_t count, const char **paths)
{
    bool all_written = true;

    for (size_t last = 0; last < count; last++) {
        size_t members = 0, i = 0;

        for (; i < count && !logs[last].is_closed && (i <= last || logs[i].pid != logs[last].pid);
             i++)
            if (logs[i].pid == logs[last].pid)
                paths[members++] = logs[i].path;
        if (i == count)
            all_written &=
                write_reports(outputs, (struct paths){paths, members}, logs[last].pid, true);
    }
    return all_written;
}

/* Comes last, because it replaces one of the logs. With %t, the path has the time at which the
 * command started, so it is read from the link in the spool. */
static bool write_log(const struct outputs *outputs, struct paths logs, pid_t command)
{
    const struct list_item item = pmcsdk_outputs_find(outputs, pmcsdk_render_log);
    struct buffer path = {0};
    char own[PATH_MAX] = "";

    if (item.length == 0 || is_for_each_process(outputs, item))
        return true;
    for (size_t i = 0; i < logs.count && own[0] == '\0'; i++)
        (void)!readlink(logs.paths[i], own, sizeof own - 1);
    const bool is_written = path_for(outputs, item, command, &path) != NULL &&
                            join_logs(logs, own[0] != '\0' && pmcsdk_output_has_field(item, 't')
                                                ? own
                                                : pmcsdk_buffer_string(&path));
    pmcsdk_buffer_free(&path);
    return is_written;
}

static bool write_all(const struct outputs *outputs, pid_t command, struct process_log *logs,
                      size_t count, bool has_pid_paths, bool has_windows, const char **paths)
{
    qsort(logs, count, sizeof *logs, earliest_first);
    bool all_written = !has_pid_paths || write_for_the_killed(outputs, logs, count, paths);
    for (size_t i = 0; i < count; i++)
        paths[i] = logs[i].path;
    if (!has_windows)
        all_written &= write_reports(outputs, (struct paths){paths, count}, command, false);
    return write_log(outputs, (struct paths){paths, count}, command) && all_written;
}

enum recorded write_recorded(const struct spool *spool, const struct outputs *outputs,
                             pid_t command, bool has_windows)
{
    struct arena arena = {0};
    const bool has_logged_children =
        log_brief_lives(spool) && (pmcsdk_outputs_find(outputs, pmcsdk_render_log).length == 0 ||
                                   log_names_for_children(spool));
    const struct paths found = spool_logs(spool, &arena);
    struct process_log *logs = ARENA_NEW(&arena, struct process_log, found.count);
    const char **paths = ARENA_NEW(&arena, const char *, found.count);
    bool has_pid_paths = false;
    size_t count = 0;

    for (struct list_item item = {outputs->list, 0}; pmcsdk_list_next(&item);)
        has_pid_paths |= !has_windows && is_wanted(outputs, item, true);
    if (arena.failed)
        complain("out of memory while listing the logs");
    for (size_t i = 0; i < found.count && !arena.failed; i++)
        count += look_into(found.paths[i], has_pid_paths, &logs[count]);
    const bool failed = arena.failed ||
                        (count != 0 && !write_all(outputs, command, logs, count, has_pid_paths,
                                                  has_windows, paths)) ||
                        !has_logged_children;
    pmcsdk_arena_clear(&arena);
    return failed ? RECORDED_NOT_WRITTEN : count != 0 ? RECORDED_WRITTEN : RECORDED_NOTHING;
}
