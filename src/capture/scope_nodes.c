/* The memory of a tree of scopes, and its nodes. */
#include "src/capture/scope_parts.h"

#include <errno.h>

/* New detail may fill six eighths of the memory cap. "[other]" may fill one more, and has the last
 * of the tree's own memory to itself. */
static void *allocate(struct scope_tree *tree, size_t bytes, bool is_other)
{
    const int host_errno = errno;

    tree->arena.eighths = is_other ? 7 : 6;
    tree->arena.keep_bytes = is_other ? 0 : 6 * KIB;
    void *memory = pmcsdk_arena_alloc(&tree->arena, bytes);
    errno = host_errno;
    return memory;
}

void *pmcsdk_scope_memory(struct scope_tree *tree, size_t bytes, bool is_other)
{
    struct own_work work;

    pmcsdk_own_work_begin(tree->counters, &work);
    volatile char *memory = allocate(tree, bytes, is_other);
    if (memory != NULL)
        memory[0] = memory[bytes / 2] = memory[bytes - 1] = 0;
    pmcsdk_own_work_end(tree->counters, &work);
    return (void *)memory;
}

struct thread_labels *pmcsdk_scope_tree_labels(struct scope_tree *tree)
{
    if (tree->labels == NULL) /* pairs with a sample's load */
        STORE(tree->labels, pmcsdk_scope_memory(tree, sizeof *tree->labels, true), RELEASE);
    return tree->labels;
}

static void set_name(struct scope_node *node, uint32_t name)
{
    node->slow_rule_1 = pmcsdk_slow_rule_for(name);
    node->shared.name = name | (node->slow_rule_1 != 0 ? HIDDEN_NAME : 0);
}

void pmcsdk_scope_node_clear(struct scope_node *node)
{
    shared_u64 *const counts[] = {&node->shared.total_ticks, &node->shared.self_ticks,
                                  &node->off_cpu_ticks,      &node->open_off_cpu_ticks,
                                  &node->shared.max_ticks,   &node->untimed_calls,
                                  &node->abandoned_calls,    &node->slow_calls};

    for (size_t i = 0; i < COUNT_OF(counts); i++)
        STORE(*counts[i], 0, RELAXED);
    STORE(node->shared.owed_bucket, &node->no_bucket, RELAXED);
    if (node->counts != NULL)
        pmcsdk_scope_counts_clear(node->counts);
    for (size_t row = 0; row < PMCSDK_INLINE_ROWS; row++)
        for (size_t i = 0; node->shared.rows[row] != NULL && i < PMCSDK_INLINE_ROW_BUCKETS; i++)
            STORE(node->shared.rows[row][i], 0, RELAXED);
    set_name(node, name_of(node));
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
    const uint32_t mask = (uint32_t)max_u64(2 * parent->child_mask + 1, 3);
    struct pmcsdk_inline_node **children = allocate(tree, (mask + 1) * sizeof(void *), is_other);

    if (children == NULL)
        return false;
    for (uint32_t i = 0; i <= mask; i++)
        children[i] = &pmcsdk_no_node;
    for (uint32_t i = 0; i <= parent->child_mask; i++)
        if (parent->children[i] != &pmcsdk_no_node)
            *slot_for(children, mask, name_of(node_of(parent->children[i]))) = parent->children[i];
    parent->children = children;
    __atomic_signal_fence(__ATOMIC_RELEASE); /* pairs with pmcsdk_inline_enter() */
    parent->child_mask = mask;
    return true;
}

/* The inline path finds only a child that is in its first slot, so a clash is worth some memory. */
static bool make_room(struct scope_tree *tree, struct scope_node *parent, uint32_t name)
{
    struct pmcsdk_inline_node *shared = &parent->shared;
    const uint32_t count = parent->child_count + (name == OTHER_NAME ? 1 : 2); /* with "[other]" */

    while (count > shared->child_mask ||
           (shared->children[name & shared->child_mask] != &pmcsdk_no_node &&
            shared->child_mask < 8 * count))
        if (!double_children(tree, shared, name == OTHER_NAME))
            break;
    return count <= shared->child_mask;
}

static struct scope_node **end_of_children(struct scope_node *parent)
{
    struct scope_node **link = &parent->first_child;

    while (*link != NULL)
        link = &(*link)->sibling;
    return link;
}

static struct scope_node *add_child(struct scope_tree *tree, struct scope_node *parent,
                                    uint32_t name)
{
    if (name != OTHER_NAME && parent->depth >= MAX_SCOPE_DEPTH)
        return NULL;
    const uint32_t path = pmcsdk_scope_path_id(parent->path, name);
    struct scope_node *node = path != NO_PATH && make_room(tree, parent, name)
                                  ? allocate(tree, sizeof *node, name == OTHER_NAME)
                                  : NULL;
    if (node == NULL)
        return NULL;

    set_name(node, name);
    node->shared.owed_bucket = &node->no_bucket;
    node->shared.children = pmcsdk_no_children;
    node->shared.parent = &parent->shared;
    node->path = path;
    node->depth = parent->depth + 1;
    node->next = tree->nodes;
    STORE(tree->nodes, node, RELEASE); /* pairs with a reader's walk of the list */
    *slot_for(parent->shared.children, parent->shared.child_mask, name) = &node->shared;
    if (parent->child_count <= MAX_SLOW_PARTS) /* one more shows that a call has too many */
        *end_of_children(parent) = node;
    parent->child_count++;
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
