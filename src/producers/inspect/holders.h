/* Who holds the lock that a thread waits for, and whether those waits go round in a cycle. */
#pragma once

#include "src/base/table.h"
#include "src/producers/inspect/inspector.h"

struct holder {
    pid_t tid;    /* a live thread of the host's; 0 if none is known */
    bool is_gone; /* the lock names a thread that this process does not have */
    bool is_ours; /* so the wait is for the profiler */
};

/* Reads it from the lock now. It says something only if the waiter has not run meanwhile. */
struct holder pmcsdk_holder_of(const struct inspector *inspector, const struct lock_wait *wait);

/* Begin with an inspector and an empty table of struct waiter. The threads must be pinned. */
struct deadlock_search {
    struct inspector *inspector;
    struct table waiters; /* by their ids: each thread is looked at once */
};

struct waiter {
    struct lock_wait wait;
    uint64_t cpu_ns;
    pid_t holder; /* 0 unless it waits for that thread, with no timeout */
    uint32_t walk;
    bool is_deadlocked;
};

/* Follows the holders from that thread on. It is in a deadlock if they lead back to it, and none of
 * them has run or lost its lock by the time that all were seen. NULL if there is no memory. */
const struct waiter *pmcsdk_follow_holders(struct deadlock_search *search,
                                           struct thread_state *thread);
