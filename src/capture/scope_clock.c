#include "src/capture/scope_clock.h"

#include "src/capture/scope_histograms.h"
#include "src/capture/tick_rate.h"
#include "src/kern_iface/clock.h"
#include "src/kern_iface/sys.h"

/* The CPU clock costs up to a microsecond, so it is read at most this often. */
#define CLOCK_INTERVAL_NS (200 * NS_PER_US)
/* No wait is shorter, and no reading of the clock is longer. */
#define SHORTEST_WAIT_NS (10 * NS_PER_US)

/* A deadline that has always passed, so the inline paths call the library. They add up raw ticks,
 * and must not while those have another length than steady ones. */
enum { NO_INLINE_PATHS = 1 };

static void join_generation(struct scope_tree *tree)
{
    const uint64_t newest = pmcsdk_scope_generation();

    for (struct scope_node *node = tree->nodes; node != NULL; node = node->next)
        pmcsdk_scope_node_restart(node);
    pmcsdk_histograms_restart_lent(tree, newest);
    for (unsigned depth = current_node(tree)->depth; depth > 0; depth--)
        tree->open_off_cpu_ticks[depth] = 0;
    if (tree->followed != NULL)
        tree->followed->count = 0;
    STORE(tree->slow.id, 0, RELAXED);
    STORE(tree->lost_calls, 0, RELAXED);
    STORE(tree->lost_buckets, 0, RELAXED);
    tree->counters->open_calls = 0;
    pmcsdk_scope_tree_join(tree, newest);
}

static void follow_slow_rules(struct scope_tree *tree)
{
    const uint32_t serial = pmcsdk_slow_serial();

    for (struct scope_node *node = tree->nodes; node != NULL && tree->slow_serial != serial;
         node = node->next)
        pmcsdk_scope_node_find_rule(node);
    tree->slow_serial = serial;
}

static bool is_due(const struct scope_tree *tree, uint64_t now)
{
    return LOAD(tree->shared.deadline_ticks, RELAXED) == NO_INLINE_PATHS
               ? now - tree->clock_ticks >= ticks_in(CLOCK_INTERVAL_NS)
               : !is_between_readings(tree, now);
}

uint64_t pmcsdk_scope_clock_read(struct scope_tree *tree, uint64_t now)
{
    if (!is_due(tree, now))
        return 0;
    const uint64_t cpu_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID), after = pmcsdk_inline_ticks();
    const uint64_t shortest = ticks_in(SHORTEST_WAIT_NS);

    if (pmcsdk_scope_tree_is_current(tree)) {
        const uint64_t window = awake_ticks_between(tree->clock_ticks, now);
        const uint64_t stretch = awake_ticks_between(tree->shared.boundary_ticks, now);
        const uint64_t off =
            min_u64(excess(window, ticks_in(cpu_ns - tree->clock_cpu_ns)), stretch);

        if (off >= shortest && stretch >= window / 8)
            charge_off_cpu(tree, off);
    } else {
        join_generation(tree);
    }
    follow_slow_rules(tree);
    tree->shared.clock_ticks = tree->clock_ticks = after;
    tree->clock_cpu_ns = cpu_ns;

    STORE(tree->shared.deadline_ticks,
          pmcsdk_clock_is_rescaled() ? NO_INLINE_PATHS : after + ticks_in(CLOCK_INTERVAL_NS),
          SEQ_CST);
    if (!pmcsdk_scope_tree_is_current(tree))
        pmcsdk_scope_tree_notify(tree); /* we may just have overwritten a reset's notice */
    return after - now >= shortest ? awake_ticks_between(now, after) : 0;
}

uint64_t pmcsdk_scope_tree_boundary(struct scope_tree *tree)
{
    charge_off_cpu(tree, pmcsdk_scope_clock_read(tree, pmcsdk_inline_ticks()));
    return tree->shared.boundary_ticks = pmcsdk_inline_ticks();
}
