/* Following the calls of the scopes that PMCSDK_SLOW names, and handing on those that were slow.
 *
 * Other scopes do nothing for this. A named call notes its descendants' totals as it begins, and if
 * it turns out slow, what they have grown by is its own. Its samples carry its id. Everything here
 * is for the tree's own thread, in a slow path. */
#pragma once

#include "src/capture/scope_tree.h"
#include "src/kern_iface/clock_model.h"

void pmcsdk_slow_begin(struct scope_tree *tree, const struct scope_node *node, uint64_t now);

/* Counts and hands on a call that has ended, if it was slow. */
void pmcsdk_slow_judge(struct scope_tree *tree, struct scope_node *node, struct tick_span span,
                       bool is_open);

/* The node is no longer open. */
void pmcsdk_slow_end(struct scope_tree *tree, const struct scope_node *node);

void pmcsdk_slow_note_ended_label(struct scope_tree *tree, uint32_t index);

/* Before the open nodes are exchanged for a task's, and after. */
void pmcsdk_slow_swap(struct scope_tree *tree, struct outermost_call *outermost,
                      struct followed_calls *calls);
void pmcsdk_slow_follow_again(struct scope_tree *tree);
