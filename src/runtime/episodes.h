/* When a trigger fires: once for each episode in which its condition holds, and at most once a
 * minute. Plain arithmetic, with no clock of its own. */
#pragma once

#include "src/base/util.h"

#define TRIGGER_PAUSE_NS (60 * NS_PER_S)

/* All zeros has never fired. */
struct episodes {
    bool has_fired;   /* in the present episode */
    uint64_t next_ns; /* the earliest time at which it may */
};

/* An episode that begins within the minute fires at its end, if it lasts that long. */
static inline bool episode_fires(struct episodes *episodes, bool holds, uint64_t now_ns)
{
    const bool fires = holds && !episodes->has_fired && now_ns >= episodes->next_ns;

    episodes->has_fired = holds && (episodes->has_fired || fires);
    if (fires)
        episodes->next_ns = now_ns + TRIGGER_PAUSE_NS;
    return fires;
}

/* A figure that hovers at its threshold is one episode: it must fall a tenth below to end that. */
static inline bool episode_holds(const struct episodes *episodes, uint64_t figure,
                                 uint64_t threshold)
{
    return figure > (episodes->has_fired ? threshold - threshold / 10 : threshold);
}
