/* Entering and leaving scopes: the slow paths behind <pmcsdk/scope_inline.h>. All of it is for the
 * tree's own thread, and may be in a signal handler. */
#pragma once

#include "src/capture/scope_tree.h"

/* `place->frame` is NULL for a region that is not a block. */
void pmcsdk_scope_tree_enter(struct scope_tree *tree, struct pmcsdk_scope *scope, uint32_t name,
                             const struct pmcsdk_inline_place *place);
void pmcsdk_scope_tree_leave(struct scope_tree *tree, struct pmcsdk_scope *scope);

/* The thread or its task is ending, and leaves its open scopes behind. */
void pmcsdk_scope_tree_abandon(struct scope_tree *tree);
