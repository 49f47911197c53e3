/* Where a thread is, while it is off the CPU. Plain data. */
#pragma once

#include "src/capture/questions.h"
#include "src/model/values.h"

struct lock_wait {
    enum awaited awaited;
    struct held_lock lock; /* its `owner` is 0 where only readers can hold it */
    bool has_timeout;
};

struct sighting {
    enum sample_state state;
    enum unwind_stop stop;
    struct sample_context context;
    struct stack stack; /* may be empty */

    uintptr_t sp;           /* 0 if unknown */
    uint64_t sampled_ticks; /* raw; 0 unless the stack is that of its last sample */
    struct lock_wait wait;
};
