/* What is measured. It is set before any thread is armed. */
#pragma once

#include "src/events/event.h"

enum { MAX_SCOPE_COUNTERS = MAX_GROUP_EVENTS };

struct plan {
    uint64_t period_ns; /* of `cpu` */
    int cpu_event;      /* its index, or -1 */

    /* A watch is added or moved while threads run, under the registry's lock. An event that has a
     * refusal is a watch that was taken off. */
    unsigned event_count;
    struct event events[MAX_SAMPLED_EVENTS];

    unsigned counter_count;
    struct event counters[MAX_SCOPE_COUNTERS]; /* one that has a refusal is never counted */
    uint32_t counters_every;                   /* one call in so many is measured */
};

static inline bool plan_needs_samplers(const struct plan *plan)
{
    return LOAD(plan->event_count, RELAXED) > (plan->cpu_event >= 0 ? 1U : 0U);
}

static inline bool plan_counts_scopes(const struct plan *plan)
{
    for (unsigned i = 0; i < plan->counter_count; i++)
        if (plan->counters[i].refusal == 0)
            return true;
    return false;
}
