/* Giving a sample its stack, and handing it on. For the handler of the sampling signal. */
#pragma once

#include "src/capture/thread.h"

/* `sample` has its event, weight and source. Its kernel frames are in self->kernel_frames. With a
 * null `context` it gets no frame but its leaf. One that finds no room is counted as dropped. */
void pmcsdk_take_sample(struct thread_state *self, struct sample *sample,
                        const ucontext_t *context);

/* Leaves in `self->stack` as much as the rules that are known can give, and queues nothing. */
void pmcsdk_unwind_only(struct thread_state *self, const ucontext_t *context);

/* For one whose stack is known already. False if the ring has no room. */
bool pmcsdk_queue_sample(struct thread_state *self, const struct sample *sample,
                         const uintptr_t *addresses, const char *labels);
