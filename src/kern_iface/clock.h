/* The process's steady timeline; clock_model.h says what that is. A raw reading is one of
 * pmcsdk_inline_ticks(). All but the first function are signal-safe and lock-free. */
#pragma once

#include "src/kern_iface/clock_model.h"

/* Holds the counter against the kernel's clock. One thread at a time should call it, as each
 * collection does. The first call, and the first after a break, take 200 us. */
void pmcsdk_clock_check(void);

/* Takes the first reading ahead of the first check, which then need not wait to measure. */
void pmcsdk_clock_begin(void);

/* The length of a steady tick, which becomes more exact with time. */
double pmcsdk_ns_per_tick(void);

/* Whether raw ticks now have another length than steady ones. */
bool pmcsdk_clock_is_rescaled(void);

/* Both readings must have been made already. If the last check is not recent, this may make one of
 * its own, which takes eight system calls. */
struct tick_span pmcsdk_clock_span(uint64_t start_raw, uint64_t end_raw);

/* Whether the difference of two readings is the steady ticks between them: no break is known to
 * lie there, and they are too close to hide one. */
bool pmcsdk_clock_is_plain(uint64_t start_raw, uint64_t end_raw);

static inline uint64_t awake_ticks_between(uint64_t start_raw, uint64_t end_raw)
{
    return LIKELY(pmcsdk_clock_is_plain(start_raw, end_raw))
               ? end_raw - start_raw
               : pmcsdk_clock_span(start_raw, end_raw).awake_ticks;
}

static inline uint64_t steady_ticks_at(uint64_t raw)
{
    return pmcsdk_clock_span(raw, raw).end_ticks;
}

uint64_t pmcsdk_steady_ticks(void);
