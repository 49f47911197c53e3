#include "src/capture/nudge.h"

#include "src/capture/headroom.h"
#include "src/capture/registry_lock.h"
#include "src/kern_iface/kernel.h"

/* Where a timer can fire inside a system call, only the wrappers of the waits make it harmless. */
static bool is_harmless(void)
{
    return (LOAD(pmcsdk_waits.needs, RELAXED) & NEED_BLOCKING) != 0 ||
           pmcsdk_timers_wait_for_user_mode();
}

static void open_timer(const struct thread_state *thread, struct source *timer)
{
    const bool may_signal = is_harmless();

    pmcsdk_lock(&pmcsdk_registry.lock);
    if (may_signal && LOAD(thread->armed, RELAXED) && pmcsdk_timer_take() == 0 &&
        pmcsdk_nudge_timer_open(timer, thread->tid, thread->signo) != 0)
        pmcsdk_timer_return();
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

bool pmcsdk_nudge(const struct thread_state *thread, struct source *timer)
{
    if (!timer->open)
        open_timer(thread, timer);
    return timer->open && pmcsdk_cpu_timer_source.start(timer, 1, 0) == 0;
}

void pmcsdk_nudge_end(struct source *timer)
{
    if (!timer->open)
        return;
    pmcsdk_lock(&pmcsdk_registry.lock);
    pmcsdk_timer_return();
    pmcsdk_cpu_timer_source.close(timer);
    pmcsdk_unlock(&pmcsdk_registry.lock);
}
