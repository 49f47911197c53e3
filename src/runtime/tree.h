/* A process that listens, and all that are forked from it. That one is the root, and the others are
 * its workers. Each worker sends it a letter every second, and at once when it calls the roll.
 *
 * A thread does that on either side. It starts once there is a worker that has lived a round. */
#pragma once

#include "src/sinks/history.h"

/* ---- For the holder of the life cycle's lock ---- */

/* At each start. `take_over` is called by a daemon, on our thread, when its root has gone. It
 * returns whether this process now has the port. */
void pmcsdk_tree_start(bool listens, bool (*take_over)(void));

/* Once the service thread has ended. A worker sends its last letter. */
void pmcsdk_tree_stop(void);

/* Likewise. The next pmcsdk_tree_tend() undoes it. */
void pmcsdk_tree_pause(void);

void pmcsdk_tree_before_fork(void);

/* In a forked child, once the history has forgotten its windows. */
void pmcsdk_tree_forget(void);

/* ---- For the service thread ---- */

void pmcsdk_tree_tend(void);

/* As the process ends. */
void pmcsdk_tree_say_goodbye(void);

/* Signal-safe. */
bool pmcsdk_tree_has_root(void);

/* ---- For the root's reports; they do nothing if it has never forked ---- */

/* Has the workers send all that they have, and waits a little. Returns how many did not answer. */
unsigned pmcsdk_tree_call_roll(bool wants_now);

uint64_t pmcsdk_tree_ended_count(void);

/* As pmcsdk_guests_add_present(). */
bool pmcsdk_tree_add_present(struct epoch *epoch, enum detail detail, uint64_t ended_before);
