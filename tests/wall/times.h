/* What the scenarios of `wall` measure of themselves, and threads for them to look at. */
#pragma once

#include "tests/hosts/host.h"

#include <semaphore.h>

/* Sleeps the whole time, and prints a fact for each signal that interrupts it. */
static inline void nap(double ms)
{
    struct timespec left = {(time_t)(ms / 1e3), (long)((long long)(ms * 1e6) % 1000000000)};

    while (nanosleep(&left, &left) != 0)
        fact("interruptions", 1);
}

/* Starts threads that wait for ever in idles(), and returns once all of them have begun. */
void launch_idlers(int count);
