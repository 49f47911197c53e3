/* The samples and marks of an epoch, each with its time. The stacks' totals hold the samples too,
 * so an epoch is whole without its timeline, and a merge leaves that behind. An entry whose event
 * is a level is no sample: its weight is that whole level, at that time. */
#pragma once

#include "src/model/epoch.h"

struct timed_sample {
    uint64_t unix_ns;
    uint64_t ticks; /* the same time, by a clock that orders the samples of a process exactly */
    uint32_t tid;
    uint32_t stack; /* NO_INDEX for a mark */
    union {
        uint64_t weight;
        uint32_t mark_text;
    };
    union {
        uint64_t address; /* of the data, or 0 */
        uint32_t mark_thread;
        uint32_t waiter; /* with `has_waiter`: the stack that waited for this one's lock */
    };
    uint32_t call;    /* the id of the open call that PMCSDK_SLOW names, or 0 */
    uint32_t earlier; /* in its chain of calls: an index plus one, or 0 */
    uint16_t latency;
    bool by_perf, is_truncated, has_waiter;
    bool is_slow; /* some epoch has counted it as part of a slow call */
};

static inline size_t timeline_length(const struct epoch *epoch)
{
    return epoch != NULL ? epoch->timeline.size / sizeof(struct timed_sample) : 0;
}

static inline struct timed_sample *timeline_of(const struct epoch *epoch)
{
    return (struct timed_sample *)(void *)epoch->timeline.data;
}

static inline uint64_t data_address_of(const struct timed_sample *sample)
{
    return sample->has_waiter ? 0 : sample->address;
}

static inline struct stack_totals totals_of_sample(const struct timed_sample *sample)
{
    const struct stack_totals totals = {
        1, sample->by_perf, sample->is_truncated, sample->weight, sample->latency, 0, 0, 0, 0};
    return totals;
}

/* Leaves the stack's totals alone. */
bool pmcsdk_timeline_add(struct epoch *epoch, const struct timed_sample *sample);

/* The samples of one call, from the last to arrive: begin with `after` NULL. Ends with NULL. */
struct timed_sample *pmcsdk_timeline_next_of_call(const struct epoch *epoch, uint32_t call,
                                                  const struct timed_sample *after);

/* Puts it in the order of time. Calls cannot be looked up afterwards. */
void pmcsdk_timeline_sort(struct epoch *epoch);

void pmcsdk_timeline_clear(struct epoch *epoch);
