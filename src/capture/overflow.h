/* Taking a sample, in the handler of the sampling signal.
 *
 * This takes no lock, allocates nothing, calls nothing in libc, leaves errno alone, and uses under
 * 1 KiB of stack. Every signal that the host does not ignore must be blocked meanwhile. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* Whether a signal to this thread came from one of our timers or counters. */
bool pmcsdk_is_overflow(const siginfo_t *info);

/* The handler of every signal that we borrow. */
void pmcsdk_on_signal(int signo, siginfo_t *info, void *context);

/* Gets whatever is not an overflow on the current sampling signal, and is not bound by the above.
 * `is_overflow`: it is one, on a signal that we have since left. */
extern void (*pmcsdk_on_other_signal)(int signo, siginfo_t *info, ucontext_t *context,
                                      bool is_overflow);
