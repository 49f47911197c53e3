#include "src/capture/scope_calls.h"

#include "src/capture/cost.h"
#include "src/capture/scope_clock.h"
#include "src/capture/scope_histograms.h"
#include "src/capture/scope_nodes.h"
#include "src/capture/slow_calls.h"
#include "src/kern_iface/clock.h"

/* Its rule may have gone since it began. */
static bool may_be_followed(const struct scope_tree *tree, const struct scope_node *node)
{
    return node->slow_rule_1 != 0 || tree->slow.id != 0;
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

/* The counters are read outside the clock's two readings, so they add nothing to the latency. */
static void open_call(struct scope_tree *tree, struct scope_node *node, struct pmcsdk_scope *scope,
                      uint64_t now)
{
    const uint32_t every = pmcsdk_scope_counters_every();

    if (node->slow_rule_1 != 0)
        pmcsdk_slow_begin(tree, node, now);
    struct scope_counts *counts = every != 0 ? counts_for(tree, node) : NULL;
    const bool is_counted =
        counts != NULL &&
        pmcsdk_scope_counts_begin(tree->counters, counts, every, tree->shared.boundary_ticks);

    pmcsdk_inline_open(&tree->shared, &node->shared, scope, pmcsdk_inline_ticks());
    pmcsdk_cost_of_scope(&tree->unshared_cost_ticks, scope->start_ticks - now, 1);
    if (is_counted)
        counts->start_ticks = scope->start_ticks;
    if (is_counted || node->slow_rule_1 != 0)
        scope->state = SCOPE_NEEDS_LIBRARY;
}

static __attribute__((noinline)) void enter_slowly(struct scope_tree *tree,
                                                   struct pmcsdk_scope *scope, uint32_t name,
                                                   const struct pmcsdk_inline_place *place)
{
    /* A recursive call is not timed, so it reads the clock only to join a new generation. */
    const bool is_timed =
        name_of(current_node(tree)) != name || !pmcsdk_scope_tree_is_current(tree);
    const uint64_t now = is_timed ? pmcsdk_inline_ticks() : 0;

    if (is_timed)
        charge_off_cpu(tree, pmcsdk_scope_clock_read(tree, now));
    struct scope_node *parent = current_node(tree);
    /* An inner frame may happen to be intact, but is gone if an outer one is. */
    for (struct scope_node *open = parent; open != &tree->root; open = parent_of(open))
        if (pmcsdk_place_is_gone(tree->bounds, &open->shared.place, place))
            parent = parent_of(open);
    if (parent != current_node(tree) && tree->labels != NULL)
        pmcsdk_labels_prune(tree->labels, tree->bounds, place);
    abandon_down_to(tree, parent);

    struct scope_node *node = node_for(tree, name);
    if (node == NULL) {
        count_lost_call(tree);
    } else if (node == parent) {
        scope->state = SCOPE_NESTED;
        scope->inner_ticks = node->path;
        scope->start_ticks = tree->generation;
    } else {
        store_place(&node->shared.place, place);
        open_call(tree, node, scope, now);
    }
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

static void close_call(struct scope_tree *tree, struct scope_node *node,
                       const struct pmcsdk_scope *scope, bool open)
{
    const uint64_t start = scope->start_ticks, now = scope->end_ticks;
    const uint64_t preempted = pmcsdk_scope_clock_read(tree, now);
    /* Only a call that may be slow needs its place on the timeline. */
    const bool is_plain = start >= tree->joined_ticks && pmcsdk_clock_is_plain(start, now) &&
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

static __attribute__((noinline)) void leave_slowly(struct scope_tree *tree,
                                                   struct pmcsdk_scope *scope)
{
    const uint64_t state = scope->state;

    scope->state = 0;
    if (state != PMCSDK_INLINE_LAYOUT && state != PMCSDK_INLINE_ENDED && state != SCOPE_NESTED &&
        state != SCOPE_NEEDS_LIBRARY)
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
        if (state == SCOPE_NEEDS_LIBRARY && counts_of(node) != NULL)
            pmcsdk_scope_counts_end(tree->counters, counts_of(node), scope->start_ticks);
        close_call(tree, node, scope, open);
        pmcsdk_cost_of_scope(&tree->unshared_cost_ticks, pmcsdk_inline_ticks() - scope->end_ticks,
                             1);
    }
    end_slow_path(tree);
}

/* ---- Routine calls, which need little more than the inline paths do ---- */

/* Reading the clock to learn our own cost would be a large part of it. So one visit in so many
 * stands for the rest; the number is odd, so that entries and exits take turns. */
enum { VISITS_PER_TIMING = 15 };

static void count_routine_cost(struct scope_tree *tree, uint64_t since_ticks)
{
    if (LIKELY(++tree->untimed_visits < VISITS_PER_TIMING))
        return;
    tree->untimed_visits = 0;
    pmcsdk_cost_of_scope(&tree->unshared_cost_ticks, pmcsdk_inline_ticks() - since_ticks,
                         VISITS_PER_TIMING);
}

/* For a call that the inline entry would have taken, had PMCSDK_SLOW not named it. */
static bool try_named_entry(struct scope_tree *tree, struct pmcsdk_scope *scope, uint32_t name,
                            const struct pmcsdk_inline_place *place)
{
    const struct pmcsdk_inline_node *parent = &current_node(tree)->shared;
    struct pmcsdk_inline_node *node = parent->children[name & parent->child_mask];

    if (node->name != (name | HIDDEN_NAME) ||
        LOAD(pmcsdk_inline_gate, RELAXED) != PMCSDK_INLINE_LAYOUT)
        return false;
    const uint64_t now = pmcsdk_inline_ticks();

    if (!is_between_readings(tree, now))
        return false;
    store_place(&node->place, place);
    pmcsdk_slow_begin(tree, node_of(node), now);
    pmcsdk_inline_open(&tree->shared, node, scope, now);
    scope->state = SCOPE_NEEDS_LIBRARY;
    count_routine_cost(tree, now);
    return true;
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

/* For the innermost call, if it is named, has no counters, and was not slow. */
static bool try_named_exit(struct scope_tree *tree, struct pmcsdk_scope *scope)
{
    const struct scope_node *node = node_of(scope->in.node);
    const uint64_t start = scope->start_ticks, now = scope->end_ticks;

    if (node->slow_rule_1 == 0 || counts_of(node) != NULL || start < tree->shared.clock_ticks ||
        now < start || !is_between_readings(tree, now) ||
        pmcsdk_slow_is_over(node->slow_rule_1, name_of(node), now - start) ||
        !begin_slow_path(tree))
        return false;
    pmcsdk_slow_end(tree, node);
    finish_inline_exit(tree, scope);
    count_routine_cost(tree, now);
    end_slow_path(tree);
    return true;
}

/* ---- The calls ---- */

void pmcsdk_scope_tree_enter(struct scope_tree *tree, struct pmcsdk_scope *scope, uint32_t name,
                             const struct pmcsdk_inline_place *place)
{
    scope->state = 0;
    if (!begin_slow_path(tree)) {
        count_lost_call(tree);
        return;
    }
    if (!try_named_entry(tree, scope, name, place))
        enter_slowly(tree, scope, name, place);
    end_slow_path(tree);
}

void pmcsdk_scope_tree_leave(struct scope_tree *tree, struct pmcsdk_scope *scope)
{
    const uint64_t state = scope->state;
    const struct pmcsdk_inline_node *current = &current_node(tree)->shared;

    if (state == PMCSDK_INLINE_LAYOUT || state == SCOPE_NEEDS_LIBRARY)
        scope->end_ticks = pmcsdk_inline_ticks();
    if (state == PMCSDK_INLINE_NEEDS_BUCKET && scope->in.node == current)
        finish_inline_exit(tree, scope);
    else if (state != SCOPE_NEEDS_LIBRARY || scope->in.node != current ||
             !try_named_exit(tree, scope))
        leave_slowly(tree, scope);
}
