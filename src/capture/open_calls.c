#include "src/capture/open_calls.h"

#include "src/capture/scope_nodes.h"

uint64_t pmcsdk_scope_start_ticks(const struct pmcsdk_scope *scope,
                                  const struct memory_reader *memory)
{
    const size_t bytes = offsetof(struct pmcsdk_scope, inner_ticks);
    struct pmcsdk_scope copy;

    return scope != NULL && memory->read(memory, &copy, (uintptr_t)scope, bytes) == bytes &&
                   is_open_state(copy.state)
               ? copy.start_ticks
               : 0;
}

READS_HOST_MEMORY static void list_calls(const struct scope_tree *tree, uintptr_t sp,
                                         struct open_calls *open)
{
    const struct scope_node *node = (const void *)LOAD(tree->shared.current, ACQUIRE);

    while (place_is_below(tree->bounds, &node->shared.place, sp))
        node = (const void *)node->shared.parent;
    open->count = node->depth;
    for (; node->depth != 0; node = (const void *)node->shared.parent) {
        open->calls[node->depth - 1].name = node->shared.name & ~HIDDEN_NAME;
        open->calls[node->depth - 1].scope = LOAD(node->shared.place.scope, RELAXED);
    }
}

void pmcsdk_open_calls_of(const struct scope_tree *tree, uintptr_t sp,
                          const struct memory_reader *memory, struct open_calls *open)
{
    list_calls(tree, sp, open);
    for (uint32_t i = 0; i < open->count; i++) {
        open->calls[i].start_ticks = pmcsdk_scope_start_ticks(open->calls[i].scope, memory);
        if (open->calls[i].start_ticks == 0 && open->calls[i].scope != NULL)
            open->count = i;
    }
}

uint64_t pmcsdk_open_call_start(const struct scope_tree *tree, uintptr_t sp, uint32_t name,
                                const struct memory_reader *memory)
{
    struct open_calls open;
    uint64_t start_ticks = 0;

    list_calls(tree, sp, &open);
    for (uint32_t i = 0; i < open.count && start_ticks == 0; i++)
        if (open.calls[i].name == name)
            start_ticks = pmcsdk_scope_start_ticks(open.calls[i].scope, memory);
    return start_ticks;
}
