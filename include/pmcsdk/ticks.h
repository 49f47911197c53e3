/* The CPU's own counters, read in user mode. Not part of the API. */
#ifndef PMCSDK_TICKS_H
#define PMCSDK_TICKS_H

#include <stdint.h>

/* The constant-rate counter, which times scopes. */
static inline __attribute__((always_inline, unused)) uint64_t pmcsdk_inline_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
#error "pmcsdk has no port to this CPU; -DPMCSDK_DISABLE builds without it"
#endif
}

/* Reads the performance counter that perf's page calls `index`, which is not 0. Returns 0 on a CPU
 * that has no such instruction. */
static inline __attribute__((always_inline, unused)) int pmcsdk_inline_pmc(uint32_t index,
                                                                           uint64_t *value)
{
    uint32_t low, high;

    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1));
    *value = UINT64_C(0x100000000) * high + low;
    return 1;
}

#endif
