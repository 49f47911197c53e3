/* A lock and a doorbell, built on futexes. All zeros is the initial state of both. */
#pragma once

#include "src/kern_iface/sys.h"

/* For short stretches on the host's threads. Its holder has every signal blocked, so a signal
 * handler of the host's may take it too. The sampling path never does. */
struct masked_lock {
    uint32_t state;
    signal_set holder_mask;   /* what unlocking restores; the holder may change it */
    uintptr_t forking_thread; /* the last that held it across a fork */
};

void pmcsdk_lock(struct masked_lock *lock);
void pmcsdk_unlock(struct masked_lock *lock);

/* Holds the lock across a fork, with the signal mask unchanged. The host's own fork handlers run
 * meanwhile, so this one thread may lock it again. */
void pmcsdk_lock_for_fork(struct masked_lock *lock);
void pmcsdk_unlock_after_fork(struct masked_lock *lock);

/* Wakes the service thread ahead of its next round. Signal-safe. */
void pmcsdk_doorbell_ring(void);

/* Returns when the doorbell has rung since the last return, or with false after `timeout_ns`. */
bool pmcsdk_doorbell_wait(uint64_t timeout_ns);
