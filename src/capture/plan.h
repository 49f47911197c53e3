/* What is measured. It changes only while no thread is armed. */
#pragma once

#include "src/events/event.h"

enum { MAX_SCOPE_COUNTERS = MAX_GROUP_EVENTS };

/* The heap has a sampler of its own, and is none of the plan's events. */
struct heap_plan {
    uint64_t period;     /* in bytes; 0 if it is not sampled */
    unsigned first_view; /* enum heap_view */
    unsigned place;      /* how many of the events were named before it */
    bool is_borrowed;
};

struct plan {
    struct heap_plan heap;
    uint64_t period_ns;     /* of `cpu`, `wall` and `mutex` */
    uint64_t own_period_ns; /* longer than that while a window has asked for more samples */
    int cpu_event, wall_event, mutex_event; /* their indices, or -1 */

    /* A watch is added or moved while threads run, under the registry's lock. An event that has a
     * refusal is a watch that was taken off. */
    unsigned event_count;
    struct event events[MAX_SAMPLED_EVENTS];

    unsigned counter_count;
    struct event counters[MAX_SCOPE_COUNTERS]; /* one that has a refusal is never counted */
    uint32_t counters_every;                   /* one call in so many is measured */
};

/* The event that the samples of CPU time are taken for, or -1. With both, they count for both. */
static inline int plan_time_event(const struct plan *plan)
{
    return plan->cpu_event >= 0 ? plan->cpu_event : plan->wall_event;
}

/* The thread that looks at waiting threads. */
static inline bool plan_needs_observer(const struct plan *plan)
{
    return plan->wall_event >= 0 || plan->mutex_event >= 0;
}

static inline bool plan_needs_samplers(const struct plan *plan)
{
    return LOAD(plan->event_count, RELAXED) >
           (unsigned)(plan->cpu_event >= 0) + (plan->wall_event >= 0) + (plan->mutex_event >= 0);
}

static inline bool plan_counts_scopes(const struct plan *plan)
{
    for (unsigned i = 0; i < plan->counter_count; i++)
        if (plan->counters[i].refusal == 0)
            return true;
    return false;
}
