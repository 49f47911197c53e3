#include "src/capture/cpu_sources.h"

#include "src/base/warnings.h"
#include "src/capture/headroom.h"
#include "src/kern_iface/perf_access.h"

#include <errno.h>

/* A turn's samples come faster by its odds, but a signal's own cost must stay small beside them. */
#define SHORTEST_TURN_PERIOD_NS (500 * NS_PER_US)

/* The kernel keeps its hooks for a second after the last counter is closed. */
#define WARM_NS (500 * NS_PER_MS)

static int timer_failure, counter_failure;
static shared_u64 warm_until_ns;

/* A random first period gives a thread that lives less than one its fair chance of a sample. */
static uint64_t first_period(struct thread_state *thread, uint64_t period_ns)
{
    return max_u64(thread_random(thread, period_ns), SHORTEST_PERIOD_NS);
}

/* ---- The timer ---- */

void pmcsdk_close_timer(struct thread_state *thread)
{
    if (thread->timer.open)
        pmcsdk_timer_return();
    pmcsdk_cpu_timer_source.close(&thread->timer);
}

bool pmcsdk_open_timer(struct thread_state *thread)
{
    const struct source_ops *ops = &pmcsdk_cpu_timer_source;
    const uint64_t period_ns = pmcsdk_capture.plan.period_ns;
    int result = pmcsdk_timer_take();

    if (result == 0) {
        result = ops->open(&thread->timer, thread->tid, thread->signo, period_ns);
        if (result != 0)
            pmcsdk_timer_return();
    }
    if (result == 0)
        result = ops->start(&thread->timer, first_period(thread, period_ns), period_ns);
    if (result != 0)
        pmcsdk_close_timer(thread);
    if (result != 0 && result != -EINVAL && result != -ESRCH) /* the thread has ended */
        STORE(timer_failure, result, RELAXED);
    return result == 0;
}

/* ---- The counter ---- */

bool pmcsdk_counters_are_warm(void)
{
    return pmcsdk_open_descriptors() != 0 || sys_now_ns() < LOAD(warm_until_ns, RELAXED);
}

void pmcsdk_counters_note_warm(void)
{
    STORE(warm_until_ns, sys_now_ns() + WARM_NS, RELAXED);
}

/* One that is merely switched off would still cost half as much at each context switch. */
static void close_counter(struct thread_state *thread)
{
    if (!thread->counter.open)
        return;
    pmcsdk_descriptors_return(1);
    pmcsdk_perf_clock_source.close(&thread->counter);
    if (pmcsdk_open_descriptors() == 0)
        pmcsdk_counters_note_warm();
}

static int open_counter(struct thread_state *thread, unsigned odds)
{
    const struct source_ops *ops = &pmcsdk_perf_clock_source;
    const uint64_t period_ns = pmcsdk_capture.plan.period_ns;
    const uint64_t mean_ns = max_u64(period_ns / odds, min_u64(period_ns, SHORTEST_TURN_PERIOD_NS));
    const uint64_t first_ns = first_period(thread, mean_ns);
    int result = pmcsdk_descriptors_take(1, thread->signo);

    if (result != 0)
        return result;
    result = ops->open(&thread->counter, thread->tid, thread->signo, mean_ns);
    if (result != 0) {
        pmcsdk_descriptors_return(1);
        return result;
    }
    result = pmcsdk_descriptor_is_low(thread->counter.handle)
                 ? ops->start(&thread->counter, first_ns, mean_ns)
                 : -EMFILE;
    thread->periods = (struct counter_periods){
        .mean_ns = mean_ns,
        .period_ns = first_ns,
        .first_due_ns = sys_clock_ns(thread_cpu_clock(thread->tid)) + first_ns};
    if (result != 0)
        close_counter(thread);
    return result;
}

void pmcsdk_sample_user_time(struct thread_state *thread, unsigned odds, bool is_on)
{
    close_counter(thread);
    if (!LOAD(pmcsdk_capture.counters_allowed, RELAXED))
        odds = 0;
    const int result = odds != 0 && is_on ? open_counter(thread, odds) : 0;

    STORE(thread->odds, result == 0 ? odds : 0, RELAXED);
    if (result == 0 || result == -ESRCH)
        return;
    STORE(counter_failure, result, RELAXED);
    if (result == -EPERM || result == -EACCES || result == -ENOSYS || result == -ERANGE)
        STORE(pmcsdk_capture.counters_allowed, false, RELAXED);
}

void pmcsdk_cpu_sources_report(void)
{
    const int timer = EXCHANGE(timer_failure, 0, RELAXED);
    const int counter = EXCHANGE(counter_failure, 0, RELAXED);
    struct error why;

    if (timer != 0)
        pmcsdk_warn(WARN_NO_TIMER, "some threads have no CPU timer, and go partly unsampled: %s",
                    timer == -EAGAIN ? "the program needs what is left of the limit on pending "
                                       "signals; raise that (ulimit -i)"
                                     : pmcsdk_errno_text(-timer));
    if (counter == -ERANGE)
        pmcsdk_warn(WARN_NO_COUNTERS, NO_COUNTERS_WARNING,
                    "they cannot safely use a real-time signal, and the program must leave a lower "
                    "one free for them");
    else if (pmcsdk_perf_explain(counter, &why) != 0)
        pmcsdk_warn(WARN_NO_COUNTERS, NO_COUNTERS_WARNING, why.text);
}
