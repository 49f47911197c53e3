/*
 * A host's ThreadSanitizer sees our calls of libc but not our atomics, so it would report memory
 * that one thread fills and another reads with libc's help. These tell it of the order that the
 * atomic beside them gives. Not for the sampling handler, which must stay out of its runtime.
 */
#pragma once

#include <stddef.h>

extern void __tsan_acquire(void *address) __attribute__((weak));
extern void __tsan_release(void *address) __attribute__((weak));

/* Just before the store that releases `word`. */
static inline void note_release(void *word)
{
    if (__tsan_release != NULL)
        __tsan_release(word);
}

/* Just after the load that acquired `word`. */
static inline void note_acquire(void *word)
{
    if (__tsan_acquire != NULL)
        __tsan_acquire(word);
}
