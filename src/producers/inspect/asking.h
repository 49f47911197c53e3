/* The asker's side of capture/questions.h. The thread's state must stay in memory meanwhile. */
#pragma once

#include "src/capture/thread.h"

/* Puts a new question and nudges the thread. `lock` is NULL, or one that it must hold as it
 * answers. NULL if there is no memory, or if the thread cannot be reached. */
struct question *pmcsdk_ask(struct thread_state *thread, const struct held_lock *lock);

/* Whether it was answered. If so, its `stack` and `stop` are final afterwards. */
bool pmcsdk_ask_is_answered(struct question *question);

/* Withdraws and frees it. `thread` is NULL if that has ended. */
void pmcsdk_ask_end(struct thread_state *thread, struct question *question);
