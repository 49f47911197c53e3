/* The slow calls that are kept. Not thread-safe.
 *
 * A call stays until ten slower ones of its name have come after it. So the latest ten are always
 * there, and so are the slowest ten since any moment, which a window or the log's next round asks
 * for. Of n calls that is about 10 (1 + ln(n / 10)). */
#pragma once

#include "src/capture/slow_queue.h"
#include "src/profile/slow_record.h"
#include "src/profile/store.h"

struct kept_call {
    struct kept_call *older;
    uint64_t number; /* in the order of their arrival */
    uint64_t ticks;
    uint32_t slower_since;
    struct thread_name thread;
    struct slow_record record; /* with ids of paths, and the numbers of the store's stacks */
};

/* All zeros is empty. Its memory is the store's, and goes with that. */
struct slow_store {
    uint64_t count; /* that have ever come */
    struct kept_call *newest[MAX_SLOW_RULES], *spare;
    size_t bytes;
};

struct slow_clock {
    uint64_t now_ticks, now_ns; /* since the profile began */
    double ns_per_tick;
};

/* Also marks the call's samples as slow, so they must be in `store` already. */
void pmcsdk_slow_store_add(struct slow_store *slow, struct store *store,
                           const struct finished_call *call, const struct slow_clock *clock);
