#include "src/capture/cost.h"

#include "src/capture/tick_rate.h"

/* Work that seems to take longer was preempted, and that time was not ours. */
#define LONGEST_SIGNAL_NS (500 * NS_PER_US)
#define LONGEST_SCOPE_NS (50 * NS_PER_US)
#define MOST_UNSHARED_NS (10 * NS_PER_US)

static struct host_cost spent __attribute__((aligned(64)));

struct host_cost pmcsdk_host_cost(void)
{
    return (struct host_cost){LOAD(spent.signals, RELAXED), LOAD(spent.handler_ticks, RELAXED),
                              LOAD(spent.scope_ticks, RELAXED)};
}

static uint64_t unless_preempted(uint64_t ticks, uint64_t longest_ns)
{
    return ticks <= ticks_in(longest_ns) ? ticks : 0;
}

void pmcsdk_cost_of_allocation(uint64_t start_ticks, uint64_t end_ticks)
{
    FETCH_ADD(spent.handler_ticks, unless_preempted(end_ticks - start_ticks, LONGEST_SIGNAL_NS),
              RELAXED);
}

void pmcsdk_cost_of_signal(uint64_t start_ticks, uint64_t end_ticks)
{
    FETCH_ADD(spent.signals, 1, RELAXED);
    FETCH_ADD(spent.handler_ticks, unless_preempted(end_ticks - start_ticks, LONGEST_SIGNAL_NS),
              RELAXED);
}

void pmcsdk_cost_of_scope(uint64_t *unshared_ticks, uint64_t ticks, unsigned times)
{
    *unshared_ticks += times * unless_preempted(ticks, LONGEST_SCOPE_NS);
    if (*unshared_ticks >= ticks_in(MOST_UNSHARED_NS)) {
        FETCH_ADD(spent.scope_ticks, *unshared_ticks, RELAXED);
        *unshared_ticks = 0;
    }
}
