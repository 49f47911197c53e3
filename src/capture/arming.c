#include "src/capture/arming.h"

#include "src/base/warnings.h"
#include "src/capture/event_arming.h"
#include "src/kern_iface/peek.h"
#include "src/kern_iface/perf_access.h"

#include <errno.h>

static unsigned open_descriptors, armed_threads;
static bool filter_is_safe;
static int timer_failure, counter_failure;

void pmcsdk_arming_begin(bool filter_allows_counters)
{
    STORE(filter_is_safe, filter_allows_counters, RELAXED);
    STORE(timer_failure, 0, RELAXED);
    STORE(counter_failure, 0, RELAXED);
}

unsigned pmcsdk_open_descriptors(void)
{
    return LOAD(open_descriptors, RELAXED);
}

unsigned pmcsdk_armed_threads(void)
{
    return LOAD(armed_threads, RELAXED);
}

int pmcsdk_descriptors_take(unsigned count, int signo)
{
    /* A real-time signal queues, and when the queue is full the kernel sends a fatal SIGIO
     * instead. */
    if (signo >= __SIGRTMIN)
        return -ERANGE;
    if (!LOAD(filter_is_safe, RELAXED) && pmcsdk_seccomp_is_on())
        return -EPERM;
    if (!pmcsdk_perf_leaves_headroom(open_descriptors + count, 0))
        return -EMFILE;
    FETCH_ADD(open_descriptors, count, RELAXED);
    return 0;
}

void pmcsdk_descriptors_return(unsigned count)
{
    FETCH_SUB(open_descriptors, count, RELAXED);
}

bool pmcsdk_descriptor_is_low(int fd)
{
    return pmcsdk_perf_leaves_headroom(0, fd);
}

/* It takes microseconds, unless the thread is preempted. The end is for one that was killed. */
static void await_handler(const struct thread_state *thread)
{
    for (int i = 0; i < 100000 && LOAD(thread->in_handler, SEQ_CST); i++)
        sys_sleep_ns(20 * NS_PER_US);
}

static void hold_handler(struct thread_state *thread)
{
    /* Pairs with the handler's store to `in_handler`. */
    FETCH_SUB(armed_threads, EXCHANGE(thread->armed, false, SEQ_CST), RELAXED);
    await_handler(thread);
}

static void release_handler(struct thread_state *thread)
{
    FETCH_ADD(armed_threads, !EXCHANGE(thread->armed, true, SEQ_CST), RELAXED);
}

/* A random first period gives a thread that lives less than one its fair chance of a sample. */
static int start(struct thread_state *thread, const struct source_ops *ops, struct source *source)
{
    const uint64_t period_ns = pmcsdk_capture.plan.period_ns;
    const uint64_t shortest_ns = 10 * NS_PER_US; /* what the kernel allows a counter */

    return ops->start(source, shortest_ns + thread_random(thread, period_ns - shortest_ns),
                      period_ns);
}

static void close_counter(struct thread_state *thread)
{
    pmcsdk_descriptors_return(thread->counter.open);
    pmcsdk_perf_clock_source.close(&thread->counter);
    STORE(thread->counting, false, RELAXED);
}

static int open_counter(struct thread_state *thread)
{
    const struct source_ops *ops = &pmcsdk_perf_clock_source;
    int result = pmcsdk_descriptors_take(1, thread->signo);

    if (result != 0)
        return result;
    result = ops->open(&thread->counter, thread->tid, thread->signo, pmcsdk_capture.plan.period_ns);
    if (result != 0) {
        pmcsdk_descriptors_return(1);
        return result;
    }
    result = pmcsdk_descriptor_is_low(thread->counter.handle) ? start(thread, ops, &thread->counter)
                                                              : -EMFILE;
    STORE(thread->counting, true, RELAXED);
    thread->counter_misses = thread->counter_signals = 0;
    if (result != 0)
        close_counter(thread);
    return result;
}

static void open_counter_if_wanted(struct thread_state *thread)
{
    if (!LOAD(thread->wants_counter, RELAXED) || !LOAD(pmcsdk_capture.counters_allowed, RELAXED))
        return;
    const int result = open_counter(thread);
    if (result == 0 || result == -ESRCH)
        return;
    STORE(counter_failure, result, RELAXED);
    STORE(thread->wants_counter, false, RELAXED); /* its next review asks again */
    if (result == -EPERM || result == -EACCES || result == -ENOSYS || result == -ERANGE)
        STORE(pmcsdk_capture.counters_allowed, false, RELAXED);
}

static void arm_for_cpu(struct thread_state *thread)
{
    const struct source_ops *timer = &pmcsdk_cpu_timer_source;
    int result =
        timer->open(&thread->timer, thread->tid, thread->signo, pmcsdk_capture.plan.period_ns);
    if (result == 0)
        result = start(thread, timer, &thread->timer);
    if (result != 0) {
        timer->close(&thread->timer);
        if (result != -EINVAL && result != -ESRCH) /* the thread has ended */
            STORE(timer_failure, result, RELAXED);
    }

    /* Without a timer there is no review, and user time alone is better than nothing. */
    const bool insist = pmcsdk_capture.backend == PMCSDK_BACKEND_PERF;
    STORE(thread->wants_counter, insist || result != 0, RELAXED);
    thread->ns_to_review = thread->review_cpu_ns = thread->review_switches = 0;
    open_counter_if_wanted(thread);
}

void pmcsdk_arm(struct thread_state *thread)
{
    thread->signo = LOAD(pmcsdk_capture.signo, RELAXED);
    if (!LOAD(pmcsdk_capture.running, RELAXED) || thread->signo == 0)
        return;
    STORE(thread->wants_counter, false, RELAXED);
    if (plan_time_event(&pmcsdk_capture.plan) >= 0)
        arm_for_cpu(thread);
    pmcsdk_open_samplers(thread);
    release_handler(thread);
}

void pmcsdk_rearm_event(struct thread_state *thread, unsigned event)
{
    if (!LOAD(thread->armed, RELAXED))
        return;
    hold_handler(thread);
    pmcsdk_close_sampler(thread, event);
    pmcsdk_open_samplers(thread);
    release_handler(thread);
}

void pmcsdk_disarm(struct thread_state *thread)
{
    hold_handler(thread);
    close_counter(thread);
    pmcsdk_cpu_timer_source.close(&thread->timer);
    for (unsigned i = 0; i < MAX_SAMPLED_EVENTS; i++)
        pmcsdk_close_sampler(thread, i);
}

void pmcsdk_adjust_counter(struct thread_state *thread)
{
    const bool wants = LOAD(thread->wants_counter, RELAXED);

    if (!LOAD(thread->armed, RELAXED) ||
        (wants ? LOAD(thread->counting, RELAXED) : !thread->counter.open))
        return;
    /* Other events are sampled meanwhile. Records that wait lose their stacks. */
    STORE(thread->changes_clock, true, SEQ_CST);
    await_handler(thread);
    close_counter(thread);
    open_counter_if_wanted(thread);
    STORE(thread->changes_clock, false, SEQ_CST);
}

void pmcsdk_disown_sources(struct thread_state *thread)
{
    pmcsdk_perf_clock_abandon(&thread->counter);
    thread->timer.open = thread->counting = thread->armed = thread->in_handler = false;
    thread->changes_clock = false;
    open_descriptors = armed_threads = 0;
    pmcsdk_disown_events(thread);
}

void pmcsdk_arming_report(void)
{
    const int timer = EXCHANGE(timer_failure, 0, RELAXED);
    const int counter = EXCHANGE(counter_failure, 0, RELAXED);
    struct error why;

    pmcsdk_event_arming_report();
    if (timer != 0)
        pmcsdk_warn(WARN_NO_TIMER, "some threads have no CPU timer, and go partly unsampled: %s",
                    timer == -EAGAIN ? "too many signals are pending; raise that limit (ulimit -i)"
                                     : pmcsdk_errno_text(-timer));
    if (counter == -ERANGE)
        pmcsdk_warn(WARN_NO_COUNTERS, NO_COUNTERS_WARNING,
                    "they cannot safely use a real-time signal; set PMCSDK_SAMPLE_SIGNAL to "
                    "another, such as STKFLT");
    else if (pmcsdk_perf_explain(counter, &why) != 0)
        pmcsdk_warn(WARN_NO_COUNTERS, NO_COUNTERS_WARNING, why.text);
}
