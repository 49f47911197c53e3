#include "src/capture/arming.h"

#include "src/base/warnings.h"
#include "src/kern_iface/peek.h"
#include "src/kern_iface/perf_access.h"

#include <errno.h>

static unsigned open_counters;
static bool filter_is_safe;
static int timer_failure, counter_failure;

void pmcsdk_arming_begin(bool filter_allows_counters)
{
    filter_is_safe = filter_allows_counters;
    STORE(timer_failure, 0, RELAXED);
    STORE(counter_failure, 0, RELAXED);
}

unsigned pmcsdk_open_counters(void)
{
    return LOAD(open_counters, RELAXED);
}

static void hold_handler(struct thread_state *thread)
{
    STORE(thread->armed, false, SEQ_CST); /* pairs with the handler's store to `in_handler` */
    /* It takes microseconds, unless the thread is preempted. The end is for one that was killed. */
    for (int i = 0; i < 100000 && LOAD(thread->in_handler, SEQ_CST); i++)
        sys_sleep_ns(20 * NS_PER_US);
}

static void release_handler(struct thread_state *thread)
{
    STORE(thread->armed, true, SEQ_CST);
}

/* A random first period gives a thread that lives less than one its fair chance of a sample. */
static int start(struct thread_state *thread, const struct source_ops *ops, struct source *source)
{
    const uint64_t period_ns = pmcsdk_capture.period_ns;
    const uint64_t shortest_ns = 10 * NS_PER_US; /* what the kernel allows a counter */

    return ops->start(source, shortest_ns + thread_random(thread, period_ns - shortest_ns),
                      period_ns);
}

static void close_counter(struct thread_state *thread)
{
    FETCH_SUB(open_counters, thread->counter.open, RELAXED);
    pmcsdk_perf_clock_source.close(&thread->counter);
    STORE(thread->counting, false, RELAXED);
}

static int open_counter(struct thread_state *thread)
{
    const struct source_ops *ops = &pmcsdk_perf_clock_source;

    /* A real-time signal queues, and when the queue is full the kernel sends a fatal SIGIO
     * instead. */
    if (thread->signo >= __SIGRTMIN)
        return -ERANGE;
    if (!filter_is_safe && pmcsdk_seccomp_is_on())
        return -EPERM;
    if (!pmcsdk_perf_leaves_headroom(open_counters + 1, 0))
        return -EMFILE;
    int result = ops->open(&thread->counter, thread->tid, thread->signo, pmcsdk_capture.period_ns);
    if (result != 0)
        return result;
    FETCH_ADD(open_counters, 1, RELAXED);
    result = pmcsdk_perf_leaves_headroom(open_counters, thread->counter.handle)
                 ? start(thread, ops, &thread->counter)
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

void pmcsdk_arm(struct thread_state *thread)
{
    const struct source_ops *timer = &pmcsdk_cpu_timer_source;

    thread->signo = LOAD(pmcsdk_capture.signo, RELAXED);
    if (!LOAD(pmcsdk_capture.running, RELAXED) || thread->signo == 0)
        return;
    int result = timer->open(&thread->timer, thread->tid, thread->signo, pmcsdk_capture.period_ns);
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
    release_handler(thread);
}

void pmcsdk_disarm(struct thread_state *thread)
{
    hold_handler(thread);
    close_counter(thread);
    pmcsdk_cpu_timer_source.close(&thread->timer);
}

void pmcsdk_adjust_counter(struct thread_state *thread)
{
    const bool wants = LOAD(thread->wants_counter, RELAXED);

    if (!LOAD(thread->armed, RELAXED) ||
        (wants ? LOAD(thread->counting, RELAXED) : !thread->counter.open))
        return;
    hold_handler(thread);
    close_counter(thread);
    open_counter_if_wanted(thread);
    release_handler(thread);
}

void pmcsdk_disown_sources(struct thread_state *thread)
{
    pmcsdk_perf_clock_abandon(&thread->counter);
    thread->timer.open = thread->counting = thread->armed = thread->in_handler = false;
    open_counters = 0;
}

void pmcsdk_arming_report(void)
{
    const int timer = EXCHANGE(timer_failure, 0, RELAXED);
    const int counter = EXCHANGE(counter_failure, 0, RELAXED);
    struct error why;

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
