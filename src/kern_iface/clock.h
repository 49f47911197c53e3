/* Ticks of the CPU's counter, against the kernel's clock. */
#pragma once

#include "src/base/util.h"

struct instant {
    uint64_t ticks;
    uint64_t ns; /* CLOCK_MONOTONIC */
};

/* Both clocks, read as nearly together as can be. Signal-safe. */
struct instant pmcsdk_now(void);

/* Measured since `origin`, and so more exact the older that is. Waits until it is 20 us old. */
double pmcsdk_ns_per_tick(struct instant origin);
