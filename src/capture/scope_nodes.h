/* The nodes of a tree of scopes, and what the slow paths that write them share. All of it is for
 * the tree's own thread. */
#pragma once

#include "src/capture/scope_tree.h"

/* In the `name` of a node that PMCSDK_SLOW names, so that the inline entry does not find it. */
#define HIDDEN_NAME (UINT32_C(1) << 31)

static inline struct scope_node *node_of(struct pmcsdk_inline_node *shared)
{
    return (struct scope_node *)shared;
}

static inline struct scope_node *parent_of(const struct scope_node *node)
{
    return node_of(node->shared.parent);
}

static inline struct scope_node *current_node(const struct scope_tree *tree)
{
    return node_of(LOAD(tree->shared.current, RELAXED));
}

static inline uint32_t name_of(const struct scope_node *node)
{
    return node->shared.name & ~HIDDEN_NAME;
}

/* The next child from *slot, which starts at 0; or NULL. */
static inline struct scope_node *next_child(const struct scope_node *parent, uint32_t *slot)
{
    while (*slot <= parent->shared.child_mask) {
        struct pmcsdk_inline_node *child = parent->shared.children[(*slot)++];

        if (child != &pmcsdk_no_node)
            return node_of(child);
    }
    return NULL;
}

/* NULL unless the scope counters have been read for this node. */
static inline struct scope_counts *counts_of(const struct scope_node *node)
{
    return node->extras != NULL ? node->extras->counts : NULL;
}

/* Follows each change to the tree's counts. */
static inline void note_change(struct scope_tree *tree)
{
    STORE(tree->shared.has_changes, 1, RELEASE); /* pairs with the harvest */
}

static inline void count_lost_call(struct scope_tree *tree)
{
    FETCH_ADD(tree->lost_calls, 1, RELAXED);
    note_change(tree);
}

/* Keeps out a scope in a signal handler that has interrupted us. One that is not deeper on the
 * stack is no such thing: the handler has jumped out, and left `busy_frame` set. */
static inline bool begin_slow_path(struct scope_tree *tree)
{
    const uintptr_t frame = (uintptr_t)__builtin_frame_address(0), busy = tree->busy_frame;

    if (busy != 0 && (frame + 512 < busy || !stack_contains(tree->bounds, frame)))
        return false;
    tree->busy_frame = frame;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

static inline void end_slow_path(struct scope_tree *tree)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    tree->busy_frame = 0;
}

/* The child of that name, or else "[other]"; NULL if there is no room even for that. */
struct scope_node *pmcsdk_scope_child(struct scope_tree *tree, struct scope_node *parent,
                                      uint32_t name);

/* Makes them if need be; NULL if there is no room. */
struct scope_extras *pmcsdk_scope_extras(struct scope_tree *tree, struct scope_node *node,
                                         bool is_vital);

/* Drops all that the node has counted and that is not harvested. The tree
 * must be of an old generation, so that no harvest is reading it. */
void pmcsdk_scope_node_restart(struct scope_node *node);

void pmcsdk_scope_node_find_rule(struct scope_node *node);
