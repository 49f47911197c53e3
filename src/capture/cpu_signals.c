#include "src/capture/cpu_signals.h"

#include "src/kern_iface/peek.h"
#include "src/kern_iface/sync.h"

#include <sys/resource.h>

#define HABITS_INTERVAL_NS (50 * NS_PER_MS)

/* At a microsecond or two each, faults that come more often are some percent of a thread's time. */
#define RARE_FAULT_GAP_NS (50 * NS_PER_US)

/* A timer that is later than this was not reached by the tick, or waited for a long system call. */
#define LATE_NS (50 * NS_PER_MS)

/* So many timer signals in user mode, with none from the counter: the host has switched it off. */
enum { COUNTER_SILENCE = 16 };

static void ask_for_review(const struct thread_state *self, bool at_once)
{
    STORE(slot_at(self->index)->wants_review, true, RELEASE); /* pairs with the review's take */
    STORE(pmcsdk_capture.has_review_requests, true, RELEASE);
    if (at_once)
        pmcsdk_doorbell_ring();
}

/* Only the thread itself can ask for its switches without opening a file. */
static void measure_habits(struct thread_state *self, uint64_t weight_ns)
{
    struct habit_meter *meter = &self->habits;
    struct rusage usage = {0};

    meter->ns_to_next = excess(meter->ns_to_next, weight_ns);
    if (meter->ns_to_next != 0 || pmcsdk_capture.backend != PMCSDK_BACKEND_AUTO ||
        !LOAD(pmcsdk_capture.counters_allowed, RELAXED) ||
        SYS(getrusage, RUSAGE_THREAD, &usage) != 0)
        return;

    const uint64_t cpu_ns = ns_of_timeval(usage.ru_utime) + ns_of_timeval(usage.ru_stime);
    const uint64_t switches = (uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;
    const uint64_t faults = (uint64_t)usage.ru_minflt + (uint64_t)usage.ru_majflt;
    const uint64_t used_ns = cpu_ns - meter->cpu_ns;
    const bool is_first = meter->cpu_ns == 0;
    if (used_ns < YOUNG_CPU_NS)
        return;
    STORE(meter->run_ns, used_ns / (switches - meter->switches + 1) + 1, RELAXED);
    STORE(meter->faults_often, (faults - meter->faults) * RARE_FAULT_GAP_NS > used_ns, RELAXED);

    /* The first measure may be of a long life before we started, so the second comes soon. */
    meter->ns_to_next = is_first ? YOUNG_CPU_NS : HABITS_INTERVAL_NS;
    meter->cpu_ns = cpu_ns;
    meter->switches = switches;
    meter->faults = faults;
    ask_for_review(self, is_first && self->odds != 1);
}

static uint64_t weigh_counter(struct thread_state *self, const ucontext_t *context,
                              struct sightings **witness)
{
    struct counter_periods *periods = &self->periods;
    const uint64_t period_ns = periods->period_ns;
    const uint64_t cpu_ns = periods->first_due_ns != 0 ? sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    const uint64_t weight_ns = end_period(periods, cpu_ns, thread_random(self, UINT64_MAX));

    if (periods->period_ns != period_ns || periods->first_due_ns != 0)
        pmcsdk_perf_clock_set_period(&self->counter, periods->period_ns);
    STORE(self->counter_was_heard, true, RELAXED);
    self->counter_misses = 0;
    self->counted_ns += weight_ns * self->odds;
    measure_habits(self, weight_ns);
    if (self->timer.open && arch_came_from_kernel(context, pmcsdk_page_is_readable))
        return 0;
    if (weight_ns != 0 && thread_random(self, self->odds) == 0) /* as often in any turn */
        *witness = &self->places.by_counter;
    return weight_ns * self->odds;
}

static uint64_t weigh_timer(struct thread_state *self, uint64_t weight_ns,
                            const ucontext_t *context, struct sightings **witness)
{
    const uint64_t period_ns = pmcsdk_capture.plan.period_ns, counted_ns = self->counted_ns;

    /* What the counter has sampled while the timer was overdue must not count again. */
    if (weight_ns > period_ns + LATE_NS)
        weight_ns = max_u64(excess(weight_ns, counted_ns), period_ns);
    self->counted_ns = 0;
    measure_habits(self, weight_ns);
    if (self->odds == 0 || arch_came_from_kernel(context, pmcsdk_page_is_readable))
        return weight_ns;
    if (!self->counter.open)
        return 0;
    *witness = &self->places.by_timer;
    if (++self->counter_misses < COUNTER_SILENCE)
        return 0;
    self->counter_misses = 0;
    STORE(self->odds, 0, RELAXED);
    ask_for_review(self, true);
    return weight_ns;
}

/* The counter sees only user mode, and the timer sees everything. With both, each counts for its
 * own half, so that no time is counted twice. */
struct cpu_signal pmcsdk_weigh_cpu_signal(struct thread_state *self, const siginfo_t *info,
                                          const ucontext_t *context)
{
    const uint64_t timer_ns =
        pmcsdk_cpu_timer_source.periods_in(&self->timer, info) * pmcsdk_capture.plan.period_ns;
    struct cpu_signal signal = {.source = timer_ns != 0 ? FROM_TIMER : FROM_COUNTER};

    if (timer_ns != 0)
        signal.weight_ns = weigh_timer(self, timer_ns, context, &signal.witness);
    else if (self->odds != 0 && self->counter.open && info->si_code == POLL_IN &&
             info->si_fd == self->counter.handle)
        signal.weight_ns = weigh_counter(self, context, &signal.witness);
    if (!LOAD(self->compares_places, RELAXED))
        signal.witness = NULL;
    return signal;
}
