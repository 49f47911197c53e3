/* What the exported functions of scopes, labels and tasks share. */
#pragma once

#include "src/capture/thread.h"

/* Leaves errno alone. */
struct thread_state *pmcsdk_thread_attach_caller(void);

/* The calling thread's state, which is made if need be. NULL while the profiler is stopped. Leaves
 * errno alone. */
static inline struct thread_state *thread_if_running(void)
{
    struct thread_state *self = this_thread();

    if (LOAD(pmcsdk_inline_gate, ACQUIRE) == 0) /* pairs with the start that opened it */
        return NULL;
    /* One that was armed from outside has only what its first sample could give it. */
    return LIKELY(self != NULL && LOAD(self->reports_exit, RELAXED))
               ? self
               : pmcsdk_thread_attach_caller();
}
