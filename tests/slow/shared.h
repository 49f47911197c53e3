#pragma once

#include "tests/hosts/host.h"

static inline double wall_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline void nap(long ms)
{
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};

    while (nanosleep(&left, &left) != 0)
        continue;
}

/* Under a sanitizer or without perf, only the tick samples, and it may miss a short stretch. */
enum { SAMPLED_MS = 40 };
