#include "src/runtime/log_file.h"

#include "src/kern_iface/libc.h"
#include "src/kern_iface/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_ours(const struct log_file *file, struct stat *status)
{
    return file->fd >= 0 && fstat(file->fd, status) == 0 && status->st_dev == file->device &&
           status->st_ino == file->inode;
}

/* A server that is restarted after a crash must not wipe out the log of that crash. */
static void clear_the_way(const char *path)
{
    char kept[PATH_MAX + 4];
    struct stat status;

    if (lstat(path, &status) != 0)
        return;
    (void)snprintf(kept, sizeof kept, "%s.old", path);
    if (S_ISREG(status.st_mode) && status.st_size != 0)
        (void)rename(path, kept);
    else
        unlink(path);
}

/* A daemon that has closed its standard descriptors expects to get those numbers back. */
static int open_above_stdio(const char *path, int flags)
{
    const int fd = open(path, flags | O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);

    if (fd < 0 || fd > STDERR_FILENO)
        return fd < 0 ? -errno : fd;
    const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), code = errno;
    close(fd);
    return moved < 0 ? -code : moved;
}

int pmcsdk_log_file_open(struct log_file *file)
{
    struct stat status;
    const bool goes_on =
        file->was_made || (file->link[0] != '\0' && lstat(file->link, &status) == 0);

    if (!goes_on)
        clear_the_way(file->path);
    const int fd = open_above_stdio(file->path, O_CREAT | (goes_on ? 0 : O_EXCL));
    if (fd < 0)
        return fd;
    if (fstat(fd, &status) != 0) {
        close(fd);
        return -EIO;
    }
    if (!file->was_made)
        file->first_byte = file->end = (uint64_t)status.st_size;
    else if (status.st_dev != file->device || status.st_ino != file->inode)
        file->end = UINT64_MAX; /* the next append finds it stale */
    if (!goes_on && file->link[0] != '\0')
        (void)!symlink(file->path, file->link);
    file->fd = fd;
    file->was_made = true;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return 0;
}

static int make_ready(struct log_file *file, struct stat *status)
{
    const int result = is_ours(file, status) ? 0 : pmcsdk_log_file_open(file);

    if (result != 0 || !is_ours(file, status))
        return result != 0 ? result : -EIO;
    if ((uint64_t)status->st_size >= file->end)
        return 0;
    file->first_byte = file->end = file->end == UINT64_MAX ? (uint64_t)status->st_size : 0;
    return -ESTALE;
}

int pmcsdk_log_file_append(struct log_file *file, const char *data, size_t size, size_t *written)
{
    struct stat status;
    const int result = make_ready(file, &status);

    for (size_t done = 0; result == 0 && done < size;) {
        const long bytes = SYS(write, file->fd, data + done, size - done);

        if (bytes <= 0 && bytes != -EINTR)
            return bytes < 0 ? (int)bytes : -EIO;
        done += bytes > 0 ? (size_t)bytes : 0;
        *written += bytes > 0 ? (size_t)bytes : 0;
        file->end += bytes > 0 ? (size_t)bytes : 0;
    }
    return result;
}

int pmcsdk_log_file_rewind(struct log_file *file)
{
    struct stat status;
    const int result = make_ready(file, &status);

    if (result != 0 && result != -ESTALE)
        return result;
    if (ftruncate(file->fd, (off_t)file->first_byte) != 0)
        return -errno;
    file->end = file->first_byte;
    return 0;
}

bool pmcsdk_log_file_was_deleted(const struct log_file *file)
{
    struct stat status;
    return is_ours(file, &status) && status.st_nlink == 0;
}

void pmcsdk_log_file_close(struct log_file *file)
{
    struct stat status;

    if (is_ours(file, &status))
        close(file->fd);
    file->fd = -1;
}

bool pmcsdk_log_file_take_private(const struct log_file *file)
{
    /* ThreadSanitizer knows one table only, and would report races on equal numbers. */
    if (pmcsdk_under_thread_sanitizer() ||
        SYS(close_range, file->fd + 1, ~0U, CLOSE_RANGE_UNSHARE) != 0)
        return false;
    if (file->fd > 0)
        SYS(close_range, 0, file->fd - 1, 0);
    return true;
}
