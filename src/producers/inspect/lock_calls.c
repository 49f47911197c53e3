#include "src/producers/inspect/lock_calls.h"

#include <pthread.h>

enum { MAX_LOCK_CALLS = 32 };

static uintptr_t owner_offsets[AWAITED_KINDS]; /* 0 until one is proven */
static struct lock_call calls[MAX_LOCK_CALLS];
static unsigned call_count;

void pmcsdk_lock_layout_add(enum awaited awaited, uintptr_t owner_offset)
{
    STORE(owner_offsets[awaited], owner_offset, RELAXED);
}

void pmcsdk_lock_call_add(const struct lock_call *call)
{
    if (call_count == MAX_LOCK_CALLS)
        return;
    calls[call_count] = *call;
    STORE(call_count, call_count + 1, RELEASE); /* pairs with the search below */
}

struct lock_wait pmcsdk_lock_of_object(enum awaited awaited, uintptr_t object)
{
    const uintptr_t offset = awaited < AWAITED_KINDS ? LOAD(owner_offsets[awaited], RELAXED) : 0;
    const uintptr_t owner = offset != NAMES_NO_OWNER ? object + offset : 0;

    return offset != 0 ? (struct lock_wait){awaited, {object, owner}, false}
                       : (struct lock_wait){AWAITS_NO_LOCK, {0, 0}, false};
}

static bool is_in_call(const struct stack *stack, uint32_t frame, const struct lock_call *call)
{
    return frame < stack->depth && stack->frames[frame] >= call->code.start &&
           stack->frames[frame] < call->code.end;
}

struct lock_wait pmcsdk_lock_of_futex(const struct thread_wait *wait, const struct stack *stack)
{
    const struct lock_call *end = calls + LOAD(call_count, ACQUIRE);

    for (const struct lock_call *call = calls; call < end && wait->futex != 0; call++) {
        /* Sandboxes kill for the futexes that lend priorities, so the proof has none. glibc takes
         * those in the same calls, through one more function. */
        if (!is_in_call(stack, call->frame, call) &&
            !(wait->lends_priority && is_in_call(stack, call->frame + 1, call)))
            continue;
        struct lock_wait found =
            pmcsdk_lock_of_object(call->awaited, wait->futex - call->futex_offset);

        /* It waits on another word of the lock then, and for readers. */
        if (call->awaited == AWAITS_RWLOCK && wait->value != call->value)
            found.lock = (struct held_lock){wait->futex, 0};
        found.has_timeout = wait->has_timeout;
        return found;
    }
    return pmcsdk_lock_of_object(AWAITS_NO_LOCK, 0);
}
