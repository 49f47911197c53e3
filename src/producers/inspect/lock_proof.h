/* Proves on locks of our own how this libc's locks name their holders, and in which of its
 * functions a thread waits for them. */
#pragma once

#include "src/producers/inspect/inspector.h"

/* Does nothing once it has been done. The first call starts a thread, and takes a few milliseconds.
 */
void pmcsdk_prove_locks(struct inspector *inspector);

/* In a forked child, where the thread that was making the proof is gone. */
void pmcsdk_lock_proof_forget(void);
