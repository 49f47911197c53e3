/* What profiling takes from the host's own threads. Signal-safe. */
#pragma once

#include "src/base/util.h"

/* Only sums, since the library was loaded. */
struct host_cost {
    shared_u64 signals;
    shared_u64 handler_ticks; /* without the kernel's delivery, which no clock of ours sees */
    shared_u64 scope_ticks;   /* in the library; the inline paths are not timed */
};

struct host_cost pmcsdk_host_cost(void);

void pmcsdk_cost_of_signal(uint64_t start_ticks, uint64_t end_ticks);

/* For a sample of the heap, which counts among the handlers' time. */
void pmcsdk_cost_of_allocation(uint64_t start_ticks, uint64_t end_ticks);

/* Gathers in the thread's own `unshared_ticks` for a while, to keep off the shared line. */
void pmcsdk_cost_of_scope(uint64_t *unshared_ticks, uint64_t ticks, unsigned times);
