/* The sums of the last half minute, for an incident. They are kept in slices of a few seconds, so
 * that a seal adds to one and the oldest can go whole. Not thread-safe. */
#pragma once

#include "src/model/epoch.h"

#define LAST_SECONDS_NS (30 * NS_PER_S)

/* A slice is longer if its last epoch was. */
#define SLICE_NS (3 * NS_PER_S)

struct slice {
    struct epoch *epoch;
    uint64_t first_sample; /* in the history's timeline */
    uint64_t start_unix_ns, end_unix_ns;
};

/* All zeros is empty. */
struct last_seconds {
    unsigned count;
    struct slice slices[LAST_SECONDS_NS / SLICE_NS + 3]; /* oldest first */
};

/* Levels are left out. Past `most_bytes`, slices are folded, and then the oldest go early. */
void pmcsdk_last_seconds_add(struct last_seconds *last, const struct epoch *sealed,
                             uint64_t first_sample, size_t most_bytes);

/* All the slices as one epoch, which the caller frees; NULL if there is no memory. */
struct epoch *pmcsdk_last_seconds_merge(const struct last_seconds *last);

size_t pmcsdk_last_seconds_bytes(const struct last_seconds *last);
void pmcsdk_last_seconds_free(struct last_seconds *last);
