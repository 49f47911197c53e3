/* For 32-bit PowerPC, which has no atomic words of 64 bits. The compiler calls these in place of
 * libatomic's, which take a lock that a signal handler would wait for for ever. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The floating-point unit loads and stores such a word in one piece. */
static __attribute__((used)) uint64_t wide_load(const volatile void *word,
                                                int order) __asm__("__atomic_load_8");
static __attribute__((used)) void wide_store(volatile void *word, uint64_t value,
                                             int order) __asm__("__atomic_store_8");

static uint64_t wide_load(const volatile void *word, int order)
{
    uint64_t value;

    if (order == __ATOMIC_SEQ_CST)
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    __asm__ volatile("lfd %0, 0(%1)" : "=d"(value) : "b"(word) : "memory");
    if (order != __ATOMIC_RELAXED)
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return value;
}

static void wide_store(volatile void *word, uint64_t value, int order)
{
    if (order != __ATOMIC_RELAXED)
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    __asm__ volatile("stfd %0, 0(%1)" : : "d"(value), "b"(word) : "memory");
    if (order == __ATOMIC_SEQ_CST)
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

/* The rest are in src/arch/powerpc/atomics.c. */
#define CALL_OURS(name) ".set __atomic_" #name "_8, pmcsdk_atomic_" #name "\n"
__asm__(CALL_OURS(compare_exchange) CALL_OURS(exchange) CALL_OURS(fetch_add) CALL_OURS(fetch_sub)
            CALL_OURS(fetch_and) CALL_OURS(fetch_or));
#undef CALL_OURS
