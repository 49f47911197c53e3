#include "src/capture/arming.h"

#include "src/capture/cpu_sources.h"
#include "src/capture/event_arming.h"
#include "src/capture/handler_hold.h"
#include "src/capture/review.h"

static void silence(const struct thread_state *thread)
{
    pmcsdk_perf_clock_silence(&thread->counter);
    for (unsigned i = 0; i < MAX_SAMPLED_EVENTS; i++)
        for (unsigned pmu = 0; pmu < MAX_CORE_PMUS; pmu++)
            pmcsdk_perf_control(&thread->events[i].sampler.handles[pmu], PERF_EVENT_IOC_DISABLE, 0);
}

void pmcsdk_disarm(struct thread_state *thread)
{
    const bool is_held = pmcsdk_hold_handler(thread);

    pmcsdk_close_timer(thread);
    if (!is_held) {
        silence(thread);
        return;
    }
    pmcsdk_sample_user_time(thread, 0, false);
    for (unsigned i = 0; i < MAX_SAMPLED_EVENTS; i++)
        pmcsdk_close_sampler(thread, i);
}

void pmcsdk_arm(struct thread_state *thread)
{
    if (thread->is_stalled)
        pmcsdk_disarm(thread);
    thread->signo = LOAD(pmcsdk_capture.signo, RELAXED);
    if (!LOAD(pmcsdk_capture.running, RELAXED) || thread->signo == 0 || thread->is_stalled ||
        pmcsdk_capture.changes_plan)
        return;
    if (plan_time_event(&pmcsdk_capture.plan) >= 0)
        pmcsdk_review_first(thread);
    pmcsdk_open_samplers(thread);
    pmcsdk_release_handler(thread);
}

void pmcsdk_rearm_event(struct thread_state *thread, unsigned event)
{
    if (!LOAD(thread->armed, RELAXED))
        return;
    if (!pmcsdk_hold_handler(thread)) {
        pmcsdk_disarm(thread);
        return;
    }
    pmcsdk_close_sampler(thread, event);
    pmcsdk_open_samplers(thread);
    pmcsdk_release_handler(thread);
}

void pmcsdk_disown_sources(struct thread_state *thread)
{
    pmcsdk_perf_clock_abandon(&thread->counter);
    thread->timer.open = false;
    thread->odds = 0;
    for (unsigned i = 0; i < QUESTIONS_PER_THREAD; i++)
        thread->questions[i] = NULL;
    pmcsdk_forget_handler(thread);
    pmcsdk_headroom_forget();
    pmcsdk_disown_events(thread);
}

void pmcsdk_arming_report(void)
{
    pmcsdk_event_arming_report();
    pmcsdk_cpu_sources_report();
}
