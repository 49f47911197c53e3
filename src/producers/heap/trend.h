/* Telling a leak from a cache that has filled, by the live bytes that a stack had at earlier times.
 */
#pragma once

#include "src/base/util.h"

/* The earlier times thin out with their age, two to each doubling. So there are always some from
 * the last minute and some from the last month. */
enum { CHECKPOINTS = 48 };

struct checkpoints {
    uint64_t count, first_ms;
    uint64_t times_ms[CHECKPOINTS]; /* 0 if unused */
};

/* Returns the place of the new one, which an older one gives up. */
unsigned pmcsdk_checkpoint_add(struct checkpoints *checkpoints, uint64_t now_ms);

/* Their places, the latest first. */
struct checkpoint_order {
    unsigned count;
    uint8_t places[CHECKPOINTS];
    double ages_ms[CHECKPOINTS];
    double least_span_ms; /* that growth must have lasted */
};

struct checkpoint_order pmcsdk_checkpoints_in_order(const struct checkpoints *checkpoints,
                                                    uint64_t now_ms);

/* All zeros unless it keeps growing. */
struct trend {
    double bytes_per_ms, span_ms;
};

/* `earlier` has the live bytes at each checkpoint's place. */
struct trend pmcsdk_trend_of(const struct checkpoint_order *order, const float earlier[CHECKPOINTS],
                             double live_bytes, double bytes_per_sample);
