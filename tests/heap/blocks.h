/* What the hosts of the heap's tests share. */
#pragma once

#include "tests/hosts/host.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Keeps the block from the optimizer, and from an analyzer that would call it a leak. */
static inline void *used(void *block)
{
    static __thread void *volatile last;

    REQUIRE(block != NULL);
    return last = block;
}
