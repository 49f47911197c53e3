/* The report for people: compact, 100 columns wide. The JSON report has every row. */
#include "src/export/formats.h"
#include "src/export/text_page.h"

/* Two standard errors of a share of one half, the worst case, in tenths of a point. */
static unsigned noise_tenths(uint64_t samples)
{
    unsigned tenths = 1;

    while (tenths < 1000 && (double)tenths * tenths * (double)samples < 1e6)
        tenths++;
    return tenths;
}

static void write_coverage(const struct page *page, const struct profile_event *event)
{
    const struct sample_counts *counts = &event->counts;

    if (is_cpu_time(event) || is_elapsed_time(event)) {
        pmcsdk_add_cell(page->out, event->name, 8, 9);
    } else {
        pmcsdk_buffer_text(page->out, "event    ");
        pmcsdk_add_fitted(page->out, event->name, 40);
        pmcsdk_buffer_text(page->out, ": ");
    }
    if (event->has_total)
        pmcsdk_buffer_printf(page->out, "%s %s, %s of it sampled",
                             AMOUNT(event->unit, counts->total),
                             is_cpu_time(event)       ? "used"
                             : is_elapsed_time(event) ? "of all threads together"
                                                      : "counted",
                             PERCENT(min_u64(counts->sampled, counts->total), counts->total));
    else
        pmcsdk_buffer_printf(page->out, "%s sampled", AMOUNT(event->unit, counts->sampled));
    pmcsdk_buffer_text(page->out, "\n");
}

static void write_rate(const struct page *page, const struct profile_event *event)
{
    const struct sample_counts *counts = &event->counts;
    const uint64_t samples = samples_in(counts), mean = counts->sampled / samples;

    if (!is_cpu_time(event) && counts->sampled == samples) {
        pmcsdk_buffer_printf(page->out, "samples  %s, one for each event\n", COUNT(samples));
        return;
    }
    if (!is_cpu_time(event)) {
        pmcsdk_buffer_printf(page->out, "samples  %s, one for %s%s\n", COUNT(samples),
                             mean == event->period ? "each " : "about each ",
                             AMOUNT(event->unit, mean));
        return;
    }
    pmcsdk_buffer_printf(page->out, "samples  %s at %s Hz", COUNT(samples),
                         COUNT(u64_of(1e9 * (double)samples / (double)counts->sampled)));
    /* A counter's periods vary by a quarter, so a few of them prove nothing. */
    if (event->period != 0 && counts->timer_samples != 0 &&
        mean > event->period + event->period / (samples < 200 ? 4 : 20))
        pmcsdk_buffer_printf(page->out, " (%s asked; the tick caps timers)",
                             COUNT((NS_PER_S + event->period / 2) / event->period));
    pmcsdk_buffer_printf(page->out, ", %s by perf, %s by timer\n", COUNT(counts->perf_samples),
                         COUNT(counts->timer_samples));
}

static void write_lock_health(const struct page *page, const struct profile_event *event)
{
    const uint64_t samples = samples_in(&event->counts);

    pmcsdk_add_cell(page->out, event->name, 8, 9);
    if (samples == 0)
        pmcsdk_buffer_text(page->out, "no thread was seen waiting for a lock\n");
    else
        pmcsdk_buffer_printf(
            page->out, "threads waited about %s for locks; %s samples, %s with whole stacks\n",
            DURATION(event->counts.sampled), COUNT(samples),
            PERCENT(excess(samples, event->truncated), samples));
}

static void write_health(const struct page *page, uint32_t index)
{
    const struct profile_event *event = &page->profile->events[index];
    const uint64_t samples = samples_in(&event->counts);
    const unsigned noise = noise_tenths(samples);

    if (is_of_heap(event)) {
        pmcsdk_write_heap_health(page, event);
        return;
    }
    if (is_of_lock_waits(event)) {
        write_lock_health(page, event);
        return;
    }
    write_coverage(page, event);
    if (samples == 0) {
        pmcsdk_buffer_text(page->out,
                           page->profile->filter != NULL ? "samples  none" : "samples  none yet");
        if (is_cpu_time(event) && event->period != 0)
            pmcsdk_buffer_printf(page->out, ": one is taken per %s of a thread's CPU time",
                                 DURATION(event->period));
        pmcsdk_buffer_text(page->out, "\n");
        return;
    }
    write_rate(page, event);
    pmcsdk_buffer_printf(page->out, "quality  %s whole stacks, %s samples dropped",
                         PERCENT(excess(samples, event->truncated), samples),
                         COUNT(event->counts.dropped));
    if (may_follow_the_tick(page->profile, event)) {
        pmcsdk_buffer_text(page->out, "; the error of a share is unknown\n");
        pmcsdk_add_wrapped(page->out, "timers   ", TICK_CAVEAT, COLUMNS);
        return;
    }
    /* The samples of `wall` differ so much in weight that their number says little. */
    if (event->period != 1 && !is_elapsed_time(event))
        pmcsdk_buffer_printf(page->out, "; by chance a share is within %u.%u points", noise / 10,
                             noise % 10);
    pmcsdk_buffer_text(page->out, "\n");
}

/* A filter does not divide the cost, so there is then no whole to hold it against. */
static void write_cost(const struct page *page)
{
    const struct profile *profile = page->profile;
    const struct profiler_cost *cost = &profile->cost;

    pmcsdk_buffer_text(page->out, "cost     ");
    if (profile->filter == NULL && running_cost_ns(cost) < profile->cpu_ns)
        pmcsdk_buffer_printf(
            page->out, "%s of the CPU time: ", PERCENT(running_cost_ns(cost), profile->cpu_ns));
    pmcsdk_buffer_printf(page->out, "our threads %s",
                         DURATION(excess(cost->threads_ns, cost->reports_ns)));
    if (cost->scopes_ns != 0)
        pmcsdk_buffer_printf(page->out, ", scopes %s", DURATION(cost->scopes_ns));
    if (cost->signals + cost->handlers_ns != 0)
        pmcsdk_buffer_printf(page->out, ", handlers %s", DURATION(cost->handlers_ns));
    if (cost->reports_ns != 0)
        pmcsdk_buffer_printf(
            page->out, "\n" INDENT "apart from that, reports and looking up their names took %s",
            DURATION(cost->reports_ns));
    if (cost->signals != 0)
        pmcsdk_buffer_printf(page->out,
                             "\n         (not measured: the kernel's delivery of %s signals)",
                             COUNT(cost->signals));
    pmcsdk_buffer_text(page->out, "\n");
}

static void write_counter(const struct page *page, const struct profile_counter *counter,
                          uint64_t estimate)
{
    const struct counter_total *total = &counter->total;

    pmcsdk_buffer_text(page->out, "counter  ");
    pmcsdk_add_fitted(page->out, counter->name, 40);
    pmcsdk_buffer_printf(page->out, ": %s", AMOUNT(counter->unit, estimate));
    if (total->running_ns != 0 && total->running_ns < total->enabled_ns)
        pmcsdk_buffer_printf(page->out, ", scaled up from %s of the time",
                             PERCENT(total->running_ns, total->enabled_ns));
    pmcsdk_buffer_text(page->out, "\n");
}

/* Those that were not counted share a line, since a machine without a PMU lacks them all. */
static void write_counters(const struct page *page)
{
    struct buffer missing = {0};
    uint64_t estimate;

    for (uint32_t i = 0; i < page->profile->counter_count; i++) {
        const struct profile_counter *counter = &page->profile->counters[i];

        if (counter_estimate(&counter->total, 0, &estimate))
            write_counter(page, counter, estimate);
        else
            pmcsdk_buffer_printf(&missing, "%s%s", missing.size != 0 ? ", " : "", counter->name);
    }
    if (missing.size != 0) {
        pmcsdk_buffer_text(&missing, ": not counted");
        pmcsdk_add_wrapped(page->out, "counter  ", pmcsdk_buffer_string(&missing), COLUMNS);
    }
    page->out->failed |= missing.failed;
    pmcsdk_buffer_free(&missing);
}

void pmcsdk_write_warnings(const struct page *page)
{
    for (uint32_t i = 0; i < page->profile->warning_count; i++)
        pmcsdk_add_wrapped(page->out, "warning  ", page->profile->warnings[i], COLUMNS);
}

static void write_heading(const struct page *page)
{
    const struct profile *profile = page->profile;

    pmcsdk_buffer_text(page->out, "pmcsdk   ");
    pmcsdk_add_fitted(page->out, base_name(profile->program), profile->process_count > 1 ? 20 : 36);
    pmcsdk_buffer_printf(page->out, " (pid %u)", profile->pid);
    if (profile->process_count > 1)
        pmcsdk_buffer_printf(page->out, " and %s more", COUNT(profile->process_count - 1));
    pmcsdk_buffer_printf(page->out, ", %s from %s UTC\n", DURATION(profile->duration_ns),
                         pmcsdk_utc_word(profile->start_unix_ns, false).text);
    if (profile->incident != NULL)
        pmcsdk_add_wrapped(page->out, "incident ", profile->incident, COLUMNS);
    if (profile->filter != NULL)
        pmcsdk_add_wrapped(page->out, "only     ", profile->filter, COLUMNS);
}

static void write_first_health(const struct page *page)
{
    if (page->profile->event_count != 0) {
        write_health(page, 0);
        write_cost(page);
    }
    write_counters(page);
    pmcsdk_write_missing_symbols(page);
    pmcsdk_write_warnings(page);
}

/* The hottest functions of `wall` are libc's waits, so they are shown only for want of others. */
static void write_samples(const struct page *page, uint32_t event)
{
    const struct profile_event *type = &page->profile->events[event];
    const bool is_wall = is_elapsed_time(type);

    if (is_of_heap(type)) {
        pmcsdk_write_heap(page, event);
        if (type->measure == MEASURES_LIVE_BYTES)
            pmcsdk_write_heap_scopes(page);
        return;
    }
    if (is_of_lock_waits(type)) {
        pmcsdk_write_lock_waits(page, event);
        return;
    }
    if (is_wall)
        pmcsdk_write_waits(page, event);
    if (!is_wall || pmcsdk_find_event(page->profile, is_cpu_time) == NO_INDEX)
        pmcsdk_write_hot_spots(page);
}

void pmcsdk_render_text(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    struct page first = {.profile = profile, .scratch = scratch, .out = out}, page = first;
    const struct now_summary now = pmcsdk_summarize_now(profile, scratch);

    if (!pmcsdk_summarize(profile, 0, scratch, &first.summary))
        return;
    write_heading(&first);
    pmcsdk_write_deadlocks(&first, &now);
    pmcsdk_buffer_text(out, now.deadlock_count != 0 ? "\n" : "");
    pmcsdk_buffer_text(out, pmcsdk_write_findings(&first, &now) ? "\n" : "");
    write_first_health(&first);
    if (profile->incident != NULL) {
        pmcsdk_buffer_text(out, "\n");
        pmcsdk_write_now(&first, &now, false);
        pmcsdk_write_seconds_before(&first);
    }
    if (first.summary.total != 0)
        write_samples(&first, 0);
    for (uint32_t i = 1; i < profile->event_count; i++) {
        if (!pmcsdk_summarize(profile, i, scratch, &page.summary))
            return;
        pmcsdk_buffer_text(out, "\n");
        write_health(&page, i);
        if (page.summary.total != 0)
            write_samples(&page, i);
    }
    pmcsdk_write_resident(&first);
    if (profile->scope_count != 0)
        pmcsdk_write_scopes(&first);
    pmcsdk_write_labels(&first);
    pmcsdk_write_threads(&first);
    pmcsdk_write_slow_calls(&first);
    if (profile->incident == NULL && profile->now_unix_ns != 0) {
        pmcsdk_buffer_text(out, "\n");
        pmcsdk_write_now(&first, &now, true);
    }
}
