/* How often a thread is looked at. */
#pragma once

#include "src/base/util.h"

/* All the threads that are resting share so many looks a second. */
enum { RESTING_LOOKS_HZ = 1000 };

#define NOT_RESTING UINT64_MAX

/* A few threads that have rested for long are looked at so often. */
#define LONGEST_DOZE_NS (100 * NS_PER_MS)

struct round {
    uint64_t now_ns;
    uint64_t gap_ns;         /* since the last one; or after a doze, the mean of such gaps */
    unsigned resting;        /* threads */
    uint64_t least_reach_ns; /* that any thread will have in the next */
    uint64_t random;
};

/* Since when a thread has waited in one place, and since when its vote is unsettled. */
struct rest {
    uint64_t still_ns, unsettled_ns;
};

/* The mean time between two looks at a thread.
 *
 * It is left for at most half the age of its vote, so that it can always pay for a look that finds
 * it gone. A slow call is explained by itself and not on average, so there a look may be late by
 * little. */
static inline uint64_t resting_reach(const struct round *round, struct rest rest, bool is_in_call)
{
    const uint64_t fine_ns = excess(round->now_ns, rest.still_ns) / 32;
    const uint64_t shared_ns = round->resting * (NS_PER_S / RESTING_LOOKS_HZ);

    return is_in_call ? min_u64(fine_ns, shared_ns)
                      : min_u64(excess(round->now_ns, rest.unsettled_ns) / 2,
                                max_u64(shared_ns, min_u64(fine_ns, LONGEST_DOZE_NS)));
}

/* After a look. */
static inline void note_rest(struct rest *rest, uint64_t now_ns, bool waits, bool is_still,
                             bool is_settled)
{
    if (!waits)
        rest->still_ns = rest->unsettled_ns = NOT_RESTING;
    else if (!is_still || rest->still_ns == NOT_RESTING)
        rest->still_ns = rest->unsettled_ns = now_ns;
    else if (is_settled)
        rest->unsettled_ns = now_ns;
}

static inline bool round_happens(struct round *round, uint64_t part_ns, uint64_t whole_ns)
{
    return (double)(uint32_t)mix_bits(++round->random) * 0x1p-32 * (double)whole_ns <
           (double)part_ns;
}

/* The reach of a look at such a thread in this round; or 0, to pass it over. Each round decides
 * anew, by chance: after a fixed gap, a spell of work would be charged more or less than it took,
 * depending on its length. */
static inline uint64_t round_reach(struct round *round, uint64_t reach_ns)
{
    if (reach_ns <= round->gap_ns)
        return round->gap_ns;
    return round_happens(round, round->gap_ns, reach_ns) ? reach_ns : 0;
}

/* The same chance for all threads at once: the time that the rounds take which look at none. */
static inline uint64_t round_doze(struct round *round, uint64_t period_ns, uint64_t reach_ns)
{
    uint64_t doze_ns = 0;

    while (!round_happens(round, period_ns, reach_ns))
        doze_ns += period_ns;
    return doze_ns;
}
