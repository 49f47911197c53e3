#include "src/capture/scope_calls.h"

#include "src/capture/cost.h"
#include "src/capture/scope_histograms.h"
#include "src/capture/scope_nodes.h"
#include "src/capture/slow_calls.h"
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

/* Its rule may have gone since it began. */
static bool may_be_followed(const struct scope_tree *tree, const struct scope_node *node)
{
    return node->slow_rule_1 != 0 || tree->slow.id != 0;
}

/* ---- Time off the CPU ---- */

static void charge_off_cpu(struct scope_tree *tree, uint64_t ticks)
{
    for (unsigned depth = ticks != 0 ? current_node(tree)->depth : 0; depth > 0; depth--)
        tree->open_off_cpu_ticks[depth] += ticks;
}

/* Charges the time that the thread has not run, since the last reading, to the stretch between the
 * last boundary and `now`. Returns how long it was then kept off the CPU by the reading itself,
 * which is a likely place to be preempted; that belongs after the boundary. */
static uint64_t read_clock(struct scope_tree *tree, uint64_t now)
{
    const uint64_t cpu_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID), after = pmcsdk_inline_ticks();
    const uint64_t shortest = ticks_in(SHORTEST_WAIT_NS);

    if (pmcsdk_scope_tree_is_current(tree)) {
        const uint64_t window = pmcsdk_clock_span(tree->clock_ticks, now).awake_ticks;
        const uint64_t stretch = pmcsdk_clock_span(tree->shared.boundary_ticks, now).awake_ticks;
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
    return after - now >= shortest ? pmcsdk_clock_span(now, after).awake_ticks : 0;
}

static inline uint64_t read_clock_if_due(struct scope_tree *tree, uint64_t now)
{
    const uint64_t deadline = LOAD(tree->shared.deadline_ticks, RELAXED);

    if (LIKELY(now < deadline && now >= tree->clock_ticks))
        return 0;
    if (deadline == NO_INLINE_PATHS && now - tree->clock_ticks < ticks_in(CLOCK_INTERVAL_NS))
        return 0;
    return read_clock(tree, now);
}

uint64_t pmcsdk_scope_tree_boundary(struct scope_tree *tree)
{
    charge_off_cpu(tree, read_clock_if_due(tree, pmcsdk_inline_ticks()));
    return tree->shared.boundary_ticks = pmcsdk_inline_ticks();
}

/* ---- Scopes that were never left ---- */

static void count_abandoned(struct scope_tree *tree, struct scope_node *node)
{
    if (pmcsdk_scope_extras(tree, node, true) != NULL)
        PMCSDK_ADD_(node->extras->now.abandoned, 1);
    else
        count_lost_call(tree);
    note_change(tree);
}

static __attribute__((noinline)) void abandon_some(struct scope_tree *tree,
                                                   struct scope_node *ancestor)
{
    for (struct scope_node *node; (node = current_node(tree)) != ancestor;) {
        if (node->shared.place.scope != NULL) /* not if inherited */
            count_abandoned(tree, node);
        if (may_be_followed(tree, node))
            pmcsdk_slow_end(tree, node);
        tree->open_off_cpu_ticks[node->depth] = 0;
        if (counts_of(node) != NULL)
            pmcsdk_scope_counts_abandon(tree->counters, counts_of(node));
        STORE(tree->shared.current, node->shared.parent, RELAXED);
    }
}

static inline void abandon_down_to(struct scope_tree *tree, struct scope_node *ancestor)
{
    if (UNLIKELY(current_node(tree) != ancestor))
        abandon_some(tree, ancestor);
}

/* If a slow path is in progress, the thread is exiting from a handler and never goes back to it. */
void pmcsdk_scope_tree_abandon(struct scope_tree *tree)
{
    const bool has_begun = begin_slow_path(tree);

    abandon_down_to(tree, &tree->root);
    if (has_begun)
        end_slow_path(tree);
}

/* ---- Entering and leaving ---- */

/* Where a call of `name` is counted: the current node itself, if it is recursive or is already past
 * a limit. */
static struct scope_node *node_for(struct scope_tree *tree, uint32_t name)
{
    struct scope_node *parent = current_node(tree);

    return name_of(parent) == name || name_of(parent) == OTHER_NAME
               ? parent
               : pmcsdk_scope_child(tree, parent, name);
}

/* Makes them if need be; NULL if there is no room. */
static struct scope_counts *counts_for(struct scope_tree *tree, struct scope_node *node)
{
    const bool is_other = name_of(node) == OTHER_NAME;
    struct scope_extras *extras = pmcsdk_scope_extras(tree, node, is_other);

    if (extras != NULL && extras->counts == NULL) /* pairs with the harvest's load */
        STORE(extras->counts, pmcsdk_scope_memory(tree, sizeof *extras->counts, is_other), RELEASE);
    return counts_of(node);
}

/* Reading the clock to learn our own cost would be a large part of it. So of the calls that need
 * little of us, one in so many stands for the rest. */
enum { ROUTINE_CALLS_PER_TIMING = 15 };

static unsigned take_timing_turn(struct scope_tree *tree)
{
    if (++tree->untimed_visits < ROUTINE_CALLS_PER_TIMING)
        return 0;
    tree->untimed_visits = 0;
    return ROUTINE_CALLS_PER_TIMING;
}

/* The counters are read outside the clock's two readings, so they add nothing to the latency. */
static void open_call(struct scope_tree *tree, struct scope_node *node, struct pmcsdk_scope *scope,
                      uint64_t now, bool is_routine)
{
    const uint32_t every = pmcsdk_scope_counters_every();

    if (node->slow_rule_1 != 0)
        pmcsdk_slow_begin(tree, node, now);
    struct scope_counts *counts = every != 0 ? counts_for(tree, node) : NULL;
    const bool is_counted =
        counts != NULL &&
        pmcsdk_scope_counts_begin(tree->counters, counts, every, tree->shared.boundary_ticks);
    const unsigned weight =
        is_routine && node->slow_rule_1 != 0 && every == 0 && node->shared.child_count == 0
            ? take_timing_turn(tree)
            : 1;

    pmcsdk_inline_open(&tree->shared, &node->shared, scope,
                       weight != 0 ? pmcsdk_inline_ticks() : now);
    if (weight != 0)
        pmcsdk_cost_of_scope(&tree->unshared_cost_ticks, scope->start_ticks - now, weight);
    if (is_counted)
        counts->start_ticks = scope->start_ticks;
    if (is_counted || node->slow_rule_1 != 0)
        scope->state = SCOPE_WATCHED;
}

void pmcsdk_scope_tree_enter(struct scope_tree *tree, struct pmcsdk_scope *scope, uint32_t name,
                             struct pmcsdk_inline_place place)
{
    scope->state = 0;
    if (!begin_slow_path(tree)) {
        count_lost_call(tree);
        return;
    }
    /* A recursive call is not timed, so it reads the clock only to join a new generation. */
    const bool is_timed =
        name_of(current_node(tree)) != name || !pmcsdk_scope_tree_is_current(tree);
    const uint64_t now = is_timed ? pmcsdk_inline_ticks() : 0;

    if (is_timed)
        charge_off_cpu(tree, read_clock_if_due(tree, now));
    struct scope_node *parent = current_node(tree);
    /* An inner frame may happen to be intact, but is gone if an outer one is. */
    for (struct scope_node *open = parent; open != &tree->root; open = parent_of(open))
        if (pmcsdk_place_is_gone(tree->bounds, &open->shared.place, &place))
            parent = parent_of(open);
    if (parent != current_node(tree) && tree->labels != NULL)
        pmcsdk_labels_prune(tree->labels, tree->bounds, &place);
    abandon_down_to(tree, parent);

    const struct scope_node *newest = tree->nodes;
    struct scope_node *node = node_for(tree, name);
    if (node == NULL) {
        count_lost_call(tree);
    } else if (node == parent) {
        scope->state = SCOPE_NESTED;
        scope->inner_ticks = node->path;
        scope->start_ticks = tree->generation;
    } else {
        store_place(&node->shared.place, &place);
        open_call(tree, node, scope, now, now >= tree->clock_ticks && tree->nodes == newest);
    }
    end_slow_path(tree);
}

/* These only compare pointers: a scope that was entered on another thread names a node that may be
 * gone. A task's is found by its own address, or if it is nested, by its path. */
static struct scope_node *open_node_of(const struct scope_tree *tree,
                                       const struct pmcsdk_scope *scope, bool is_nested)
{
    struct scope_node *named = NULL;

    for (struct scope_node *node = current_node(tree); node != &tree->root;
         node = parent_of(node)) {
        if (is_nested ? node->path == scope->inner_ticks : node->shared.place.scope == scope)
            return node;
        if (!is_nested && &node->shared == scope->in.node)
            named = node;
    }
    return named;
}

static bool is_in_tree(const struct scope_tree *tree, const struct scope_node *wanted)
{
    const struct scope_node *node = tree->nodes;

    while (node != NULL && node != wanted)
        node = node->next;
    return node != NULL;
}

static void count_timed(struct scope_tree *tree, struct scope_node *node, uint64_t ticks,
                        uint64_t self_ticks, uint64_t off_cpu_ticks)
{
    if (off_cpu_ticks != 0) /* before the total, as take_off_cpu() in the harvest needs */
        FETCH_ADD(node->off_cpu_ticks, off_cpu_ticks, SEQ_CST);
    pmcsdk_histogram_count_call(tree, node, ticks, self_ticks);
}

/* Returns whether there was nothing special to do. */
static bool close_call(struct scope_tree *tree, struct scope_node *node,
                       const struct pmcsdk_scope *scope, bool open)
{
    const uint64_t start = scope->start_ticks, now = scope->end_ticks;
    const uint64_t preempted = read_clock_if_due(tree, now);
    /* Only a call that may be slow needs its place on the timeline. */
    const bool is_plain = is_plain_span(tree, start, now) &&
                          (node->slow_rule_1 == 0 ||
                           !pmcsdk_slow_is_over(node->slow_rule_1, name_of(node), now - start));
    const struct tick_span span = LIKELY(is_plain) ? (struct tick_span){.awake_ticks = now - start}
                                                   : pmcsdk_clock_span(start, now);
    const uint64_t ticks = span.awake_ticks;
    const uint64_t inner = min_u64(tree->shared.inner_ticks - scope->inner_ticks, ticks);

    if (is_plain || span.start_ticks >= tree->generation_start_ticks) {
        if (node->slow_rule_1 != 0 && !is_plain)
            pmcsdk_slow_judge(tree, node, span, open);
        count_timed(tree, node, ticks, ticks - inner,
                    open ? min_u64(tree->open_off_cpu_ticks[node->depth], ticks) : 0);
    }
    if (open) {
        abandon_down_to(tree, node);
        if (may_be_followed(tree, node))
            pmcsdk_slow_end(tree, node);
        tree->open_off_cpu_ticks[node->depth] = 0;
        STORE(tree->shared.current, node->shared.parent, RELAXED);
        tree->shared.inner_ticks = scope->inner_ticks + ticks;
    } else if (node->extras != NULL && node->extras->now.abandoned != 0) {
        /* Its parent ended first, as when fibers take turns; so it was not abandoned after all. */
        PMCSDK_ADD_(node->extras->now.abandoned, UINT64_MAX);
        note_change(tree);
    }
    charge_off_cpu(tree, preempted);
    tree->shared.boundary_ticks = preempted != 0 ? tree->clock_ticks : now;
    return is_plain;
}

static void close_nested_call(struct scope_tree *tree, struct scope_node *node,
                              const struct pmcsdk_scope *scope)
{
    struct scope_counts *counts = counts_of(node);

    abandon_down_to(tree, node);
    if (scope->start_ticks != tree->generation)
        return;
    if (pmcsdk_scope_extras(tree, node, true) != NULL)
        PMCSDK_ADD_(node->extras->now.untimed, 1);
    else
        count_lost_call(tree);
    if (counts != NULL && counts->start_ticks != 0)
        PMCSDK_ADD_(counts->calls, 1);
    note_change(tree);
}

/* Like the inline exit, it keeps the node open meanwhile, so that no scope in a signal handler
 * counts in the same one. */
static void finish_inline_exit(struct scope_tree *tree, struct pmcsdk_scope *scope)
{
    struct scope_node *node = node_of(scope->in.node);
    const uint64_t ticks = scope->end_ticks - scope->start_ticks;

    pmcsdk_histogram_count_call(tree, node, ticks,
                                pmcsdk_inline_self_ticks(&tree->shared, scope, ticks));
    pmcsdk_inline_close(&tree->shared, &node->shared, scope, scope->end_ticks);
}

static __attribute__((noinline)) void leave_slowly(struct scope_tree *tree,
                                                   struct pmcsdk_scope *scope)
{
    const uint64_t state = scope->state;

    scope->state = 0;
    if (state == PMCSDK_INLINE_LAYOUT || state == SCOPE_WATCHED)
        scope->end_ticks = pmcsdk_inline_ticks();
    if (state != PMCSDK_INLINE_LAYOUT && state != PMCSDK_INLINE_ENDED && state != SCOPE_NESTED &&
        state != SCOPE_WATCHED)
        return;
    if (!begin_slow_path(tree)) {
        /* A handler's scope that came in by the inline path is lost. Left open, it would become
         * the parent of the one that it interrupted. */
        if (state != SCOPE_NESTED && &current_node(tree)->shared == scope->in.node)
            STORE(tree->shared.current, scope->in.node->parent, RELAXED);
        count_lost_call(tree);
        return;
    }
    struct scope_node *node = open_node_of(tree, scope, state == SCOPE_NESTED);
    const bool open = node != NULL;

    if (state == SCOPE_NESTED && open) {
        close_nested_call(tree, node, scope);
    } else if (state != SCOPE_NESTED && (open || is_in_tree(tree, node_of(scope->in.node)))) {
        node = open ? node : node_of(scope->in.node);
        if (state == SCOPE_WATCHED && counts_of(node) != NULL)
            pmcsdk_scope_counts_end(tree->counters, counts_of(node), scope->start_ticks);
        const bool is_routine = close_call(tree, node, scope, open) && counts_of(node) == NULL;
        const unsigned weight = is_routine ? take_timing_turn(tree) : 1;

        if (weight != 0)
            pmcsdk_cost_of_scope(&tree->unshared_cost_ticks,
                                 pmcsdk_inline_ticks() - scope->end_ticks, weight);
    }
    end_slow_path(tree);
}

void pmcsdk_scope_tree_leave(struct scope_tree *tree, struct pmcsdk_scope *scope)
{
    if (scope->state == PMCSDK_INLINE_NEEDS_BUCKET && scope->in.node == &current_node(tree)->shared)
        finish_inline_exit(tree, scope);
    else
        leave_slowly(tree, scope);
}
