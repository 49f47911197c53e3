/* A process that listens or has PMCSDK_TREE on, and all that are forked from it. That one is the
 * root, and the others are its workers. Each worker sends it a letter every second, and at once
 * when it calls the roll.
 *
 * A thread does that on either side. A worker starts its own only after 50 ms, since most children
 * soon execute something or end. */
#pragma once

#include "src/sinks/workers.h"

/* ---- For the holder of the life cycle's lock ---- */

struct tree_settings {
    bool listens, shares_outputs;
    /* Under `pmcsdk record`: the mailbox, or NULL; its key; and the root. */
    const char *mailbox;
    uint64_t key;
    pid_t command;
    /* Called by a daemon, on our thread, when its root has gone. Unless the tree has an endpoint,
     * `claim` says whether another has come first. Returns whether this process is now the root. */
    bool (*take_over)(bool (*claim)(void));
};

/* At each start. */
void pmcsdk_tree_start(const struct tree_settings *settings);

/* Then, and in a forked child: once the collector has started. */
void pmcsdk_tree_begin(void);

/* Once the service thread has ended. A worker sends its last letter, and a root keeps what it has.
 */
void pmcsdk_tree_stop(void);

/* Likewise. The next pmcsdk_tree_tend() undoes it. */
void pmcsdk_tree_pause(void);

void pmcsdk_tree_before_fork(void);

/* In a forked child, once the history has forgotten its windows. */
void pmcsdk_tree_forget(void);

/* ---- For the service thread ---- */

/* Each returns how soon it is due again. The second shows the workers that their root lives. */
uint64_t pmcsdk_tree_tend(void);
uint64_t pmcsdk_tree_beat(void);

/* As the process ends. */
void pmcsdk_tree_say_goodbye(void);

/* Signal-safe. */
bool pmcsdk_tree_has_root(void);

/* ---- For the root's reports; they do nothing if it has never forked ---- */

/* Has the workers send all that they have, and waits a little. Returns how many did not answer. */
unsigned pmcsdk_tree_call_roll(bool wants_now);

uint64_t pmcsdk_tree_ended_count(void);

/* As pmcsdk_workers_add_present(). */
bool pmcsdk_tree_add_present(struct epoch *epoch, struct presence presence);
