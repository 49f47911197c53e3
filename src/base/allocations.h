/* All that an allocation or a free touches unless it is sampled.
 *
 * The wrappers of malloc are linked into the program, and may meet a later libpmcsdk.so. So a
 * change to anything here needs new names, with another number at their end. */
#pragma once

#include "src/base/util.h"

#define SHARED_WITH_WRAPPERS __attribute__((visibility("default")))

enum { HEAP_FILTER_BITS = 16, OUTER_CALLERS = 4 };

/* Exact, once the gate has a generation. Only the thread writes them. */
struct allocation_counts {
    shared_u64 bytes, calls;
};

struct heap_thread {
    struct allocation_counts counts;
    uint64_t due;        /* the allocation that takes `counts.bytes` to this is sampled */
    uint32_t generation; /* of the gate, when that was drawn */

    /* Where the program last called something like operator new, which then calls malloc(). */
    uintptr_t outer_callers[OUTER_CALLERS];
    /* The last block that pmcsdk_inline_heap_note_1() was given. */
    uintptr_t noted_block;
    size_t noted_bytes;

    uint64_t period, random; /* the sampler's own */
};

struct heap_gate {
    uint32_t generation; /* rises when the period changes; 0 until anything is counted */
    /* How many sampled blocks have each hash; NULL while none can be. It is never unmapped. */
    const uint8_t *filter;
};

extern THREAD_LOCAL struct heap_thread pmcsdk_inline_heap_thread_1 SHARED_WITH_WRAPPERS;
extern struct heap_gate pmcsdk_inline_heap_gate_1 SHARED_WITH_WRAPPERS;

/* Counts an allocation that heap_passes() has not, and may sample it. `block` is NULL if it has
 * failed, and `caller` is where the allocator returns to. */
SHARED_WITH_WRAPPERS void pmcsdk_inline_heap_note_1(void *block, size_t bytes, void *caller);

/* If `block` was sampled, it is from now on known as `to`; or with NULL, it has been freed. Returns
 * whether it was. */
SHARED_WITH_WRAPPERS bool pmcsdk_inline_heap_move_1(const void *block, const void *to);

static inline void count_allocation(struct allocation_counts *counts, size_t bytes)
{
    STORE(counts->bytes, counts->bytes + bytes, RELAXED);
    STORE(counts->calls, counts->calls + 1, RELAXED);
}

/* True, having counted it, for an allocation that needs nothing more. */
static inline bool heap_passes(size_t bytes)
{
    const uint32_t generation = LOAD(pmcsdk_inline_heap_gate_1.generation, RELAXED);
    struct heap_thread *self = &pmcsdk_inline_heap_thread_1;

    if (UNLIKELY(self->generation != generation))
        return false;
    if (generation == 0)
        return true;
    if (UNLIKELY(bytes >= self->due - self->counts.bytes))
        return false;
    count_allocation(&self->counts, bytes);
    return true;
}

static inline size_t heap_filter_index(uintptr_t block)
{
    const uintptr_t golden = (uintptr_t)(UINT64_C(0x9e3779b97f4a7c15) >> (64 - 8 * sizeof block));
    return block * golden >> (8 * sizeof block - HEAP_FILTER_BITS);
}

/* Whatever hands a block from one thread to another also orders this after its sampling. */
static inline bool heap_may_hold(const void *block)
{
    const uint8_t *filter = LOAD(pmcsdk_inline_heap_gate_1.filter, RELAXED);
    return filter != NULL && LOAD(filter[heap_filter_index((uintptr_t)block)], RELAXED) != 0;
}
