#include "src/capture/overflow.h"

#include "src/capture/cost.h"
#include "src/capture/cpu_signals.h"
#include "src/capture/event_samples.h"
#include "src/capture/lifetimes.h"
#include "src/capture/sample_taking.h"
#include "src/capture/scope_counts.h"

static void sample_time(struct thread_state *self, uint64_t weight_ns, enum sample_source source,
                        const ucontext_t *context)
{
    const struct plan *plan = &pmcsdk_capture.plan;
    struct lifetime *lifetime = lifetime_at(self->index);
    struct sample sample = {
        .weight = weight_ns, .event = (uint8_t)plan_time_event(plan), .source = (uint8_t)source};

    pmcsdk_take_sample(self, &sample, context);
    STORE(lifetime->sample_ticks, sample.ticks, RELAXED);
    STORE(lifetime->sample_path, sample.scope_path, RELAXED);
    /* The samples of other events would put their frames in its place. */
    STORE(lifetime->has_whole_stack, sample.stop == UNWIND_ROOT && !plan_needs_samplers(plan),
          RELAXED);
    rouse_observer();
}

static void take_cpu_signal(struct thread_state *self, const siginfo_t *info,
                            const ucontext_t *context)
{
    const struct cpu_signal signal = pmcsdk_weigh_cpu_signal(self, info, context);

    if (signal.weight_ns != 0) {
        sample_time(self, signal.weight_ns, signal.source, context);
    } else if (signal.witness != NULL) {
        STORE(lifetime_at(self->index)->has_whole_stack, false, RELAXED);
        pmcsdk_unwind_only(self, context);
    }
    if (signal.witness != NULL)
        note_sighting(&self->places, signal.witness, self->stack.frames, self->stack.depth);
}

static void take_samples(struct thread_state *self, const siginfo_t *info,
                         const ucontext_t *context)
{
    const bool has_samplers = plan_needs_samplers(&pmcsdk_capture.plan);
    struct own_work work;
    const uint64_t start_ticks = pmcsdk_inline_ticks();

    if (has_samplers)
        pmcsdk_event_samples_begin(self);
    pmcsdk_own_work_begin(&self->counters, &work);
    if (!LOAD(self->changes_clock, SEQ_CST) && plan_time_event(&pmcsdk_capture.plan) >= 0)
        take_cpu_signal(self, info, context);
    if (has_samplers)
        pmcsdk_event_samples_take(self, context);
    pmcsdk_questions_answer(self, context);
    /* Its clock goes with it, and its end may be noticed only later. */
    if (!LOAD(self->reports_exit, RELAXED))
        STORE(self->cpu_ns, sys_clock_ns(CLOCK_THREAD_CPUTIME_ID), RELAXED);
    pmcsdk_own_work_end(&self->counters, &work);
    pmcsdk_cost_of_signal(start_ticks, pmcsdk_inline_ticks());
}

static struct thread_state *find_self(void)
{
    return this_thread() != NULL || pmcsdk_thread_has_left ? this_thread()
                                                           : pmcsdk_thread_find(sys_gettid());
}

bool pmcsdk_is_overflow(const siginfo_t *info)
{
    if (info->si_code == SI_TIMER)
        return pmcsdk_cpu_timer_source.periods_in(NULL, info) != 0 || is_nudge(info);
    if (info->si_code != POLL_IN)
        return false;
    const struct thread_state *self = find_self();
    return self != NULL ? pmcsdk_perf_clock_source.periods_in(&self->counter, info) != 0 ||
                              pmcsdk_event_samples_rang(self, info)
                        : pmcsdk_thread_has_left;
}

static void on_overflow(const siginfo_t *info, ucontext_t *context)
{
    struct thread_state *self = find_self();

    if (self == NULL)
        return;
    /* The kernel installs `uc_stack` as the handler returns. */
    if (this_thread() == NULL)
        pmcsdk_thread_adopt(self, &context->uc_stack);
    if (context->uc_stack.ss_sp != self->own_altstack.ss_sp && context->uc_stack.ss_size != 0)
        STORE(pmcsdk_capture.host_has_altstack, true, RELAXED);

    STORE(self->in_handler, true, SEQ_CST); /* pairs with whoever clears `armed` */
    if (LOAD(self->armed, SEQ_CST))
        take_samples(self, info, context);
    STORE(self->in_handler, false, RELEASE);
}

void (*pmcsdk_on_other_signal)(int signo, siginfo_t *info, ucontext_t *context, bool is_overflow);

void pmcsdk_on_signal(int signo, siginfo_t *info, void *context)
{
    if (info == NULL || context == NULL)
        return; /* the host has passed a signal on to the handler that it replaced */
    const bool overflow = pmcsdk_is_overflow(info);

    if (overflow && signo == LOAD(pmcsdk_capture.signo, RELAXED))
        on_overflow(info, context);
    else
        pmcsdk_on_other_signal(signo, info, context, overflow);
}
