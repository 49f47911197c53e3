/* Where a task was suspended, and for how long.
 *
 * To `wall`, a task that is suspended in a call that PMCSDK_SLOW names is like a blocked thread.
 * But tasks are far more than threads, so the time adds up here, by place, until the call ends. A
 * slow call then hands on all of it, and of the others a random few stand for the rest. */
#pragma once

#include "src/capture/thread.h"

enum { SUSPENSION_FRAMES = 64, SUSPENSION_PLACES = 4 };

struct suspension {
    uint64_t since_ticks; /* raw; of the first, if several have added up */
    uint64_t ticks;
    uint32_t scope_path;
    uint16_t depth;
    uint8_t stop; /* enum unwind_stop */
    uintptr_t frames[SUSPENSION_FRAMES];
    struct label_text labels;
};

/* Begin with zeros before `last`. */
struct suspensions {
    uint32_t call;  /* the id of the call that `places` are of */
    uint32_t count; /* of those */
    bool is_timed;  /* `last` is in that call */
    struct suspension last;
    struct suspension places[SUSPENSION_PLACES + 1]; /* the last is for all that found no room */
};

/* While the task's scopes are still the thread's. `caller` is where pmcsdk_task_suspend() returns
 * to, which unless the time is wanted is all of the stack that is kept. */
void pmcsdk_suspension_begin(struct suspensions *task, const struct thread_state *self,
                             uintptr_t caller);

/* When the task has been resumed, after so many steady ticks. */
void pmcsdk_suspension_end(struct suspensions *task, uint64_t ticks);

/* For the running task, when a named call has turned out slow, or the outermost has ended. */
void pmcsdk_suspensions_hand_on(struct scope_tree *tree, bool is_slow);
