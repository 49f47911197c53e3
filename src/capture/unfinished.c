#include "src/capture/unfinished.h"

#include "src/kern_iface/peek.h"

/* Starting again from the leaf keeps every register known. If the walk stopped too far from there
 * for the copy to reach, it goes on from its cursor instead. */
static bool starts_again(const struct stopped_walk *walk)
{
    return walk->cursor->sp - arch_context_register(walk->context, ARCH_SP) <= SHORT_COPY_BYTES / 2;
}

static uintptr_t first_sp(const struct stopped_walk *walk)
{
    return starts_again(walk) ? arch_context_register(walk->context, ARCH_SP) : walk->cursor->sp;
}

size_t pmcsdk_unfinished_bytes(const struct stopped_walk *walk)
{
    const uintptr_t sp = first_sp(walk);
    const bool on_own_stack = sp >= walk->bounds->tested && sp < walk->bounds->top;

    return on_own_stack ? walk->bounds->top - sp + ARCH_RED_ZONE_BYTES : SHORT_COPY_BYTES;
}

void pmcsdk_unfinished_fill(struct unfinished_stack *unfinished, const struct stopped_walk *walk,
                            size_t bytes)
{
    const uintptr_t sp = first_sp(walk);

    unfinished->stack.depth = starts_again(walk) ? 0 : walk->stack->depth - 1;
    unfinished->stack.sure_depth = walk->stack->sure_depth;
    for (uint32_t i = 0; i < unfinished->stack.depth; i++)
        unfinished->stack.frames[i] = walk->stack->frames[i];
    unfinished->registers.known = UINT64_MAX;
    for (int i = 0; i < ARCH_REGISTERS; i++)
        unfinished->registers.value[i] = arch_context_register(walk->context, i);
    if (!starts_again(walk))
        registers_from_cursor(&unfinished->registers, walk->cursor);

    /* An epilogue's rules still point at what it has popped. */
    unfinished->copy_start =
        pmcsdk_page_is_readable(sp - ARCH_RED_ZONE_BYTES) ? sp - ARCH_RED_ZONE_BYTES : sp;
    bytes -= unfinished->copy_start == sp ? ARCH_RED_ZONE_BYTES : 0;
    unfinished->copy_bytes = pmcsdk_peek(unfinished->copy, unfinished->copy_start,
                                         min_u64(bytes, unfinished->room_bytes));
}
