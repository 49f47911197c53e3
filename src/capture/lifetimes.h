/* What the `wall` event must know of each thread, and cannot find out from outside. It is kept by
 * the thread's index and not in its state, so that a look at a thousand threads touches few pages.
 */
#pragma once

#include "src/capture/thread.h"

struct lifetime {
    /* From when the thread's time counts, and its CPU clock then. The registry sets them before the
     * thread is live, and after that they are the wall's. */
    uint64_t from_ns, from_cpu_ns;
    bool is_from_birth;

    /* Set by the registry, before the thread has ended. 0 if it did not report its end. */
    uint64_t end_ns;
    uint64_t end_queued_ns; /* or QUEUED_UNKNOWN */

    bool is_watched; /* it has been looked at */

    /* The handler's. The last sample of CPU time, whose frames stay in the thread's `stack`. */
    shared_u64 sample_ticks;
    uint32_t sample_path;
    bool has_whole_stack;
};

extern struct lifetime pmcsdk_lifetimes[MAX_THREADS];
