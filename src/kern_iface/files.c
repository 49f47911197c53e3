#include "src/kern_iface/files.h"

#include "src/kern_iface/stream.h"
#include "src/kern_iface/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <pmcsdk/ticks.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t stderr_device, stderr_inode;

static int open_draft(struct draft *draft)
{
    const uint64_t unique = mix_bits(pmcsdk_inline_ticks() + (uint64_t)sys_gettid());

    if (destination_is_stream(&draft->destination))
        return pmcsdk_destination_open(&draft->destination, 0);
    (void)snprintf(draft->name, sizeof draft->name, ".pmcsdk-%016llx", (unsigned long long)unique);
    return (int)SYS(openat, draft->destination.folder, draft->name,
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC | O_LARGEFILE, 0666);
}

void pmcsdk_draft_begin(struct draft *draft, const char *path)
{
    const int found = pmcsdk_destination_find(&draft->destination, path);

    draft->fd = found == 0 ? open_draft(draft) : found;
    draft->result = draft->fd < 0 ? draft->fd : 0;
}

void pmcsdk_draft_add(struct draft *draft, const void *data, size_t size)
{
    size_t written = 0;

    if (draft->result == 0)
        draft->result = pmcsdk_stream_write(draft->fd, data, size, READER_PATIENCE_NS, &written);
}

int pmcsdk_draft_finish(struct draft *draft)
{
    struct destination *destination = &draft->destination;
    const int closed = draft->fd >= 0 ? (int)SYS(close, draft->fd) : 0;
    int result = draft->result != 0 ? draft->result : closed;

    if (draft->fd >= 0 && !destination_is_stream(destination)) {
        if (result == 0 &&
            renameat(destination->folder, draft->name, destination->folder, destination->name) != 0)
            result = -errno;
        if (result != 0)
            unlinkat(destination->folder, draft->name, 0);
    }
    pmcsdk_destination_close(destination);
    return result;
}

int pmcsdk_replace_file(const char *path, const void *data, size_t size)
{
    struct draft draft;

    pmcsdk_draft_begin(&draft, path);
    pmcsdk_draft_add(&draft, data, size);
    return pmcsdk_draft_finish(&draft);
}

int pmcsdk_each_line_of(int fd, void (*visit)(char *line, void *argument), void *argument)
{
    char block[MIN_PAGE_BYTES] = "", line[MIN_PAGE_BYTES];
    size_t length = 0;
    long bytes;

    while ((bytes = SYS(read, fd, block, sizeof block)) > 0) {
        for (long i = 0; i < bytes; i++) {
            if (block[i] != '\n') {
                line[length] = block[i];
                length += length + 1 < sizeof line;
                continue;
            }
            line[length] = '\0';
            length = 0;
            visit(line, argument);
        }
    }
    return (int)bytes;
}

int pmcsdk_each_line(const char *path, void (*visit)(char *line, void *argument), void *argument)
{
    const int fd = (int)SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_LARGEFILE);
    const int result = fd >= 0 ? pmcsdk_each_line_of(fd, visit, argument) : fd;

    if (fd >= 0)
        SYS(close, fd);
    return result;
}

void pmcsdk_stderr_remember(void)
{
    struct stat file;
    const bool open = fstat(STDERR_FILENO, &file) == 0;

    STORE(stderr_device, open ? file.st_dev : 0, RELAXED);
    STORE(stderr_inode, open ? file.st_ino : 0, RELAXED);
}

/* A daemon that closes descriptor 2 may get it back for a socket or a database. */
static bool stderr_is_for_messages(void)
{
    struct stat file;

    if (fstat(STDERR_FILENO, &file) != 0)
        return false;
    if (file.st_dev == LOAD(stderr_device, RELAXED) && file.st_ino == LOAD(stderr_inode, RELAXED))
        return true;
    /* One put there on purpose, by dup2(), is not closed on exec. */
    const bool is_log = S_ISREG(file.st_mode) && (fcntl(STDERR_FILENO, F_GETFL) & O_APPEND) != 0;
    return fcntl(STDERR_FILENO, F_GETFD) == 0 &&
           (is_log || (S_ISCHR(file.st_mode) && isatty(STDERR_FILENO)));
}

int pmcsdk_stderr_write(const void *data, size_t size, bool host_asked)
{
    size_t written = 0;

    return host_asked || stderr_is_for_messages()
               ? pmcsdk_stream_write(STDERR_FILENO, data, size, READER_PATIENCE_NS, &written)
               : -EBADF;
}

void pmcsdk_say(const char *text)
{
    char line[1024];
    const int length = snprintf(line, sizeof line, "pmcsdk: %.1000s\n", text);
    size_t written = 0;

    if (stderr_is_for_messages())
        pmcsdk_stream_write(STDERR_FILENO, line, (size_t)length, 0, &written);
}
