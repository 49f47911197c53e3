/* What the wrappers of libc's waits share with the rest. Everything here is signal-safe. */
#pragma once

#include "src/base/util.h"

struct plan;

/* Reasons for the wrappers to do more than pass a call on. */
enum wait_need {
    /* A sample's signal can be raised inside a system call, and must be held back while one waits.
     */
    NEED_BLOCKING = 1,
    /* Some socket has a timeout, so that the kernel no longer restarts its calls after a signal. */
    NEED_SOCKETS = 2,
    /* Waits must be seen where /proc does not show them, or under `wall` may soon not. */
    NEED_PLACES = 4,
    /* No reason for the wrappers: `wall` wants the time that tasks are suspended. */
    NEED_SUSPENSIONS = 8,
};

struct waits {
    unsigned needs;
    uintptr_t code_start, code_end; /* of the wrappers */
};

extern struct waits pmcsdk_waits;

/* Where a thread called the wait that it is in. */
struct wait_place {
    uintptr_t function; /* libc's; 0 if it is in none */
    uintptr_t pc, sp;
    uintptr_t object; /* its first argument */
    int awaited;      /* enum awaited: what that is */
};

/* Sets the needs of a profile that is running, or with NULL clears them. */
void pmcsdk_waits_plan(const struct plan *plan);

/* For a running profile. Has the wrappers note each wait from now on, if /proc will not show them:
 * as in a process that has changed its ids, and so is not dumpable. */
void pmcsdk_waits_follow_privileges(void);

/* Takes the wrappers' frames out of a stack, leaf first, where they only pass a call on. Returns
 * its new depth. */
size_t pmcsdk_hide_wait_wrappers(const uintptr_t *frames, size_t depth, uintptr_t *shown);
