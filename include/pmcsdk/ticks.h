/* The CPU's constant-rate counter, which times scopes. Not part of the API. */
#ifndef PMCSDK_TICKS_H
#define PMCSDK_TICKS_H

#include <stdint.h>

static inline __attribute__((always_inline, unused)) uint64_t pmcsdk_inline_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
#error "pmcsdk has no port to this CPU; -DPMCSDK_DISABLE builds without it"
#endif
}

#endif
