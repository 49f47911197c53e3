/* The functions that our wrappers stand in front of. */
#pragma once

#include "src/base/which_libc.h"
#include "src/kern_iface/libraries.h"

#include <pthread.h>
#include <signal.h>

/* clang-format off */
#define WRAPPED_FUNCTIONS(X)                                                                       \
    X(pthread_create) X(thrd_create)                                                               \
    X(pthread_sigmask) X(sigprocmask) X(sigaction) X(signal) X(__sysv_signal) X(sigaltstack)       \
    X(signalfd) X(dlclose) X(_exit) X(_Fork) X(unshare) X(setns)                                   \
    X(setuid) X(seteuid) X(setreuid) X(setresuid)                                                  \
    X(setgid) X(setegid) X(setregid) X(setresgid) X(setgroups) X(initgroups)
/* clang-format on */

#define AS_ENUMERATOR(name) LIBC_##name,
enum libc_function { WRAPPED_FUNCTIONS(AS_ENUMERATOR) LIBC_FUNCTIONS };
#undef AS_ENUMERATOR

/* The next definition after ours. Signal-safe once pmcsdk_libc_resolve() has run. */
any_function *pmcsdk_libc_next(enum libc_function function);
void pmcsdk_libc_resolve(void);

/* Whether the host's calls come to our wrappers, as they do not if it has opened us with dlopen().
 * False until pmcsdk_libc_check_wrapping() has run. Signal-safe. */
bool pmcsdk_libc_is_wrapped(void);

/* It needs dladdr(), which is slow, so it is left to the start of the profiler. */
void pmcsdk_libc_check_wrapping(void);

/* pmcsdk_libc_next() for a function that is not in the list above. Not signal-safe. */
any_function *pmcsdk_libc_find_next(const char *name);

#define NEXT(name) ((__typeof__(&(name)))pmcsdk_libc_next(LIBC_##name))

/* libc's own, which no wrapper and no sanitizer stands in front of. musl does not export it. */
#if LIBC_IS_MUSL
#define __sigaction NEXT(sigaction)
#else
int __sigaction(int signo, const struct sigaction *action, struct sigaction *old);
#endif

/* How much of a new thread's stack glibc needs, which includes the host's thread-local data. */
size_t pmcsdk_libc_least_stack_bytes(const pthread_attr_t *attributes);

/* The most that the kernel puts on a stack for a signal. */
size_t pmcsdk_signal_frame_bytes(void);

/* Whether the host was built with that sanitizer; each has rules of its own. Signal-safe. */
bool pmcsdk_under_address_sanitizer(void);
bool pmcsdk_under_thread_sanitizer(void);

/* ThreadSanitizer sees our calls of memcpy(), but not the locks of our own that order them. */
void pmcsdk_hide_from_thread_sanitizer(bool is_hidden);
