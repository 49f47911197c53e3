#include "src/capture/headroom.h"

#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/proc.h"
#include "src/kern_iface/seccomp.h"

#include <errno.h>
#include <sys/resource.h>

/* Also few enough to push no descriptor of the host's past what select() can hold. */
enum { FEW_DESCRIPTORS = 32 };

static unsigned open_descriptors, open_timers;
static uint64_t pending_of_others;
static bool filter_is_safe;

void pmcsdk_headroom_trust_filter(bool is_safe)
{
    STORE(filter_is_safe, is_safe, RELAXED);
}

bool pmcsdk_headroom_fears_filter(void)
{
    return !LOAD(filter_is_safe, RELAXED) && pmcsdk_seccomp_is_on();
}

void pmcsdk_headroom_forget(void)
{
    open_descriptors = open_timers = 0;
}

/* ---- Descriptors ---- */

unsigned pmcsdk_open_descriptors(void)
{
    return LOAD(open_descriptors, RELAXED);
}

int pmcsdk_descriptors_take(unsigned count, int signo)
{
    /* A real-time signal queues, and when the queue is full the kernel sends a fatal SIGIO
     * instead. */
    if (signo >= FIRST_LIBC_SIGNAL)
        return -ERANGE;
    if (pmcsdk_headroom_fears_filter())
        return -EPERM;
    if (!pmcsdk_perf_leaves_headroom(open_descriptors + count, 0))
        return -EMFILE;
    FETCH_ADD(open_descriptors, count, RELAXED);
    return 0;
}

void pmcsdk_descriptors_return(unsigned count)
{
    FETCH_SUB(open_descriptors, count, RELAXED);
}

bool pmcsdk_descriptor_is_low(int fd)
{
    return pmcsdk_perf_leaves_headroom(0, fd);
}

bool pmcsdk_descriptors_are_few(unsigned more)
{
    const unsigned count = pmcsdk_open_descriptors() + more;
    return count <= FEW_DESCRIPTORS && pmcsdk_perf_leaves_headroom(4 * count, 0);
}

/* ---- Timers ---- */

static uint64_t pending_limit(void)
{
    struct rlimit64 limit = {RLIM64_INFINITY, RLIM64_INFINITY};

    SYS(prlimit64, 0, RLIMIT_SIGPENDING, NULL, &limit);
    return limit.rlim_cur;
}

/* A limit of 0 leaves nothing to share: Linux then refuses every timer, and gVisor means none. */
static uint64_t share_of_timers(void)
{
    const uint64_t limit = pending_limit();

    if (limit == 0)
        return UINT64_MAX;
    return min_u64(limit / 4, excess(limit / 2, LOAD(pending_of_others, RELAXED)));
}

int pmcsdk_timer_take(void)
{
    if (open_timers >= share_of_timers())
        return -EAGAIN;
    FETCH_ADD(open_timers, 1, RELAXED);
    return 0;
}

void pmcsdk_timer_return(void)
{
    FETCH_SUB(open_timers, 1, RELAXED);
}

bool pmcsdk_timers_are_too_many(void)
{
    return LOAD(open_timers, RELAXED) > share_of_timers();
}

void pmcsdk_timers_count_others(bool only_if_scarce)
{
    const uint64_t ours = LOAD(open_timers, RELAXED);

    if (!only_if_scarce || 16 * (ours + LOAD(pending_of_others, RELAXED)) > pending_limit())
        STORE(pending_of_others, excess(pmcsdk_proc_pending_signals(), ours), RELAXED);
}
