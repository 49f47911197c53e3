/* What differs between glibc and musl. Signal-safe, except where it says otherwise. */
#pragma once

#include "src/base/util.h"

#include <pthread.h>

/* musl has no macro of its own, on purpose. */
#ifdef __GLIBC__
#define LIBC_IS_MUSL 0
#define ONLY_GLIBC(...) __VA_ARGS__
#else
#define LIBC_IS_MUSL 1
#define ONLY_GLIBC(...)
#endif

#if LIBC_IS_MUSL
#define PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP                                                    \
    {                                                                                              \
        {                                                                                          \
            {                                                                                      \
                PTHREAD_MUTEX_ERRORCHECK                                                           \
            }                                                                                      \
        }                                                                                          \
    }
#endif

/* libc keeps the signals from this one to below SIGRTMIN for itself. */
enum { FIRST_LIBC_SIGNAL = 32 };

/* A word that is 0 while nobody holds the mutex. */
static inline __attribute__((always_inline)) const int *mutex_word(const pthread_mutex_t *mutex)
{
    return (const int *)mutex + LIBC_IS_MUSL;
}
