/* Telling from a blocked thread's futex which lock it waits for, and where that names its holder.
 *
 * Any futex may look like a lock, and both the layouts and the functions are libc's own. So a wait
 * counts only if its stack is in a call that lock_proof.c has seen wait for a lock of ours. */
#pragma once

#include "src/kern_iface/proc.h"
#include "src/producers/inspect/sighting.h"
#include "src/unwind/stopped.h"

/* A function of libc's that waits for a lock. */
struct lock_call {
    struct function code;
    uint32_t frame; /* its place in the stack, from the leaf */
    enum awaited awaited;
    uintptr_t futex_offset; /* in the lock */
    uint32_t value;         /* that it waits on while a writer holds a read-write lock */
};

/* The offset for a kind of lock that does not record who holds it, as musl's do not. */
#define NAMES_NO_OWNER UINTPTR_MAX

/* For the thread that makes the proof. A layout comes before the calls that use it. */
void pmcsdk_lock_layout_add(enum awaited awaited, uintptr_t owner_offset);
void pmcsdk_lock_call_add(const struct lock_call *call);

/* For any thread. These give AWAITS_NO_LOCK for whatever is not proven. */
struct lock_wait pmcsdk_lock_of_futex(const struct thread_wait *wait, const struct stack *stack);
struct lock_wait pmcsdk_lock_of_object(enum awaited awaited, uintptr_t object);
