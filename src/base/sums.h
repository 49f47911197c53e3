/* Structs that hold nothing but 64-bit sums. They wrap around, so a change may be negative. */
#pragma once

#include "src/base/util.h"

static inline uint64_t at_least_zero(uint64_t sum)
{
    return sum > INT64_MAX ? 0 : sum;
}

#define ADD_SUMS(to, more) add_sums(to, more, sizeof *(to))
#define SUBTRACT_SUMS(from, less) subtract_sums(from, less, sizeof *(from))
#define HAS_SUMS(sums) has_sums(sums, sizeof *(sums))
#define SETTLE_SUMS(sums) settle_sums(sums, sizeof *(sums))

static inline void add_sums(void *to, const void *more, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        ((uint64_t *)to)[i] += ((const uint64_t *)more)[i];
}

/* Returns whether anything is left. */
static inline bool subtract_sums(void *from, const void *less, size_t bytes)
{
    uint64_t any = 0;

    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        any |= ((uint64_t *)from)[i] -= ((const uint64_t *)less)[i];
    return any != 0;
}

static inline bool has_sums(const void *sums, size_t bytes)
{
    uint64_t any = 0;

    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        any |= ((const uint64_t *)sums)[i];
    return any != 0;
}

/* Makes each negative sum 0. */
static inline void settle_sums(void *sums, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        ((uint64_t *)sums)[i] = at_least_zero(((uint64_t *)sums)[i]);
}
