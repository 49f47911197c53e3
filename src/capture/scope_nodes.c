#include "src/capture/scope_nodes.h"

/* A table stops doubling once it has room for all names, since none can then clash. */
_Static_assert(2 * MAX_SCOPE_NAMES - 1 <= UINT16_MAX, "it must fit a `child_mask`");

static void set_name(struct scope_node *node, uint32_t name)
{
    node->slow_rule_1 = (uint8_t)pmcsdk_slow_rule_for(name);
    STORE(node->shared.name, name | (node->slow_rule_1 != 0 ? HIDDEN_NAME : 0), RELAXED);
}

void pmcsdk_scope_node_find_rule(struct scope_node *node)
{
    if (pmcsdk_slow_rule_for(name_of(node)) != node->slow_rule_1)
        set_name(node, name_of(node));
}

struct scope_extras *pmcsdk_scope_extras(struct scope_tree *tree, struct scope_node *node,
                                         bool is_vital)
{
    if (node->extras == NULL) /* pairs with the harvest's load */
        STORE(node->extras, pmcsdk_scope_memory(tree, sizeof *node->extras, is_vital), RELEASE);
    return node->extras;
}

/* The sums are not zeroed. This may be in a signal handler that has interrupted an inline exit,
 * which would then write the old ones back. */
void pmcsdk_scope_node_restart(struct scope_node *node)
{
    struct pmcsdk_inline_node *shared = &node->shared;

    node->harvested = (struct timed_calls){shared->calls, shared->total_ticks, shared->self_ticks};
    STORE(node->batch_start, (uint32_t)shared->calls, RELAXED);
    STORE(shared->max_ticks, 0, RELAXED);
    STORE(node->off_cpu_ticks, 0, RELAXED);
    if (node->extras != NULL)
        node->extras->now = node->extras->harvested = (struct unusual_calls){0, 0, 0};
    if (counts_of(node) != NULL)
        pmcsdk_scope_counts_restart(counts_of(node));
}

/* ---- Children ---- */

static struct pmcsdk_inline_node **slot_for(struct pmcsdk_inline_node **children, uint32_t mask,
                                            uint32_t name)
{
    uint32_t slot = name & mask;

    while (children[slot] != &pmcsdk_no_node && name_of(node_of(children[slot])) != name)
        slot = (slot + 1) & mask;
    return &children[slot];
}

static bool double_children(struct scope_tree *tree, struct pmcsdk_inline_node *parent,
                            bool is_other)
{
    const uint32_t mask = (uint32_t)max_u64(2U * parent->child_mask + 1, 3);
    struct pmcsdk_inline_node **children =
        pmcsdk_scope_memory(tree, (mask + 1) * sizeof(void *), is_other);

    if (children == NULL)
        return false;
    for (uint32_t i = 0; i <= mask; i++)
        children[i] = &pmcsdk_no_node;
    for (uint32_t i = 0; i <= parent->child_mask; i++)
        if (parent->children[i] != &pmcsdk_no_node)
            *slot_for(children, mask, name_of(node_of(parent->children[i]))) = parent->children[i];
    parent->children = children;
    __atomic_signal_fence(__ATOMIC_RELEASE); /* pairs with pmcsdk_inline_enter() */
    parent->child_mask = (uint16_t)mask;
    return true;
}

static bool is_memory_plentiful(const struct scope_tree *tree)
{
    const struct budget *budget = tree->arena.budget;

    return LOAD(budget->used_bytes, RELAXED) < LOAD(budget->limit_bytes, RELAXED) / 4;
}

/* The inline path finds only a child that is in its first slot, so a clash is worth some memory
 * while there is plenty. */
static bool make_room(struct scope_tree *tree, struct scope_node *parent, uint32_t name)
{
    struct pmcsdk_inline_node *shared = &parent->shared;
    const uint32_t count =
        shared->child_count + (name == OTHER_NAME ? 1U : 2U); /* with "[other]" */

    while (count > shared->child_mask ||
           (shared->children[name & shared->child_mask] != &pmcsdk_no_node &&
            shared->child_mask < 8 * count && is_memory_plentiful(tree)))
        if (!double_children(tree, shared, name == OTHER_NAME))
            break;
    return count <= shared->child_mask;
}

static struct scope_node *add_child(struct scope_tree *tree, struct scope_node *parent,
                                    uint32_t name)
{
    if (name != OTHER_NAME && parent->depth >= MAX_SCOPE_DEPTH)
        return NULL;
    const uint32_t path = pmcsdk_scope_path_id(parent->path, name);
    struct scope_node *node = path != NO_PATH && make_room(tree, parent, name)
                                  ? pmcsdk_scope_memory(tree, sizeof *node, name == OTHER_NAME)
                                  : NULL;
    if (node == NULL)
        return NULL;

    set_name(node, name);
    node->shared.children = pmcsdk_no_children;
    node->shared.histogram = &pmcsdk_no_histogram;
    node->shared.parent = &parent->shared;
    node->path = (uint16_t)path;
    node->depth = parent->depth + 1;
    node->next = tree->nodes;
    STORE(tree->nodes, node, RELEASE); /* pairs with the harvest's walk of the list */
    /* Other threads also reach it as the current node, and a scope's entry has no barrier. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    *slot_for(parent->shared.children, parent->shared.child_mask, name) = &node->shared;
    parent->shared.child_count++;
    return node;
}

static struct scope_node *child_of(struct scope_tree *tree, struct scope_node *parent,
                                   uint32_t name)
{
    struct pmcsdk_inline_node *found =
        *slot_for(parent->shared.children, parent->shared.child_mask, name);
    struct own_work work;

    if (found != &pmcsdk_no_node)
        return node_of(found);
    pmcsdk_own_work_begin(tree->counters, &work);
    struct scope_node *added = add_child(tree, parent, name);
    pmcsdk_own_work_end(tree->counters, &work);
    return added;
}

struct scope_node *pmcsdk_scope_child(struct scope_tree *tree, struct scope_node *parent,
                                      uint32_t name)
{
    struct scope_node *node = child_of(tree, parent, name);
    return node != NULL ? node : child_of(tree, parent, OTHER_NAME);
}
