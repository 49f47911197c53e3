/* The `mutex` event. Each look that finds a thread waiting for a lock is a sample, at the stack of
 * the lock's holder. The observed threads' lock covers all of it.
 *
 * A blocked holder is read at once. A running one is asked, and answers when a signal next finds it
 * holding that lock with others waiting; until then the time is a debt. Its stack at any other
 * moment could be of code that never takes the lock. */
#pragma once

#include "src/producers/inspect/inspector.h"
#include "src/producers/intake.h"

enum { WAITER_FRAMES = 24 };

/* What is kept of the last sighting of a thread, for as long as that does not run. */
struct lock_waiter {
    struct lock_wait wait;
    uint32_t slow_call, scope_path;
    uint32_t unseen_waits; /* 1 until a look has counted this one */
    uint32_t depth;
    uintptr_t frames[WAITER_FRAMES]; /* enough to reach the program's own code */
};

/* ---- On the observer's thread ---- */

/* `seen` may be NULL. */
void pmcsdk_contention_note(struct lock_waiter *waiter, const struct sighting *seen);

/* Has the holder of its lock answer for so much time. */
void pmcsdk_contention_charge(struct inspector *inspector, struct lock_waiter *waiter,
                              uint64_t weight_ns);

/* Before each round: takes the answers that have come, and asks again. */
void pmcsdk_contention_tend(void);

/* ---- For the collector ---- */

void pmcsdk_contention_collect(struct intake *intake);

/* Forgets all, and withdraws its questions. */
void pmcsdk_contention_discard(void);

/* In a forked child. */
void pmcsdk_contention_forget(void);
