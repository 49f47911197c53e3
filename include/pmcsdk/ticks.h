/* The CPU's own counters, read in user mode. Not part of the API.
 *
 * pmcsdk_inline_ticks() reads the constant-rate counter, which times scopes.
 *
 * pmcsdk_inline_pmc() reads the performance counter that perf's page calls `index`, which is not 0.
 * It returns 0 on a CPU that has no such instruction.
 *
 * PMCSDK_READ_OWN_(out, variable) reads a pointer that is thread-local in the initial-exec model,
 * and finds the thread anew each time. Only some CPUs define it. */
#ifndef PMCSDK_TICKS_H
#define PMCSDK_TICKS_H

#include <stdint.h>

#define PMCSDK_CPU_INLINE_ static inline __attribute__((always_inline, unused))

#if defined(__x86_64__) || defined(__i386__)

PMCSDK_CPU_INLINE_ uint64_t pmcsdk_inline_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

PMCSDK_CPU_INLINE_ int pmcsdk_inline_pmc(uint32_t index, uint64_t *value)
{
    uint32_t low, high;

    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index - 1));
    *value = UINT64_C(0x100000000) * high + low;
    return 1;
}

#ifdef __LP64__
#define PMCSDK_READ_OWN_(out, variable)                                                            \
    __asm__ volatile("{movq " #variable "@gottpoff(%%rip), %0|mov %0, [rip + " #variable           \
                     "@gottpoff]}\n\t{movq %%fs:(%0), %0|mov %0, fs:[%0]}"                         \
                     : "=r"(out))
#endif

#elif defined(__aarch64__) && defined(__AARCH64EL__) && defined(__LP64__)

PMCSDK_CPU_INLINE_ uint64_t pmcsdk_inline_ticks(void)
{
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

#define PMCSDK_READ_OWN_(out, variable)                                                            \
    do {                                                                                           \
        uintptr_t pmcsdk_offset_;                                                                  \
        __asm__ volatile("adrp %1, :gottprel:" #variable "\n\t"                                    \
                         "ldr %1, [%1, #:gottprel_lo12:" #variable "]\n\t"                         \
                         "mrs %0, tpidr_el0\n\t"                                                   \
                         "ldr %0, [%0, %1]"                                                        \
                         : "=r"(out), "=r"(pmcsdk_offset_));                                       \
    } while (0)

/* Each counter has an instruction of its own. Choosing one through PMSELR_EL0 would race with the
 * kernel, which does not keep that register for us. */
#define PMCSDK_READ_(n, name)                                                                      \
    case (n) + 1:                                                                                  \
        __asm__ volatile("mrs %0, " name : "=r"(*value));                                          \
        return 1;
#define PMCSDK_EVENT_(n) PMCSDK_READ_(n, "pmevcntr" #n "_el0")
#define PMCSDK_EVENTS_(a, b, c, d, e)                                                              \
    PMCSDK_EVENT_(a) PMCSDK_EVENT_(b) PMCSDK_EVENT_(c) PMCSDK_EVENT_(d) PMCSDK_EVENT_(e)

static inline __attribute__((unused)) int pmcsdk_inline_pmc(uint32_t index, uint64_t *value)
{
    switch (index) {
        PMCSDK_EVENTS_(0, 1, 2, 3, 4)
        PMCSDK_EVENTS_(5, 6, 7, 8, 9)
        PMCSDK_EVENTS_(10, 11, 12, 13, 14)
        PMCSDK_EVENTS_(15, 16, 17, 18, 19)
        PMCSDK_EVENTS_(20, 21, 22, 23, 24)
        PMCSDK_EVENTS_(25, 26, 27, 28, 29)
        PMCSDK_EVENT_(30)
        PMCSDK_READ_(31, "pmccntr_el0")
    default:
        return 0;
    }
}

#elif defined(__arm__) && defined(__ARMEL__)

#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) uint64_t
    pmcsdk_inline_clock(void);

PMCSDK_CPU_INLINE_ uint64_t pmcsdk_inline_ticks(void)
{
    return pmcsdk_inline_clock();
}

#define PMCSDK_NO_USER_PMC_

#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)

PMCSDK_CPU_INLINE_ uint64_t pmcsdk_inline_ticks(void)
{
    uint64_t ticks;

    __asm__ volatile("mfspr %0, 268" : "=r"(ticks)); /* the time base */
    return ticks;
}

#define PMCSDK_NO_USER_PMC_

#elif defined(__powerpc__) && !defined(__powerpc64__) && defined(__BIG_ENDIAN__) &&                \
    !defined(__NO_FPRS__)

PMCSDK_CPU_INLINE_ uint64_t pmcsdk_inline_ticks(void)
{
    return __builtin_ppc_get_timebase();
}

#define PMCSDK_NO_USER_PMC_
#define PMCSDK_NO_WIDE_ATOMICS_

#else
#error "pmcsdk has no port to this CPU; -DPMCSDK_DISABLE builds without it"
#endif

#ifdef PMCSDK_NO_USER_PMC_
PMCSDK_CPU_INLINE_ int pmcsdk_inline_pmc(uint32_t index, uint64_t *value)
{
    (void)index;
    *value = 0;
    return 0;
}
#endif

#endif
