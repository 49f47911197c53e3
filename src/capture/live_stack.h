/* Reading the calling thread's stacks without ever faulting. Signal-safe. */
#pragma once

#include "src/unwind/walk.h"

/* The thread's own stack. It is learnt by testing pages from the top down, once each, which works
 * the same for threads that we did not create, and stops at any guard page. */
struct stack_bounds {
    uintptr_t top;
    uintptr_t tested; /* readable from here to `top` */
    uintptr_t floor;  /* the stack does not reach below this */
};

/* For the calling thread. `size` is that of its stack, or 0 if unknown. */
struct stack_bounds pmcsdk_stack_bounds(bool is_main_thread, size_t size);

/* Tests more pages, as far as `address` if it can. */
void pmcsdk_stack_test_down_to(struct stack_bounds *bounds, uintptr_t address);

/* Whether `address` is known to be on that stack, and everything above it readable. */
static inline bool stack_contains(struct stack_bounds *bounds, uintptr_t address)
{
    if (UNLIKELY(address < bounds->tested))
        pmcsdk_stack_test_down_to(bounds, address);
    return address >= bounds->tested && address < bounds->top;
}

/* A view that reads the thread's own stack directly, and any other (a fiber's, a signal handler's)
 * by asking the kernel for a piece at a time. */
struct live_view {
    struct stack_view view;
    struct stack_bounds *bounds;
    uintptr_t piece[256];
};

void pmcsdk_live_view_open(struct live_view *live, struct stack_bounds *bounds, uintptr_t sp);
