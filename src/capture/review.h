/* Giving each thread the counter that counter_policy.h chooses for it, and moving timers and
 * descriptors from idle threads to busy ones. The service thread decides, because a thread that
 * needs a counter most is one that its timer never reaches. */
#pragma once

#include "src/capture/pauses.h"
#include "src/capture/thread.h"

/* Before any thread is armed. */
void pmcsdk_reviews_begin(void);

/* The service thread's round. Returns the pause that may follow. */
uint64_t pmcsdk_reviews_tend(bool is_idle);

/* With the registry's lock held; both are signal-safe. The first is for a thread that is being
 * armed, and the second for one that has ended. */
void pmcsdk_review_first(struct thread_state *thread);
void pmcsdk_review_last(const struct thread_state *thread);
