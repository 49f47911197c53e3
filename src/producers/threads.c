/* Each thread's name, CPU time and counters, and how well it was sampled. */
#include "src/capture/lifetimes.h"
#include "src/capture/registry.h"
#include "src/capture/scope_names.h"
#include "src/producers/intake.h"

#include <errno.h>
#include <string.h>

/* The tick may miss a thread that lives fewer periods than this altogether. */
enum { SHORT_THREAD_PERIODS = 10 };

/* As ps has it: the last name of the main thread. */
static struct thread_name process_name;

static struct group_reading load_reading(const struct shared_reading *shared)
{
    struct group_reading reading = {.enabled_ns = LOAD(shared->enabled_ns, RELAXED),
                                    .running_ns = LOAD(shared->running_ns, RELAXED)};

    for (unsigned i = 0; i < MAX_SCOPE_COUNTERS; i++)
        reading.values[i] = LOAD(shared->values[i], RELAXED);
    return reading;
}

static uint64_t kept_total(const struct thread_event *event)
{
    return LOAD(event->total, RELAXED) - LOAD(event->left_out, RELAXED);
}

/* An index now stands for another event. */
static void follow_plan(void)
{
    uint32_t cursor = 0;

    for (struct thread_state *thread; (thread = pmcsdk_threads_next(&cursor)) != NULL;)
        for (int i = 0; i < MAX_SAMPLED_EVENTS; i++)
            thread->tally.events[i] =
                (struct event_tally){.dropped_base = LOAD(thread->events[i].dropped, RELAXED),
                                     .total_base = kept_total(&thread->events[i])};
}

static void restart(struct intake *intake)
{
    uint32_t cursor = 0;

    (void)intake;
    for (struct thread_state *thread; (thread = pmcsdk_threads_next(&cursor)) != NULL;)
        thread->tally = (struct thread_tally){.serial = thread->tally.serial,
                                              .cpu_base_ns = pmcsdk_thread_cpu_ns(thread),
                                              .queued_base_ns = thread->tally.queued_base_ns,
                                              .counted_base = load_reading(&thread->counted)};
    follow_plan();
}

/* ---- What has changed; these move `tally` on ---- */

static struct sample_counts take_counts(const struct thread_event *event, struct event_tally *tally,
                                        const uint64_t *cpu_ns)
{
    const uint64_t dropped = LOAD(event->dropped, RELAXED);
    const uint64_t sampled = tally->earlier_sampled + tally->sampled;
    /* A counter was read a moment ago, and its samples may be newer. */
    const uint64_t total =
        cpu_ns != NULL ? tally->earlier_total + *cpu_ns
                       : max_u64(at_least_zero(kept_total(event) - tally->total_base), sampled);
    const struct sample_counts counts = {tally->samples[FROM_TIMER], tally->samples[FROM_COUNTER],
                                         tally->dropped + dropped - tally->dropped_base,
                                         tally->sampled, total - tally->earlier_total};

    *tally = (struct event_tally){.dropped_base = dropped,
                                  .total_base = tally->total_base,
                                  .earlier_sampled = sampled,
                                  .earlier_total = total};
    return counts;
}

static void take_sums(const struct intake *intake, const struct thread_state *thread,
                      struct thread_tally *tally, struct thread_sums *sums)
{
    struct group_reading counted = load_reading(&thread->counted);

    sums->cpu_ns = excess(pmcsdk_thread_cpu_ns(thread), tally->cpu_base_ns);
    tally->cpu_base_ns += sums->cpu_ns;
    for (unsigned i = 0; i < intake->event_count; i++) {
        const struct sample_counts counts =
            take_counts(&thread->events[i], &tally->events[i],
                        (int)i == pmcsdk_capture.plan.cpu_event ? &sums->cpu_ns : NULL);

        ADD_SUMS(&sums->events[intake->events[i]], &counts);
    }
    SUBTRACT_SUMS(&counted, &tally->counted_base);
    ADD_SUMS(&tally->counted_base, &counted);
    pmcsdk_intake_counts(intake, &counted, 0, LOAD(thread->was_counted, RELAXED) ? sums->cpu_ns : 0,
                         sums->counters);
}

/* Reading a name from /proc costs ten times as much as all else about an idle thread. Returns
 * whether it is new. */
static bool take_name(const struct intake *intake, const struct thread_state *thread,
                      struct thread_tally *tally, const struct thread_sums *sums)
{
    const struct thread_name before = tally->name;

    if (sums->has_ended || sums->cpu_ns != 0 || !tally->is_listed ||
        intake->depth == COLLECT_THOROUGH) {
        tally->name = pmcsdk_thread_last_name(thread);
        if (!sums->has_ended)
            pmcsdk_proc_thread_name(thread->tid, tally->name.text);
    }
    return strcmp(before.text, tally->name.text) != 0;
}

/* By it a diff knows a busy machine from slow calls, so it is read only where there are scopes. */
static uint64_t take_queued_ns(const struct thread_state *thread, struct thread_tally *tally,
                               const struct thread_sums *sums)
{
    const uint64_t before_ns = tally->queued_base_ns;
    const uint64_t now_ns = sums->has_ended ? lifetime_at(thread->index)->end_queued_ns
                            : sums->cpu_ns != 0 && pmcsdk_scope_names_exist()
                                ? pmcsdk_proc_queued_ns(thread->tid)
                                : QUEUED_UNKNOWN;

    tally->queued_base_ns = now_ns != QUEUED_UNKNOWN ? now_ns : before_ns;
    return excess(tally->queued_base_ns, before_ns);
}

/* ---- Adding it ---- */

static bool has_ended(const struct thread_state *thread)
{
    return LOAD(thread->life, ACQUIRE) == THREAD_ENDED ||
           (!LOAD(thread->reports_exit, RELAXED) &&
            sys_clock_ns(thread_cpu_clock(thread->tid)) == 0);
}

/* Such a one was never created, or a scan caught it as it began or ended, and it has a twin. */
static bool is_phantom(const struct thread_state *thread, const struct thread_sums *sums)
{
    return sums->has_ended && !LOAD(thread->reports_exit, RELAXED) && sums->cpu_ns < NS_PER_MS;
}

static void give_serial(const struct thread_state *thread, struct thread_tally *tally,
                        struct thread_sums *sums)
{
    static uint64_t serials;

    if (tally->serial == 0 && !tally->has_ended && !is_phantom(thread, sums)) {
        tally->serial = ++serials;
        sums->count = 1;
    }
    sums->serial = !tally->has_ended ? tally->serial : 0; /* what comes late joins its name */
}

/* If memory runs out, the tally stays as it was, for the next time. */
static void add_thread(struct intake *intake, struct thread_state *thread)
{
    struct thread_tally tally = thread->tally;
    struct thread_sums sums = {
        .process = intake->process, .tid = (uint32_t)thread->tid, .has_ended = has_ended(thread)};

    take_sums(intake, thread, &tally, &sums);
    const bool is_renamed = take_name(intake, thread, &tally, &sums);

    give_serial(thread, &tally, &sums);
    const bool is_news = sums.serial != 0 && (is_renamed || !tally.is_listed || sums.has_ended);

    thread->tally.name = tally.name;
    if (sums.tid == intake_process(intake)->pid)
        process_name = tally.name;
    if (is_news || (sums.cpu_ns != 0 && !is_phantom(thread, &sums)) || HAS_SUMS(&sums.events) ||
        HAS_SUMS(&sums.counters)) {
        sums.name = pmcsdk_epoch_text(intake->open, tally.name.text);
        pmcsdk_epoch_add_thread(intake->open, &sums);
    }
    if (epoch_recover(intake->open)) {
        intake->open->lacks_data |= sums.has_ended;
        return;
    }
    intake_process(intake)->sums.queued_ns += take_queued_ns(thread, &tally, &sums);
    tally.is_listed = true;
    tally.has_ended |= sums.has_ended;
    thread->tally = tally;
    intake->threads_cpu_ns += sums.cpu_ns;
}

/* Without this, a server that makes a thread for each request would all but vanish. A thread that
 * did get a sample has more weight than it used, so the remainders are added with their signs. */
static void add_remainder(struct intake *intake, const struct thread_state *thread, int event)
{
    if (event < 0 || thread->start_routine == NULL)
        return;
    const struct event_tally *tally = &thread->tally.events[event];

    if (tally->earlier_total < SHORT_THREAD_PERIODS * pmcsdk_capture.plan.period_ns)
        pmcsdk_intake_unsampled(intake, thread, (unsigned)event,
                                tally->earlier_total - tally->earlier_sampled);
}

static void collect(struct intake *intake)
{
    struct thread_cursor cursor = {NULL, 0};

    for (struct thread_state *thread;
         (thread = pmcsdk_intake_next_thread(intake, &cursor)) != NULL;)
        add_thread(intake, thread);
    if (intake->depth != COLLECT_ROUND)
        intake->open->process_name = pmcsdk_epoch_kept_text(
            intake->open,
            process_name.text[0] != '\0' ? process_name.text : program_invocation_short_name);
    for (const struct thread_state *thread = intake->ended; thread != NULL;
         thread = thread->next_ended) {
        add_remainder(intake, thread, pmcsdk_capture.plan.cpu_event);
        add_remainder(intake, thread, pmcsdk_capture.plan.wall_event);
    }
}

const struct producer pmcsdk_thread_producer = {
    .restart = restart, .collect = collect, .follow_plan = follow_plan};
