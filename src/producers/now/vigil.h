/* What the triggers ask again and again, at far less than the cost of a whole look. For one thread
 * of our own. */
#pragma once

#include "src/base/buffer.h"
#include "src/producers/inspect/inspector.h"

/* Begin with an inspector and zeros. */
struct vigil {
    struct inspector *inspector;
    struct buffer threads; /* what the search for deadlocks remembers, by their indices */
    uint32_t next_index;
};

void pmcsdk_vigil_free(struct vigil *vigil);

/* How long the oldest open call of a scope has been open, on a thread or in a suspended task; or 0.
 * One that is over `threshold_ns` has been checked not to have been left by longjmp. */
uint64_t pmcsdk_oldest_open_ns(struct vigil *vigil, uint32_t name, uint64_t threshold_ns);

/* Visits some of the threads, in turn. Returns how many threads a deadlock has that no earlier call
 * has found; or 0. A thread is looked at once it has not run between two visits. */
unsigned pmcsdk_find_new_deadlock(struct vigil *vigil);
