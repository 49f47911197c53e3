/* A stack that could not be unwound to its end on the host's thread, with a copy of all that our
 * own thread needs to finish it. Signal-safe. */
#pragma once

#include "src/capture/live_stack.h"

/* So much is copied of a stack whose end is not known. */
enum { SHORT_COPY_BYTES = 64 * 1024 };

struct unfinished_stack {
    struct stack stack; /* the frames below the one that `registers` describe */
    struct registers registers;
    uintptr_t copy_start;
    size_t copy_bytes, room_bytes;
    uintptr_t *copy;
};

/* A walk of the calling thread's stack, which began at `context` and has stopped at `cursor`. */
struct stopped_walk {
    const ucontext_t *context;
    const struct unwind_cursor *cursor;
    const struct stack *stack;
    const struct stack_bounds *bounds;
};

/* How much room its copy should have. */
size_t pmcsdk_unfinished_bytes(const struct stopped_walk *walk);

/* `copy` and `room_bytes` must be set. */
void pmcsdk_unfinished_fill(struct unfinished_stack *unfinished, const struct stopped_walk *walk,
                            size_t bytes);

static inline bool can_be_finished(enum unwind_stop stop)
{
    return stop == UNWIND_UNLEARNT || stop == UNWIND_COMPLEX;
}
