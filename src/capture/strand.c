#include "src/capture/strand.h"

#include "src/capture/scope_clock.h"
#include "src/capture/scope_nodes.h"
#include "src/capture/slow_calls.h"
#include "src/kern_iface/clock.h"

#include <string.h>

void pmcsdk_strand_empty(struct strand *strand)
{
    memset(strand, 0, offsetof(struct strand, labels));
    strand->labels.count = strand->followed.count = 0;
}

void pmcsdk_strand_inherit(struct strand *strand, const struct scope_tree *tree)
{
    const struct thread_labels *labels = tree->labels;

    strand->depth = current_node(tree)->depth;
    for (const struct scope_node *node = current_node(tree); node != &tree->root;
         node = parent_of(node))
        strand->levels[node->depth - 1] = (struct strand_level){.name = name_of(node)};
    if (labels == NULL)
        return;
    strand->labels.count = labels->count;
    memcpy(strand->labels.ends, labels->ends, sizeof labels->ends);
    memset(strand->labels.places, 0, labels->count * sizeof *labels->places);
    memcpy(strand->labels.text, labels->text, labels_end(labels, labels->count));
}

/* A call that changes threads is not measured by the counters, which are a thread's. */
static struct strand_level take_level(struct scope_tree *tree, struct scope_node *node)
{
    const struct strand_level level = {node->shared.place, tree->open_off_cpu_ticks[node->depth],
                                       name_of(node)};

    tree->open_off_cpu_ticks[node->depth] = 0;
    if (counts_of(node) != NULL)
        pmcsdk_scope_counts_abandon(tree->counters, counts_of(node));
    return level;
}

/* False, and the call is lost, if there is no room for its node. */
static bool put_level(struct scope_tree *tree, const struct strand_level *level, uint64_t waited)
{
    struct scope_node *parent = current_node(tree);
    struct scope_node *node =
        name_of(parent) != OTHER_NAME ? pmcsdk_scope_child(tree, parent, level->name) : NULL;

    if (node == NULL)
        return false;
    store_place(&node->shared.place, &level->place);
    tree->open_off_cpu_ticks[node->depth] = level->off_cpu_ticks + waited;
    STORE(tree->shared.current, &node->shared, RELEASE);
    return true;
}

/* Both may run through the same nodes, but only at the same depths, so it goes depth by depth. */
static void swap_levels(struct strand *strand, struct scope_tree *tree, uint64_t waited)
{
    struct scope_node *own[COUNT_OF(strand->levels)];
    const uint32_t own_depth = current_node(tree)->depth;
    bool has_room = true;

    for (uint32_t i = own_depth; i > 0; i--)
        own[i - 1] = i == own_depth ? current_node(tree) : parent_of(own[i]);
    STORE(tree->shared.current, &tree->root.shared, RELAXED);
    for (uint32_t i = 0; i < max_u64(own_depth, strand->depth); i++) {
        const struct strand_level none = {.name = 0};
        const struct strand_level leaving = i < own_depth ? take_level(tree, own[i]) : none;

        if (i < strand->depth) {
            has_room = has_room && put_level(tree, &strand->levels[i], waited);
            if (!has_room && strand->levels[i].place.scope != NULL)
                count_lost_call(tree);
        }
        strand->levels[i] = leaving;
    }
    strand->depth = own_depth;
}

/* A coroutine's scope or label outlives the frame that entered it, and must not seem left by
 * longjmp. It is on the heap or, where the compiler elided that, in the frame of a caller. */
static void part_from_frame(struct stack_bounds *bounds, struct pmcsdk_inline_place *place)
{
    const uintptr_t block = (uintptr_t)place->scope, frame = (uintptr_t)place->frame;

    if (frame != 0 && (block >= frame || !stack_contains(bounds, block)))
        place->frame = NULL;
}

bool pmcsdk_strand_swap(struct strand *strand, struct scope_tree *tree)
{
    if (!begin_slow_path(tree))
        return false;
    const uint64_t now = pmcsdk_scope_tree_boundary(tree), inner_ticks = tree->shared.inner_ticks;

    if (strand->generation != tree->generation) {
        strand->slow = (struct outermost_call){0, NO_PATH, 0};
        strand->followed.count = 0;
    }
    pmcsdk_slow_swap(tree, &strand->slow, &strand->followed);
    swap_levels(strand, tree, awake_ticks_between(strand->suspended_ticks, now));
    pmcsdk_slow_follow_again(tree);
    if (tree->labels != NULL ||
        (strand->labels.count != 0 && pmcsdk_scope_tree_labels(tree) != NULL))
        pmcsdk_labels_swap(tree->labels, &strand->labels);
    else
        strand->labels.count = 0;

    for (uint32_t i = 0; i < strand->depth; i++)
        part_from_frame(tree->bounds, &strand->levels[i].place);
    for (uint32_t i = 0; i < strand->labels.count; i++)
        part_from_frame(tree->bounds, &strand->labels.places[i]);

    tree->shared.inner_ticks = strand->inner_ticks;
    strand->inner_ticks = inner_ticks;
    strand->generation = tree->generation;
    strand->suspended_ticks = now;
    tree->shared.clock_ticks = now; /* so a call from before is not left inline, without its wait */
    end_slow_path(tree);
    return true;
}
