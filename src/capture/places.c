#include "src/capture/places.h"

/* Whether a frame still holds its return address. `floor` is the base of a deeper one. */
READS_HOST_MEMORY static bool is_intact(const struct pmcsdk_inline_place *place, uintptr_t floor)
{
    const uintptr_t word = sizeof(uintptr_t), longest_search = 4 * KIB;
    const bool is_exact = ARCH_RETURN_REACH_BYTES == word;
    const uintptr_t top = (uintptr_t)place->frame + (is_exact ? ARCH_LINKAGE_BYTES : 2 * word);
    const uintptr_t reach = is_exact ? word : min_u64(ARCH_RETURN_REACH_BYTES, top - floor);

    for (uintptr_t down = word; down <= reach; down += word)
        if (ARCH_PLAIN_ADDRESS(*(const uintptr_t *)(top - down)) ==
                (uintptr_t)place->return_address ||
            down > longest_search)
            return true;
    return false;
}

READS_HOST_MEMORY bool pmcsdk_place_is_gone(struct stack_bounds *bounds,
                                            const struct pmcsdk_inline_place *old,
                                            const struct pmcsdk_inline_place *entering)
{
    const uintptr_t old_frame = (uintptr_t)old->frame, frame = (uintptr_t)entering->frame;

    if (!stack_contains(bounds, frame) || !stack_contains(bounds, old_frame))
        return false;
    if (frame >= old_frame)
        return frame > old_frame || old->return_address != entering->return_address ||
               old->scope == entering->scope;
    /* We are deeper than it was, so if it lives, we begin below it and it is as it was. */
    return !is_intact(old, frame) ||
           (stack_contains(bounds, (uintptr_t)old->scope) &&
            (frame > (uintptr_t)old->scope || !is_open_state(old->scope->state)));
}
