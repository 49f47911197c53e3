/* The report for programs. docs/reference.md describes each key. */
#include "src/analysis/heap_summary.h"
#include "src/analysis/slow_summary.h"
#include "src/analysis/summary.h"
#include "src/export/formats.h"
#include "src/export/json_parts.h"
#include "src/export/words.h"

struct report {
    struct json *json;
    const struct profile *profile;
    struct summary summaries[MAX_PROFILE_EVENTS];
    struct counter_ratio ratios[MAX_RATIOS];
    size_t ratio_count;
};

static const char *function_name(const struct profile *profile, uint32_t function)
{
    return function != NO_INDEX ? profile->functions[function].name : NULL;
}

static void write_event(struct json *json, const struct profile *profile,
                        const struct profile_event *event)
{
    const struct sample_counts *counts = &event->counts;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_text(json, "name", event->name);
    pmcsdk_json_text(json, "unit", unit_name(event->unit));
    pmcsdk_json_text(json, "source",
                     is_of_heap(event)         ? "allocator"
                     : is_of_lock_waits(event) ? "observer"
                                               : main_source_of(counts));
    pmcsdk_json_number_if(json, "period", event->period != 0, event->period);
    pmcsdk_json_number(json, "samples", samples_in(counts));
    pmcsdk_json_number(json, "perf_samples", counts->perf_samples);
    pmcsdk_json_number(json, "sampled", counts->sampled);
    pmcsdk_json_number_if(json, "unsampled", event->has_total, unsampled_in(counts));
    pmcsdk_json_number(json, "dropped", counts->dropped);
    pmcsdk_json_number(json, "truncated", event->truncated);
    pmcsdk_json_text(json, "caveat", may_follow_the_tick(profile, event) ? TICK_CAVEAT : NULL);
    if (is_of_heap(event)) {
        pmcsdk_json_number(json, "error", pmcsdk_chance_error(event->variance));
        pmcsdk_json_number(json, "blocks", event->objects);
    }
    pmcsdk_json_end(json, "}");
}

static void write_estimate(struct json *json, const char *key, const struct counter_total *total,
                           uint64_t calls)
{
    uint64_t estimate;
    const bool counted = counter_estimate(total, calls, &estimate);

    pmcsdk_json_number_if(json, key, counted, estimate);
}

static void write_counter(struct json *json, const struct profile_counter *counter)
{
    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_text(json, "name", counter->name);
    pmcsdk_json_text(json, "unit", unit_name(counter->unit));
    write_estimate(json, "total", &counter->total, 0);
    pmcsdk_json_number(json, "enabled_ns", counter->total.enabled_ns);
    pmcsdk_json_number(json, "running_ns", counter->total.running_ns);
    pmcsdk_json_end(json, "}");
}

static void write_counts(const struct report *report, const struct counter_total *counters,
                         uint64_t calls)
{
    pmcsdk_json_begin(report->json, "counters", "{");
    for (uint32_t i = 0; i < report->profile->counter_count; i++)
        write_estimate(report->json, report->profile->counters[i].name, &counters[i], calls);
    pmcsdk_json_end(report->json, "}");
    for (const struct counter_ratio *ratio = report->ratios;
         ratio < report->ratios + report->ratio_count; ratio++) {
        double value;

        if (pmcsdk_ratio_value(ratio, counters, &value))
            pmcsdk_json_real(report->json, ratio->key, value);
        else
            pmcsdk_json_raw(report->json, ratio->key, "null");
    }
}

static void write_thread(const struct report *report, const struct profile_thread *thread)
{
    const struct sample_counts *counts = &thread->counts[0];
    const bool was_sampled = pmcsdk_thread_was_timed(report->profile, thread);
    struct json *json = report->json;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_number(json, "tid", thread->tid);
    pmcsdk_json_text(json, "name", thread->name);
    pmcsdk_json_text(json, "process", thread->process);
    pmcsdk_json_number(json, "count", thread->count);
    pmcsdk_json_text(json, "source", main_source_of(counts));
    pmcsdk_json_number_if(json, "cpu_ns", was_sampled, thread->cpu_ns);
    pmcsdk_json_number_if(json, "samples",
                          was_sampled && (report->profile->event_count == 0 ||
                                          is_of_threads(report->profile->events)),
                          samples_in(counts));
    if (report->profile->event_count != 0 && report->profile->events[0].unit == UNIT_NS &&
        is_of_threads(report->profile->events)) {
        pmcsdk_json_number_if(json, "sampled_ns", was_sampled, counts->sampled);
        pmcsdk_json_number_if(json, "unsampled_ns", was_sampled, unsampled_in(counts));
    }
    pmcsdk_json_begin(json, "sampled", "{");
    for (uint32_t i = 0; i < report->profile->event_count; i++)
        pmcsdk_json_number_if(json, report->profile->events[i].name,
                              was_sampled && is_of_threads(&report->profile->events[i]),
                              thread->counts[i].sampled);
    pmcsdk_json_end(json, "}");
    write_counts(report, thread->counters, 0);
    pmcsdk_json_end(json, "}");
}

static void write_latencies(struct json *json, const struct profile_scope *scope, bool is_counted)
{
    const bool timed = scope->bucket_count != 0;

    pmcsdk_json_number_if(json, "calls", is_counted, scope->times.calls);
    pmcsdk_json_number_if(json, "abandoned", is_counted, scope->abandoned);
    pmcsdk_json_number_if(json, "total_ns", is_counted, scope->times.total_ns);
    pmcsdk_json_number_if(json, "self_ns", is_counted, scope->times.self_ns);
    pmcsdk_json_number_if(json, "cpu_ns", is_counted, scope->times.cpu_ns);
    pmcsdk_json_number_if(json, "p50_ns", timed, pmcsdk_percentile_ns(scope, 50));
    pmcsdk_json_number_if(json, "p90_ns", timed, pmcsdk_percentile_ns(scope, 90));
    pmcsdk_json_number_if(json, "p99_ns", timed, pmcsdk_percentile_ns(scope, 99));
    pmcsdk_json_number_if(json, "max_ns", scope->max_ns != 0 || timed, scope->max_ns);
    pmcsdk_json_number_if(json, "slow_threshold_ns", has_threshold(scope),
                          scope->slow_threshold_ns);
    pmcsdk_json_number_if(json, "slow_calls", has_threshold(scope) && is_counted,
                          scope->slow_calls);
}

static void write_scope(const struct report *report, uint32_t index)
{
    const struct profile *profile = report->profile;
    const struct profile_scope *scope = &profile->scopes[index];
    const struct scope_heat *heat = &report->summaries[0].scopes[index];
    struct json *json = report->json;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_scope_path(json, "path", profile, index);
    write_latencies(json, scope, !profile->scopes_uncounted);
    if (profile->event_count != 0 && profile->events[0].unit == UNIT_NS)
        pmcsdk_json_number(json, "sampled_ns", heat->sampled);
    pmcsdk_json_begin(json, "sampled", "{");
    for (uint32_t i = 0; i < profile->event_count; i++)
        pmcsdk_json_number(json, profile->events[i].name,
                           report->summaries[i].scopes[index].sampled);
    pmcsdk_json_end(json, "}");
    pmcsdk_json_text(json, "top_function", function_name(profile, heat->top_function));
    write_counts(report, scope->counters, scope->times.calls);
    if (profile->counter_count != 0)
        pmcsdk_json_number(json, "counted_calls", pmcsdk_counted_calls(profile, scope));
    pmcsdk_json_end(json, "}");
}

/* ---- Hot spots: the rows of one event ---- */

typedef void row_writer(const struct report *report, uint32_t event);

static void write_weight(const struct report *report, uint32_t event, const char *key,
                         const char *key_for_time, uint64_t weight)
{
    json_weight(report->json, &report->profile->events[event], key, key_for_time, weight);
}

static void end_row(const struct report *report, uint32_t event)
{
    pmcsdk_json_text(report->json, "event", report->profile->events[event].name);
    pmcsdk_json_end(report->json, "}");
}

static void write_functions(const struct report *report, uint32_t event)
{
    const struct summary *summary = &report->summaries[event];
    const struct profile *profile = report->profile;

    for (const struct hot_function *hot = summary->functions;
         hot < summary->functions + summary->function_count; hot++) {
        const struct profile_function *function = &profile->functions[hot->function];

        pmcsdk_json_begin(report->json, NULL, "{");
        pmcsdk_json_text(report->json, "name", function->name);
        pmcsdk_json_text(report->json, "module",
                         function->module != NO_INDEX ? profile->modules[function->module].file.path
                                                      : NULL);
        write_weight(report, event, "self", "self_ns", hot->self);
        write_weight(report, event, "total", "total_ns", hot->total);
        end_row(report, event);
    }
}

static void write_lines(const struct report *report, uint32_t event)
{
    const struct summary *summary = &report->summaries[event];

    for (const struct hot_line *line = summary->lines; line < summary->lines + summary->line_count;
         line++) {
        pmcsdk_json_begin(report->json, NULL, "{");
        pmcsdk_json_text(report->json, "file", line->frame.file);
        pmcsdk_json_number(report->json, "line", line->frame.line);
        pmcsdk_json_text(report->json, "function",
                         function_name(report->profile, line->frame.function));
        write_weight(report, event, "self", "self_ns", line->self);
        end_row(report, event);
    }
}

static void write_data(const struct report *report, uint32_t event, const struct hot_datum *data,
                       size_t count)
{
    for (const struct hot_datum *datum = data; datum < data + count; datum++) {
        pmcsdk_json_begin(report->json, NULL, "{");
        if (datum->variable != NULL)
            pmcsdk_json_text(report->json, "name", datum->variable);
        pmcsdk_json_text(report->json, "mapping",
                         report->profile->modules[datum->module].file.path);
        write_weight(report, event, "self", "self_ns", datum->weight);
        pmcsdk_json_number(report->json, "samples", datum->samples);
        pmcsdk_json_number_if(report->json, "mean_latency", datum->latency != 0,
                              datum->latency / max_u64(datum->samples, 1));
        end_row(report, event);
    }
}

static void write_variables(const struct report *report, uint32_t event)
{
    const struct summary *summary = &report->summaries[event];
    write_data(report, event, summary->variables, summary->variable_count);
}

static void write_mappings(const struct report *report, uint32_t event)
{
    const struct summary *summary = &report->summaries[event];
    write_data(report, event, summary->mappings, summary->mapping_count);
}

static void write_for_each_event(const struct report *report, const char *key, row_writer *write)
{
    pmcsdk_json_begin(report->json, key, "[");
    for (uint32_t event = 0; event < report->profile->event_count; event++)
        write(report, event);
    pmcsdk_json_end(report->json, "]");
}

/* ---- The whole ---- */

static void write_heading(struct json *json, const struct profile *profile)
{
    const bool is_timed = profile->cost.signals + profile->cost.handlers_ns != 0;

    pmcsdk_json_number(json, "version", 1);
    pmcsdk_json_text(json, "program", profile->program);
    pmcsdk_json_number(json, "pid", profile->pid);
    pmcsdk_json_number(json, "processes", profile->process_count);
    pmcsdk_json_number(json, "start_unix_ns", profile->start_unix_ns);
    pmcsdk_json_number(json, "duration_ns", profile->duration_ns);
    pmcsdk_json_number_if(json, "profiler_cpu_ns", profile->event_count != 0,
                          profile->cost.threads_ns);
    pmcsdk_json_number_if(json, "reports_ns", profile->event_count != 0, profile->cost.reports_ns);
    pmcsdk_json_number_if(json, "signals", is_timed, profile->cost.signals);
    pmcsdk_json_number_if(json, "handlers_ns", is_timed, profile->cost.handlers_ns);
    pmcsdk_json_number_if(json, "scope_overhead_ns",
                          profile->event_count != 0 &&
                              (profile->cost.scopes_ns != 0 || profile->scope_count == 0),
                          profile->cost.scopes_ns);
    pmcsdk_json_text(json, "filter", profile->filter);
    pmcsdk_json_flag(json, "threads_unfiltered", pmcsdk_threads_are_unfiltered(profile));
    pmcsdk_json_warnings(json, profile);
    pmcsdk_json_begin(json, "events", "[");
    for (uint32_t i = 0; i < profile->event_count; i++)
        write_event(json, profile, &profile->events[i]);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "counters", "[");
    for (uint32_t i = 0; i < profile->counter_count; i++)
        write_counter(json, &profile->counters[i]);
    pmcsdk_json_end(json, "]");
}

void pmcsdk_render_json(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    struct json json = {.out = out, .lined_depth = 2};
    struct report report = {.json = &json, .profile = profile};

    for (uint32_t event = 0; event < max_u64(profile->event_count, 1); event++)
        if (!pmcsdk_summarize(profile, event, scratch, &report.summaries[event]))
            return;
    report.ratio_count = pmcsdk_counter_ratios(profile, report.ratios);
    pmcsdk_json_begin(&json, NULL, "{");
    write_heading(&json, profile);
    pmcsdk_json_now(&json, profile, scratch);
    pmcsdk_json_processes(&json, profile);
    pmcsdk_json_missing_symbols(&json, profile, scratch);
    pmcsdk_json_begin(&json, "threads", "[");
    for (uint32_t i = 0; i < profile->thread_count; i++)
        write_thread(&report, &profile->threads[i]);
    pmcsdk_json_end(&json, "]");
    pmcsdk_json_begin(&json, "scopes", "[");
    for (uint32_t i = 0; i < profile->scope_count; i++)
        write_scope(&report, i);
    pmcsdk_json_end(&json, "]");
    pmcsdk_json_slow_calls(&json, profile, scratch);
    pmcsdk_json_label_totals(&json, profile, scratch);
    pmcsdk_json_wall_lines(&json, profile, scratch);
    pmcsdk_json_heap(&json, profile, scratch);
    write_for_each_event(&report, "functions", write_functions);
    write_for_each_event(&report, "lines", write_lines);
    write_for_each_event(&report, "variables", write_variables);
    write_for_each_event(&report, "mappings", write_mappings);
    pmcsdk_json_end(&json, "}");
    pmcsdk_buffer_text(out, "\n");
}
