/* Small helpers that every folder uses. All are signal-safe. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Not __GCC_ATOMIC_LLONG_LOCK_FREE, which clang also lowers for the sake of alignment. */
#ifndef __GCC_HAVE_SYNC_COMPARE_AND_SWAP_8
#include "src/base/wide_atomics.h"
#endif

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* The general TLS model may allocate on first use, which a signal handler must not. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* For code that reads the host's memory, which the sanitizers know nothing about. */
#define READS_HOST_MEMORY __attribute__((no_sanitize("address", "thread", "undefined")))

/* For a member of a struct that threads share. i386 would align it to 4 bytes, and could tear it.
 */
typedef uint64_t shared_u64 __attribute__((aligned(8)));

/* Builtins on plain words rather than _Atomic, so that the C++ tests can include our headers. */
#define LOAD(word, order) __atomic_load_n(&(word), __ATOMIC_##order)
#define STORE(word, value, order) __atomic_store_n(&(word), value, __ATOMIC_##order)
#define EXCHANGE(word, value, order) __atomic_exchange_n(&(word), value, __ATOMIC_##order)
#define FETCH_ADD(word, amount, order) __atomic_fetch_add(&(word), amount, __ATOMIC_##order)
#define FETCH_SUB(word, amount, order) __atomic_fetch_sub(&(word), amount, __ATOMIC_##order)
#define FETCH_AND(word, bits, order) __atomic_fetch_and(&(word), bits, __ATOMIC_##order)
#define FETCH_OR(word, bits, order) __atomic_fetch_or(&(word), bits, __ATOMIC_##order)
#define COMPARE_AND_SWAP(word, expected, value)                                                    \
    __atomic_compare_exchange_n(&(word), expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

#define IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* The smallest page of any CPU: memory is readable or not in whole units of this. */
#define MIN_PAGE_BYTES ((uintptr_t)4096)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if that would be negative. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* For sorting: negative, zero or positive as a is below, at or above b. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* `unit` is a power of two. */
static inline uintptr_t round_down(uintptr_t value, uintptr_t unit)
{
    return value & ~(unit - 1);
}

static inline uintptr_t round_up(uintptr_t value, uintptr_t unit)
{
    return round_down(value + unit - 1, unit);
}

/* Every bit of the result depends on every bit of `value`. */
static inline uint64_t mix_bits(uint64_t value)
{
    value = (value ^ (value >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ (value >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
    return value ^ (value >> 32);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)data;
    uint64_t hash = size, word = 0;

    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        __builtin_memcpy(&word, bytes, sizeof word);
        hash = (hash ^ word ^ (hash >> 31)) * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *bytes++;
    return mix_bits(hash ^ word);
}

/* The length of a text, or of as much as fits in `most` bytes and does not split a UTF-8 character.
 */
static inline size_t whole_characters(const char *text, size_t most)
{
    size_t length = 0;

    while (length < most && text[length] != '\0')
        length++;
    for (int i = 0; i < 3 && length > 0 && (text[length] & 0xc0) == 0x80; i++)
        length--;
    return length;
}
