#include "src/sinks/log_spool.h"

#include "src/kern_iface/destination.h"
#include "src/kern_iface/sys.h"
#include "src/settings/record_protocol.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static void name_in_spool(char path[PATH_MAX], const char *spool, uint64_t unique)
{
    (void)snprintf(path, PATH_MAX, "%s/%d-%llx" RECORD_LOG_EXTENSION, spool, sys_getpid(),
                   (unsigned long long)unique);
}

static void spool_instead(struct log_file *file, const char *spool)
{
    name_in_spool(file->path, spool, sys_now_ns());
    file->is_spooled = true;
}

static bool is_stream(const char *path)
{
    struct destination destination;
    const bool found = pmcsdk_destination_find(&destination, path) == 0;

    pmcsdk_destination_close(&destination);
    return found && destination_is_stream(&destination);
}

/* The children's part of a log without %p is added to it by the tool. */
int pmcsdk_log_choose_file(struct log_file *file, const struct outputs *outputs, const char *spool,
                           struct error *error)
{
    const struct list_item item = pmcsdk_outputs_find(outputs, pmcsdk_render_log);
    struct buffer path = {0};
    int result = 0;

    if (spool != NULL &&
        (item.length == 0 || (outputs->add_pid && !is_for_each_process(outputs, item)))) {
        spool_instead(file, spool);
    } else if (item.length != 0) {
        const struct output_fields fields = {1, sys_clock_ns(CLOCK_REALTIME), sys_getpid()};

        result = pmcsdk_output_path(outputs, item, fields, &path, error) != NULL ? 0 : -ENOMEM;
        (void)snprintf(file->path, sizeof file->path, "%s", pmcsdk_buffer_string(&path));
        if (spool != NULL && is_stream(file->path)) /* which the tool could not read back */
            spool_instead(file, spool);
        else if (spool != NULL)
            name_in_spool(file->link, spool, hash_bytes(path.data, path.size));
    }
    pmcsdk_buffer_free(&path);
    return result;
}

bool pmcsdk_log_move_to_spare_spool(struct log_file *file, const char *spool)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/" RECORD_SPARE_SPOOL "%s", spool,
                   strrchr(file->path, '/'));
    return strcmp(path, file->path) != 0 && pmcsdk_destination_check(path) == 0 &&
           pmcsdk_log_file_move(file, path);
}

/* Signal-safe, and light on the stack. */
static long open_entry(const char *spool, const char *name)
{
    const long folder = SYS(openat, AT_FDCWD, spool, O_PATH | O_DIRECTORY | O_CLOEXEC);
    const long fd = folder < 0 ? folder
                               : SYS(openat, folder, name,
                                     O_WRONLY | O_APPEND | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);

    if (folder >= 0)
        SYS(close, folder);
    return fd;
}

static bool append_to(const char *spool, const char *name, const void *data, size_t bytes)
{
    const long fd = open_entry(spool, name);
    const bool is_written = fd >= 0 && SYS(write, fd, data, bytes) == (long)bytes;

    if (fd >= 0)
        SYS(close, fd);
    return is_written;
}

void pmcsdk_log_tell_the_tool(const char *spool, unsigned char code)
{
    append_to(spool, RECORD_FAILURES, &code, 1);
}

/* Under a limit on the size of files, the write could raise a signal. */
bool pmcsdk_log_brief_life(const char *spool, const struct brief_life *life)
{
    struct rlimit limit;

    return !pmcsdk_tool_has_gone(spool) && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
           limit.rlim_cur == RLIM_INFINITY &&
           append_to(spool, RECORD_BRIEF_LIVES, life, sizeof *life);
}

bool pmcsdk_tool_has_gone(const char *spool)
{
    const long fd = open_entry(spool, RECORD_FAILURES);

    if (fd >= 0)
        SYS(close, fd);
    return fd == -ENXIO;
}
