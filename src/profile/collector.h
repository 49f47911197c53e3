/* Moves what the threads have recorded into the store. One lock covers it, which a thread of the
 * host takes only in the API's calls and in fork(). */
#pragma once

#include "src/kern_iface/clock.h"
#include "src/profile/store.h"
#include "src/profile/totals.h"

struct collected {
    bool running; /* otherwise `ended` has every thread, and the three times below are final */
    struct store store;
    struct totals ended;
    uint64_t truncated;
    struct instant origin; /* the first start, which the rate of ticks is measured from */
    uint64_t start_unix_ns;
    struct run_times {
        uint64_t wall_ns, host_cpu_ns, own_cpu_ns;
    } base, final;
};

/* Forgets everything. A stopped collector stays stopped, unless `start`. */
void pmcsdk_collector_reset(bool start);

/* These three may unwind, and so need a thread of our own. */
void pmcsdk_collector_drain(void);
void pmcsdk_collector_stop(void);

/* Drains, then calls `read` with the lock held. `all` includes the live threads, and is in
 * `arena`. */
void pmcsdk_collector_read(struct arena *arena,
                           void (*read)(const struct collected *collected, const struct totals *all,
                                        struct run_times times, void *argument),
                           void *argument);

void pmcsdk_collector_before_fork(void);
void pmcsdk_collector_after_fork(void);

/* In a forked child. Unless `was_locked`, the store may be half changed and its memory is left. */
void pmcsdk_collector_forget(bool was_locked);
