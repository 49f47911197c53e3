/* An event of the heap, by where the program allocates. */
#pragma once

#include "src/analysis/site_summary.h"

/* A line of the program's own code, with its next few callers. */
struct heap_place {
    struct site site; /* of its heaviest stack */
    uint64_t bytes, objects, variance;
    struct block_ages ages;
    /* A label that most of its growth has; or if it has none, most of its bytes. Its key is NULL if
     * there is no such label. */
    struct label label;
};

struct heap_summary {
    struct heap_place *places; /* those that keep growing, fastest first; then the largest first */
    uint32_t count, growing_count;
};

/* Empty if `arena` ran out. */
struct heap_summary pmcsdk_summarize_heap(const struct profile *profile, uint32_t event,
                                          struct arena *arena);

/* Two standard errors, in bytes: chance alone stays within that 19 times out of 20. */
uint64_t pmcsdk_chance_error(uint64_t variance);

struct resident_words {
    const char *key;   /* for programs */
    const char *words; /* for people */
};

extern const struct resident_words pmcsdk_resident_words[RESIDENT_PARTS];

static inline uint64_t resident_total(const struct resident *resident)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < RESIDENT_PARTS; i++)
        bytes += resident->bytes[i];
    return bytes;
}
