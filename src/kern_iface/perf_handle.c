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

static int map(void **memory, size_t bytes, int flags, int fd)
{
#ifdef SYS_mmap2
    const long result = SYS(mmap2, NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
#else
    const long result = SYS(mmap, NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
#endif
    const bool failed = result < 0 && result > -(long)MIN_PAGE_BYTES;

    *memory = failed ? NULL : (void *)result;
    return failed ? (int)result : 0;
}

int pmcsdk_perf_map(const struct perf_handle *handle, unsigned data_pages,
                    struct perf_event_mmap_page **page)
{
    const size_t bytes = (1 + data_pages) * page_bytes();
    void *memory = NULL;
    const int result = map(&memory, bytes, MAP_SHARED, handle->fd);

    *page = memory;
    if (memory == NULL)
        return result == -EPERM ? -ENOBUFS : result;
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

/* Without such a page, the epoch is the pid, which takes a system call. */
static uint32_t no_page;

/* A word that is zeroed in a forked child, however it was forked; or &no_page. */
static uint32_t *map_epoch_word(void)
{
    void *memory = NULL;

    if (map(&memory, sizeof no_page, MAP_PRIVATE | MAP_ANONYMOUS, -1) != 0)
        return &no_page;
    if (SYS(madvise, memory, sizeof no_page, MADV_WIPEONFORK) == 0)
        return memory;
    SYS(munmap, memory, sizeof no_page);
    return &no_page;
}

static uint32_t *epoch_word(void)
{
    static uint32_t *shared;
    uint32_t *word = LOAD(shared, ACQUIRE); /* pairs with the swap below */

    if (LIKELY(word != NULL))
        return word;
    uint32_t *fresh = map_epoch_word();
    if (COMPARE_AND_SWAP(shared, &word, fresh))
        return fresh;
    if (fresh != &no_page)
        SYS(munmap, fresh, sizeof *fresh);
    return word;
}

uint32_t pmcsdk_fork_epoch(void)
{
    static uint32_t issued; /* a child inherits this, and so goes on from there */
    uint32_t *word = epoch_word();

    if (word == &no_page)
        return (uint32_t)sys_getpid();
    uint32_t epoch = LOAD(*word, RELAXED);
    if (LIKELY(epoch != 0))
        return epoch;
    const uint32_t fresh = FETCH_ADD(issued, 1, RELAXED) + 1;
    return COMPARE_AND_SWAP(*word, &epoch, fresh) ? fresh : epoch;
}
