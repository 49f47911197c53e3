#include "src/kern_iface/perf_handle.h"

#include "src/kern_iface/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

/* Shows that a descriptor which sends no signal is ours. libc keeps this signal for itself, so no
 * file of the host's has it. */
enum { SILENT_SIGNAL = FIRST_LIBC_SIGNAL };

/* Enables the signal. The owner is set first, so that it can never go to another thread. */
static long direct_signal(long fd, pid_t tid, int signo)
{
    const struct f_owner_ex owner = {F_OWNER_TID, tid};
    long result = SYS(fcntl, fd, F_SETOWN_EX, &owner);

    if (result >= 0)
        result = SYS(fcntl, fd, F_SETSIG, signo);
    return result >= 0 ? SYS(fcntl, fd, F_SETFL, O_ASYNC) : result;
}

int pmcsdk_perf_open(struct perf_handle *handle, const struct perf_event_attr *attr, pid_t tid,
                     int cpu, int leader_fd, int signo)
{
    uint64_t id = 0;

    if (!pmcsdk_risky_call_begin())
        return -EPERM;
    long fd = SYS(perf_event_open, attr, tid, cpu, leader_fd, PERF_FLAG_FD_CLOEXEC);
    pmcsdk_risky_call_end();
    fd = sys_move_above_stdio(fd);
    if (fd < 0)
        return (int)fd;
    long result = SYS(ioctl, fd, PERF_EVENT_IOC_ID, &id);
    if (result >= 0)
        result =
            signo != 0 ? direct_signal(fd, tid, signo) : SYS(fcntl, fd, F_SETSIG, SILENT_SIGNAL);
    if (result < 0) {
        SYS(close, fd);
        return (int)result;
    }
    handle->fd = (int)fd;
    handle->id = id;
    return 0;
}

/* F_GETSIG disturbs no file, and rules out nearly every other one before a driver is asked
 * anything. */
bool pmcsdk_perf_is_ours(const struct perf_handle *handle)
{
    uint64_t id = 0;

    return handle->id != 0 && SYS(fcntl, handle->fd, F_GETSIG) > 0 &&
           SYS(ioctl, handle->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == handle->id;
}

int pmcsdk_perf_control(const struct perf_handle *handle, unsigned long request, uintptr_t value)
{
    return pmcsdk_perf_is_ours(handle) ? (int)SYS(ioctl, handle->fd, request, value) : -EBADF;
}

/* Reading a socket that has taken the number would steal the host's data, so the look is worth its
 * price. */
long pmcsdk_perf_read(const struct perf_handle *handle, void *data, size_t bytes)
{
    if (handle->id == 0 || SYS(fcntl, handle->fd, F_GETSIG) != SILENT_SIGNAL)
        return -EBADF;
    return SYS(read, handle->fd, data, bytes);
}

void pmcsdk_perf_close(struct perf_handle *handle, bool inherited)
{
    if (pmcsdk_perf_is_ours(handle)) {
        /* A child that skipped the fork handlers may hold a copy, which would keep it running. */
        if (!inherited)
            SYS(ioctl, handle->fd, PERF_EVENT_IOC_DISABLE, 0);
        SYS(close, handle->fd);
    }
    handle->id = 0;
}

/* ---- Mappings ---- */

/* libc knows, but is out of reach here. Advice about no bytes fails only if it is misaligned. */
static size_t page_bytes(void)
{
    static size_t known;
    size_t bytes = LOAD(known, RELAXED);

    if (bytes != 0)
        return bytes;
    for (bytes = MIN_PAGE_BYTES; bytes < MIB && SYS(madvise, bytes, 0, MADV_NORMAL) == -EINVAL;)
        bytes *= 2;
    STORE(known, bytes, RELAXED);
    return bytes;
}

int pmcsdk_perf_map(const struct perf_handle *handle, unsigned data_pages,
                    struct perf_event_mmap_page **page)
{
    const size_t bytes = (1 + data_pages) * page_bytes();
    const long result = SYS(mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, handle->fd, 0);
    void *memory = is_map_failure(result) ? NULL : (void *)result;

    *page = memory;
    if (memory == NULL)
        return result == -EPERM ? -ENOBUFS : (int)result;
    for (size_t at = 0; at < bytes; at += page_bytes())
        (void)((volatile const char *)memory)[at];
    ((volatile struct perf_event_mmap_page *)memory)->data_tail = 0;
    return 0;
}

void pmcsdk_perf_unmap(struct perf_event_mmap_page *page)
{
    if (page != NULL)
        SYS(munmap, page, page->data_offset + page->data_size);
}
