/* What the scenarios use of glibc, and musl lacks. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

#ifdef __GLIBC__
#define LEAST_ALTSTACK_BYTES ((size_t)sysconf(_SC_MINSIGSTKSZ))
#else
#define LEAST_ALTSTACK_BYTES MINSIGSTKSZ

/* It has one arena anyway. */
#define mallopt(option, value) ((void)0)
#define PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP                                                     \
    {                                                                                              \
        {                                                                                          \
            {                                                                                      \
                PTHREAD_MUTEX_RECURSIVE                                                            \
            }                                                                                      \
        }                                                                                          \
    }

#ifdef __cplusplus
extern "C" {
#endif

int close_range(unsigned first, unsigned last, int flags);
void closefrom(int first);
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *end);
sighandler_t sysv_signal(int signo, sighandler_t handler);

#ifdef __cplusplus
}
#endif

#endif
