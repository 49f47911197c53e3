#include "src/kern_iface/stream.h"

#include "src/kern_iface/sys.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

/* A socket may have room long before poll() says so. */
#define RETRY_NS (20 * NS_PER_MS)

static bool await_room(int fd, uint64_t timeout_ns)
{
    struct pollfd wanted = {fd, POLLOUT, 0};
    struct timespec timeout = timespec_of(timeout_ns);

    return SYS(ppoll, &wanted, 1, &timeout, NULL, sizeof(signal_set)) > 0;
}

/* A second open file for the same pipe or terminal has an O_NONBLOCK of its own. */
static long open_again(int fd, const struct stat *file)
{
    char path[48];

    if (S_ISCHR(file->st_mode) && file->st_rdev == makedev(5, 2))
        return -ENXIO; /* /dev/ptmx, which would make a new terminal */
    (void)snprintf(path, sizeof path, "/proc/thread-self/fd/%d", fd);
    return SYS(openat, AT_FDCWD, path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* Like write() with O_NONBLOCK. */
static long write_what_fits(int fd, const struct stat *file, const char *data, size_t size)
{
    const struct iovec all = {(void *)data, size};

    if (S_ISSOCK(file->st_mode)) /* in pieces that fit a datagram too */
        return SYS(sendto, fd, data, min_u64(size, PIPE_BUF), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!S_ISFIFO(file->st_mode) && !S_ISCHR(file->st_mode))
        return SYS(write, fd, data, size);
    const long flags = SYS(fcntl, fd, F_GETFL);
    if ((flags & O_NONBLOCK) != 0 || (flags & O_ACCMODE) == O_RDONLY)
        return SYS(write, fd, data, size);

    /* Only unnamed pipes take this flag, and only in recent kernels. */
    long bytes =
        S_ISFIFO(file->st_mode) ? SYS(pwritev2, fd, &all, 1, -1, -1, RWF_NOWAIT) : -EOPNOTSUPP;
    if (bytes >= 0 || bytes == -EAGAIN || bytes == -EPIPE)
        return bytes;

    const long own = open_again(fd, file);
    if (own >= 0) {
        bytes = SYS(write, own, data, size);
        SYS(close, own);
        return bytes;
    }
    /* There is no /proc, or the file is another user's. Write no more than poll() vouches for. */
    return await_room(fd, 0)
               ? SYS(write, fd, data, min_u64(size, S_ISFIFO(file->st_mode) ? PIPE_BUF : 1))
               : -EAGAIN;
}

static int write_patiently(int fd, const char *data, size_t size, uint64_t patience_ns,
                           size_t *written)
{
    uint64_t progress_ns = sys_now_ns();
    struct stat file;

    if (fstat(fd, &file) != 0)
        return -EBADF;
    for (size_t done = 0; done < size;) {
        const long bytes = write_what_fits(fd, &file, data + done, size - done);
        const uint64_t now_ns = sys_now_ns();

        if (bytes > 0) {
            done += (size_t)bytes;
            *written += (size_t)bytes;
            progress_ns = now_ns;
        } else if (bytes != -EAGAIN && bytes != -EINTR) {
            return bytes < 0 ? (int)bytes : -EIO;
        } else if (now_ns - progress_ns >= patience_ns) {
            return -ETIMEDOUT;
        } else {
            await_room(fd, RETRY_NS);
        }
    }
    return 0;
}

int pmcsdk_stream_write(int fd, const void *data, size_t size, uint64_t patience_ns,
                        size_t *written)
{
    const signal_set broken_pipe = signal_bit(SIGPIPE), mask = sys_mask(SIG_BLOCK, broken_pipe);
    const struct timespec no_wait = {0, 0};
    const int result = write_patiently(fd, data, size, patience_ns, written);

    if (result == -EPIPE && (mask & broken_pipe) == 0)
        SYS(rt_sigtimedwait, &broken_pipe, NULL, &no_wait, sizeof broken_pipe);
    sys_mask(SIG_SETMASK, mask);
    return result;
}
