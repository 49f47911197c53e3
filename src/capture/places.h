/* Noticing that longjmp has left the block of a scope or a label. Signal-safe. */
#pragma once

#include "src/capture/live_stack.h"

#include <pmcsdk/scope.h>

/* The `state` of a scope is one of the header's three, or one of these. A label's is the layout. */
enum {
    /* Counted but not timed, because its node is already open. */
    SCOPE_NESTED = PMCSDK_INLINE_NEEDS_BUCKET + 0x10000,
    /* Its counters are read, or it may be slow. This is also the gate while there are counters: the
     * inline paths then leave the work to us. */
    SCOPE_NEEDS_LIBRARY = SCOPE_NESTED + 0x10000,
};

static inline bool is_open_state(uint64_t state)
{
    return state == PMCSDK_INLINE_LAYOUT || state == SCOPE_NEEDS_LIBRARY ||
           state == PMCSDK_INLINE_NEEDS_BUCKET;
}

/* Whether the block of `old` is gone, judging from one that is being entered. Only blocks on the
 * thread's own stack can be compared; one on a fiber's may be merely suspended. */
bool pmcsdk_place_is_gone(struct stack_bounds *bounds, const struct pmcsdk_inline_place *old,
                          const struct pmcsdk_inline_place *entering);

/* The same, judging from a sample's stack pointer. For any thread. */
static inline bool place_is_below(const struct stack_bounds *bounds,
                                  const struct pmcsdk_inline_place *place, uintptr_t sp)
{
    const uintptr_t frame = (uintptr_t)LOAD(place->frame, RELAXED);
    return frame <= sp && frame >= LOAD(bounds->tested, RELAXED) &&
           sp < LOAD(bounds->top, RELAXED) && frame != 0;
}

static inline void store_place(struct pmcsdk_inline_place *to,
                               const struct pmcsdk_inline_place *place)
{
    to->scope = place->scope;
    STORE(to->frame, place->frame, RELAXED);
    to->return_address = place->return_address;
}
