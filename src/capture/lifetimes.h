/* What the observer must know of each thread, and cannot find out from outside. It is kept by
 * the thread's index and not in its state, so that a look at a thousand threads touches few pages.
 */
#pragma once

#include "src/kern_iface/chunks.h"

/* Each has a cache line, since its thread writes it. */
struct __attribute__((aligned(64))) lifetime {
    /* From when the thread's time counts, and its CPU clock then. The registry sets them before the
     * thread is live, and after that they are the wall's. */
    uint64_t from_ns, from_cpu_ns;

    /* Set by the registry, before the thread has ended. 0 if it did not report its end. */
    uint64_t end_ns;
    uint64_t end_queued_ns; /* or QUEUED_UNKNOWN */

    /* The thread's own. When its outermost named call began, or came to it. */
    shared_u64 call_ticks;

    /* The handler's. The last sample of CPU time, whose frames stay in the thread's `stack`. */
    shared_u64 sample_ticks;
    uint32_t sample_path;
    bool has_whole_stack;

    bool is_from_birth; /* it had not waited for a CPU before `from_ns` */
    bool was_observed;  /* the observer has looked at it, for `wall` */
};

extern struct chunks pmcsdk_lifetimes;

static const struct chunk_shape lifetime_shape = {sizeof(struct lifetime), 64};

static inline struct lifetime *lifetime_at(uint32_t index)
{
    return (struct lifetime *)chunks_find(&pmcsdk_lifetimes, lifetime_shape, index);
}

/* While every thread rests, the observer leaves out most rounds. It waits for `rings` to change. */
struct observer_bell {
    uint32_t rings;
    bool is_dozing;
};

extern struct observer_bell pmcsdk_observer_bell;

/* For a thread that is born, takes a sample, or begins a named call. Signal-safe. */
static inline void rouse_observer(void)
{
    if (UNLIKELY(LOAD(pmcsdk_observer_bell.is_dozing, RELAXED)) &&
        EXCHANGE(pmcsdk_observer_bell.is_dozing, false, RELAXED)) {
        FETCH_ADD(pmcsdk_observer_bell.rings, 1, RELEASE);
        sys_wake(&pmcsdk_observer_bell.rings, 1);
    }
}
