/* The fast path of pmcsdk_counters_read(). Nothing here is API: include <pmcsdk/counters.h>.
 *
 * It serves the counted thread, while its events have had their counters all the time. Everything
 * else goes to the library, and so does every read if the library's layout is not this one. */
#ifndef PMCSDK_COUNTERS_INLINE_H
#define PMCSDK_COUNTERS_INLINE_H

#include <pmcsdk/counters.h>
#include <pmcsdk/counters_page.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PMCSDK_INLINE_COUNTERS_LAYOUT = 0x0c047001, /* changes whenever the structs below do */
    PMCSDK_INLINE_COUNTERS = 32
};

struct pmcsdk_inline_counter {
    uint64_t bias; /* added to the kernel's count, which cannot be written */
    const volatile struct pmcsdk_inline_page *page;
} __attribute__((aligned(8)));

/* How a set begins. A forked child, which lacks perf's pages, finds zeros here. */
struct pmcsdk_counters {
    uint32_t layout;
    uint32_t readable; /* how many of the first counters have a page */
    uintptr_t thread;  /* the counted thread's pmcsdk_counters_inline_thread */
    struct pmcsdk_inline_counter counters[PMCSDK_INLINE_COUNTERS];
};

/* Never 0. Threads that have never had a set share a number that no set has. */
PMCSDK_API extern __thread uintptr_t pmcsdk_counters_inline_thread
    __attribute__((tls_model("initial-exec")));

PMCSDK_INLINE int pmcsdk_inline_counters_read(struct pmcsdk_counters *set,
                                              struct pmcsdk_count *counts, size_t count)
{
    if (PMCSDK_COUNTS_INLINE_ && set &&
        PMCSDK_LOAD_(set->layout) == PMCSDK_INLINE_COUNTERS_LAYOUT &&
        PMCSDK_LOAD_(set->thread) == pmcsdk_counters_inline_thread && count <= set->readable) {
        size_t done = 0;
        uint64_t value = 0;

        for (; done < count && pmcsdk_inline_page_count(set->counters[done].page, 1, &value);
             done++) {
            counts[done].value = value + PMCSDK_LOAD_(set->counters[done].bias);
            counts[done].share = 1;
        }
        if (PMCSDK_LIKELY_(done == count))
            return 0;
    }
    return pmcsdk_counters_read(set, counts, count);
}

#define pmcsdk_counters_read(set, counts, count) pmcsdk_inline_counters_read(set, counts, count)

#ifdef __cplusplus
}
#endif

#endif
