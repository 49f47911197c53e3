/* Running one of libc's waits so that no signal of ours ends it. Everything here is signal-safe.
 *
 * A sample's signal is held back for the wait, on kernels and with events that could raise it
 * there. That leaves no doubt about whose signal has ended a wait. The dump signal may come at any
 * time and is rare, so a wait that it alone has ended is made again, with the time that is left. */
#pragma once

#include "src/capture/waits.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/sys.h"

/* The frames of these functions are left out of stacks. They can run before a sanitizer is ready.
 */
#define WAIT_CODE                                                                                  \
    __attribute__((section("pmcsdk_wait_code"), noinline, no_sanitize("address", "thread")))

enum { WAIT_ARGUMENTS = 6 };

/* Every argument and result of these functions fits a word, and a callee ignores extra ones. */
typedef long wait_function(long, long, long, long, long, long);

/* When a signal whose handler asks for restarts ends the call all the same. */
enum wait_kind {
    ENDS_ALWAYS,
    ENDS_ON_TIMED_SOCKETS,
    ENDS_PART_WAY, /* that, and a transfer that has begun comes back short */
    ENDS_NEVER,
};

/* How it is told how long to wait. */
enum wait_time {
    TIME_FIXED, /* not at all, by a deadline, or by a value that it counts down itself */
    TIME_SECONDS,
    TIME_MICROSECONDS,
    TIME_MILLISECONDS,
    TIME_TIMEVAL,
    TIME_TIMESPEC,
    TIME_TIMESPEC64,
    TIME_REREAD,          /* a timespec, with which libc itself begins anew after any signal */
    TIME_WITH_REST,       /* the next argument gets what is left */
    TIME_WITH_REST_CLOCK, /* the same, unless the one before says TIMER_ABSTIME */
    TIME_TO_RECEIVE,      /* by an option of the socket that the argument may be */
    TIME_TO_SEND,
    TIME_TO_CONNECT,
};

struct wrapped_wait {
    const char *name;
    wait_function *next;
    uint8_t time; /* enum wait_time */
    /* Which of its arguments, from 1; or 0. */
    uint8_t time_argument, mask_argument;
    uint8_t awaited; /* enum awaited: what its first argument is */
};

/* `arguments` may be changed. `pc` and `sp` are those of the host's call. */
long pmcsdk_wait(struct wrapped_wait *wait, enum wait_kind kind, long arguments[WAIT_ARGUMENTS],
                 uintptr_t pc, uintptr_t sp);

/* For the handler of a signal that the host would never have noticed, as it returns. `borrowed` are
 * all our signals. */
void pmcsdk_waiting_note_signal(int signo, const ucontext_t *context, signal_set borrowed);
