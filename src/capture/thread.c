#include "src/capture/thread.h"

struct capture pmcsdk_capture;
struct rule_cache *pmcsdk_rules;
size_t pmcsdk_least_altstack_bytes;
THREAD_LOCAL bool pmcsdk_thread_has_left;

struct thread_state *pmcsdk_thread_find(pid_t tid)
{
    for (uint32_t i = 0, count = slot_count(); i < count; i++)
        if (slot_tid(i) == tid)
            return slot_thread(i);
    return NULL;
}

bool pmcsdk_thread_choose_altstack(struct thread_state *thread, stack_t *altstack)
{
    const bool missing = (altstack->ss_flags & SS_DISABLE) != 0 || altstack->ss_size == 0;

    if (!missing)
        STORE(pmcsdk_capture.host_has_altstack, true, RELAXED);
    if (!missing && altstack->ss_size >= pmcsdk_least_altstack_bytes)
        return false;
    thread->hidden_altstack = missing ? (stack_t){.ss_flags = SS_DISABLE} : *altstack;
    *altstack = thread->own_altstack;
    return true;
}

bool pmcsdk_thread_adopt(struct thread_state *thread, stack_t *altstack)
{
    const struct stack_bounds bounds = pmcsdk_stack_bounds(
        thread->start_routine == NULL && thread->tid == sys_getpid(), thread->stack_bytes);

    /* Another thread may be looking at this one already. */
    thread->bounds.floor = bounds.floor;
    STORE(thread->bounds.tested, bounds.tested, RELAXED);
    STORE(thread->bounds.top, bounds.top, RELAXED);
    thread->earlier_allocations = pmcsdk_inline_heap_thread_1.counts;
    STORE(thread->allocations, &pmcsdk_inline_heap_thread_1.counts,
          RELEASE); /* pairs with its reader */
    STORE(thread->attached, true, RELAXED);
    pmcsdk_inline_this_tree = &thread->scopes.shared;
    return pmcsdk_thread_choose_altstack(thread, altstack);
}
