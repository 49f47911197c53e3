/* Which of 64 slots are being written, and which are ready, for many writers and one reader.
 * Lock-free and signal-safe. */
#pragma once

#include "src/base/util.h"

enum { SLOT_COUNT = 64 };

struct slots {
    shared_u64 claimed, published;
};

/* The lowest free one, so that most of a pool never becomes resident; or -1. */
static inline int slots_claim(struct slots *slots)
{
    uint64_t before = LOAD(slots->claimed, RELAXED);

    while (before != UINT64_MAX)
        if (COMPARE_AND_SWAP(slots->claimed, &before, before | (before + 1))) /* pairs with free */
            return __builtin_ctzll(~before);
    return -1;
}

static inline void slots_publish(struct slots *slots, unsigned number)
{
    FETCH_OR(slots->published, UINT64_C(1) << number, RELEASE); /* pairs with take */
}

/* A bit for each published slot, which is then the reader's until it frees it. */
static inline uint64_t slots_take(struct slots *slots)
{
    return EXCHANGE(slots->published, 0, ACQUIRE);
}

static inline void slots_free(struct slots *slots, unsigned number)
{
    FETCH_SUB(slots->claimed, UINT64_C(1) << number, RELEASE);
}
