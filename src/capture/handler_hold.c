#include "src/capture/handler_hold.h"

/* A sample takes microseconds, unless its thread is preempted or stopped. */
#define PREEMPTED_NS NS_PER_S
#define ONE_SAMPLE_NS (200 * NS_PER_US)

static unsigned armed_threads;

unsigned pmcsdk_armed_threads(void)
{
    return LOAD(armed_threads, RELAXED);
}

/* Pairs with the handler's store to `in_handler`. */
static bool await_handler(const struct thread_state *thread, uint64_t patience_ns)
{
    for (uint64_t end_ns = 0; LOAD(thread->in_handler, SEQ_CST); sys_sleep_ns(20 * NS_PER_US)) {
        const uint64_t now_ns = sys_now_ns();

        end_ns = end_ns != 0 ? end_ns : now_ns + patience_ns;
        if (now_ns >= end_ns)
            return false;
    }
    return true;
}

bool pmcsdk_hold_handler(struct thread_state *thread)
{
    FETCH_SUB(armed_threads, EXCHANGE(thread->armed, false, SEQ_CST), RELAXED);
    thread->is_stalled = !await_handler(thread, thread->is_stalled ? 0 : PREEMPTED_NS);
    return !thread->is_stalled;
}

void pmcsdk_release_handler(struct thread_state *thread)
{
    FETCH_ADD(armed_threads, !EXCHANGE(thread->armed, true, SEQ_CST), RELAXED);
}

bool pmcsdk_hold_cpu_signals(struct thread_state *thread)
{
    STORE(thread->changes_clock, true, SEQ_CST);
    return await_handler(thread, ONE_SAMPLE_NS);
}

void pmcsdk_release_cpu_signals(struct thread_state *thread)
{
    STORE(thread->changes_clock, false, SEQ_CST);
}

void pmcsdk_forget_handler(struct thread_state *thread)
{
    thread->armed = thread->in_handler = thread->changes_clock = thread->is_stalled = false;
    armed_threads = 0;
}
