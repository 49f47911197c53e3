#include "src/kern_iface/clock.h"

#include "src/kern_iface/sys.h"

#include <pmcsdk/ticks.h>

struct instant pmcsdk_now(void)
{
    struct instant best = {0, 0};
    uint64_t narrowest = UINT64_MAX;

    /* An interrupt between the reads would spoil the pair, but hardly three in a row. */
    for (int i = 0; i < 3; i++) {
        struct timespec time = {0, 0};
        const uint64_t before = pmcsdk_inline_ticks();
        clock_gettime(CLOCK_MONOTONIC, &time);
        const uint64_t width = pmcsdk_inline_ticks() - before;

        if (width <= narrowest) {
            narrowest = width;
            best = (struct instant){before + width / 2, ns_of(time)};
        }
    }
    return best;
}

double pmcsdk_ns_per_tick(struct instant origin)
{
    struct instant now = pmcsdk_now();

    /* Bounded, because a host under libfaketime may have a clock that stands still. */
    for (int i = 0; i < 1000 && now.ns - origin.ns < 20 * NS_PER_US; i++)
        now = pmcsdk_now();
    if (now.ns <= origin.ns || now.ticks <= origin.ticks)
        return 1;
    return (double)(now.ns - origin.ns) / (double)(now.ticks - origin.ticks);
}
