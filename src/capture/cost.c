#include "src/capture/cost.h"

#include "src/capture/tick_rate.h"

#include <pmcsdk/pmcsdk.h>

/* Work that seems to take longer was preempted, and that time was not ours. */
#define LONGEST_SIGNAL_NS (500 * NS_PER_US)
#define LONGEST_SCOPE_NS (50 * NS_PER_US)
#define MOST_UNSHARED_NS (10 * NS_PER_US)

enum { PRICE_ROUNDS = 4, PRICE_CALLS = 64 };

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

void pmcsdk_cost_of_signal(uint64_t start_ticks, uint64_t end_ticks)
{
    FETCH_ADD(spent.signals, 1, RELAXED);
    FETCH_ADD(spent.handler_ticks, unless_preempted(end_ticks - start_ticks, LONGEST_SIGNAL_NS),
              RELAXED);
}

void pmcsdk_cost_of_scope(uint64_t *unshared_ticks, uint64_t start_ticks, uint64_t end_ticks)
{
    *unshared_ticks += unless_preempted(end_ticks - start_ticks, LONGEST_SCOPE_NS);
    if (*unshared_ticks >= ticks_in(MOST_UNSHARED_NS)) {
        FETCH_ADD(spent.scope_ticks, *unshared_ticks, RELAXED);
        *unshared_ticks = 0;
    }
}

/* The steps of the inline paths, on a tree that is no thread's. */
static uint64_t time_inline_calls(void)
{
    static struct pmcsdk_inline_tree tree;
    static struct pmcsdk_inline_node node;
    static struct pmcsdk_scope scope;
    static shared_u64 row[PMCSDK_INLINE_ROW_BUCKETS];
    const uint64_t start = pmcsdk_inline_ticks();

    node.owed_bucket = row;
    for (int call = 0; call < PRICE_CALLS; call++) {
        pmcsdk_inline_open(&tree, &node, &scope, pmcsdk_inline_ticks());
        const uint64_t ticks = excess(pmcsdk_inline_ticks(), scope.start_ticks);

        pmcsdk_inline_count(&node, &row[pmcsdk_inline_bucket(ticks) % COUNT_OF(row)]);
        pmcsdk_inline_add_times(&node, ticks, ticks);
    }
    return excess(pmcsdk_inline_ticks(), start);
}

uint64_t pmcsdk_inline_scopes_ticks(uint64_t calls)
{
    static uint64_t least = UINT64_MAX;

    for (int round = calls != 0 && least == UINT64_MAX ? PRICE_ROUNDS : 0; round > 0; round--)
        least = min_u64(least, time_inline_calls());
    return calls / PRICE_CALLS * least + calls % PRICE_CALLS * least / PRICE_CALLS;
}
