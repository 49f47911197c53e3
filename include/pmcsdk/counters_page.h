/* Reading a counter in user mode, through the page that perf keeps for it. Not part of the API. */
#ifndef PMCSDK_COUNTERS_PAGE_H
#define PMCSDK_COUNTERS_PAGE_H

#include <pmcsdk/ticks.h>

/* How the kernel's struct perf_event_mmap_page begins. Its own header is kept out of the user's
 * code. */
struct pmcsdk_inline_page {
    uint32_t version, compat_version;
    uint32_t lock;  /* changes whenever the rest does */
    uint32_t index; /* 0 while the event has no counter that we may read */
    uint64_t offset;
    uint64_t time_enabled, time_running;
    uint64_t capabilities;
    uint16_t pmc_width;
};

/* Returns 0 if the kernel must be asked instead; with `only_exact`, also if the event has ever
 * waited for a counter. Only the counted thread may call it, so the kernel changes the page only
 * by interrupting it, and the compiler's order is enough. */
static inline __attribute__((always_inline, unused)) int
pmcsdk_inline_page_count(const volatile struct pmcsdk_inline_page *page, int only_exact,
                         uint64_t *count)
{
    uint32_t lock;

    do {
        uint64_t raw = 0;

        lock = page->lock;
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        const uint32_t index = page->index;
        if (index == 0 || (only_exact && page->time_enabled != page->time_running) ||
            !pmcsdk_inline_pmc(index, &raw))
            return 0;
        /* The counter is narrow and signed: it counts up to its overflow from below zero. */
        const uint64_t sign = UINT64_C(1) << ((page->pmc_width - 1U) & 63);
        *count = page->offset + (((raw & (2 * sign - 1)) ^ sign) - sign);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
    } while (page->lock != lock);
    return 1;
}

#endif
