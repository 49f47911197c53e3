/* What the scenarios of this folder share. */
#pragma once

#include "tests/hosts/host.h"

static inline void nap(long ms)
{
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};

    while (nanosleep(&left, &left) != 0)
        continue;
}

/* Under a sanitizer or without perf, only the tick samples, and it may miss a short stretch. */
enum { SAMPLED_MS = 40 };
