/* All of a profile but its stacks. Estimates, ratios and percentiles are worked out here, so that
 * the page agrees with the other reports. */
#include "src/analysis/heap_summary.h"
#include "src/analysis/summary.h"
#include "src/export/html/data.h"
#include "src/export/words.h"

struct writer {
    struct json *json;
    const struct profile *profile;
    struct counter_ratio ratios[MAX_RATIOS];
    size_t ratio_count;
};

static void write_counts(struct json *json, const char *key, const struct sample_counts *counts,
                         bool has_total)
{
    pmcsdk_json_begin(json, key, "{");
    pmcsdk_json_number(json, "timer_samples", counts->timer_samples);
    pmcsdk_json_number(json, "perf_samples", counts->perf_samples);
    pmcsdk_json_number(json, "dropped", counts->dropped);
    pmcsdk_json_number(json, "sampled", counts->sampled);
    pmcsdk_json_number_if(json, "total", has_total, counts->total);
    pmcsdk_json_text(json, "source", main_source_of(counts));
    pmcsdk_json_end(json, "}");
}

static void write_events(struct json *json, const struct profile *profile)
{
    static const char *const measures[] = {
        [MEASURES_OCCURRENCES] = "occurrences",   [MEASURES_CPU_TIME] = "cpu_time",
        [MEASURES_ELAPSED_TIME] = "elapsed_time", [MEASURES_ALLOCATED_BYTES] = "allocated_bytes",
        [MEASURES_LIVE_BYTES] = "live_bytes",     [MEASURES_PEAK_BYTES] = "peak_bytes",
        [MEASURES_LOCK_WAITS] = "lock_waits",     [MEASURES_BRANCHES] = "branches"};

    pmcsdk_json_begin(json, "events", "[");
    for (uint32_t i = 0; i < profile->event_count; i++) {
        const struct profile_event *event = &profile->events[i];

        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "name", event->name);
        pmcsdk_json_text(json, "unit", unit_name(event->unit));
        pmcsdk_json_text(json, "measures", measures[event->measure]);
        pmcsdk_json_number(json, "period", event->period);
        pmcsdk_json_number(json, "truncated", event->truncated);
        pmcsdk_json_number(json, "objects", event->objects);
        pmcsdk_json_number(json, "variance", event->variance);
        pmcsdk_json_text(json, "caveat", may_follow_the_tick(profile, event) ? TICK_CAVEAT : NULL);
        write_counts(json, "counts", &event->counts, event->has_total);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

/* `calls` is 0 outside scopes. */
static void write_readings(const struct writer *writer, const struct counter_total *totals,
                           uint64_t calls)
{
    struct json *json = writer->json;
    const uint32_t count = writer->profile->counter_count;
    uint64_t estimate;
    double ratio;

    pmcsdk_json_begin(json, "readings", "{");
    pmcsdk_json_begin(json, "counters", "[");
    for (uint32_t i = 0; i < count; i++) {
        const bool counted = counter_estimate(&totals[i], calls, &estimate);
        pmcsdk_json_number_if(json, NULL, counted, estimate);
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "unscaled", "[");
    for (uint32_t i = 0; i < count; i++)
        pmcsdk_json_number(json, NULL, totals[i].value);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "ratios", "[");
    for (size_t i = 0; i < writer->ratio_count; i++) {
        if (pmcsdk_ratio_value(&writer->ratios[i], totals, &ratio))
            pmcsdk_json_real(json, NULL, ratio);
        else
            pmcsdk_json_number_if(json, NULL, false, 0);
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_json_end(json, "}");
}

static void write_counters(const struct writer *writer, struct arena *scratch)
{
    struct json *json = writer->json;
    const struct profile *profile = writer->profile;
    struct counter_total *totals = ARENA_NEW(scratch, struct counter_total, profile->counter_count);

    if (totals == NULL)
        return;
    pmcsdk_json_begin(json, "counters", "[");
    for (uint32_t i = 0; i < profile->counter_count; i++) {
        totals[i] = profile->counters[i].total;
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "name", profile->counters[i].name);
        pmcsdk_json_text(json, "unit", unit_name(profile->counters[i].unit));
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "ratios", "[");
    for (size_t i = 0; i < writer->ratio_count; i++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "name", writer->ratios[i].name);
        pmcsdk_json_flag(json, "is_percentage", writer->ratios[i].is_percentage);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
    write_readings(writer, totals, 0);
}

static void write_modules(struct json *json, const struct profile *profile)
{
    static const char *const kinds[] = {[MODULE_LIBRARY] = "library",
                                        [MODULE_EXECUTABLE] = "executable",
                                        [MODULE_KERNEL] = "kernel",
                                        [MODULE_MAPPING] = "mapping"};

    pmcsdk_json_begin(json, "modules", "[");
    for (uint32_t i = 0; i < profile->module_count; i++) {
        const struct profile_module *module = &profile->modules[i];

        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "path", module->file.path);
        pmcsdk_json_text(json, "kind", kinds[module->file.kind]);
        pmcsdk_json_text(json, "build_id", module->file.build_id);
        pmcsdk_json_flag(json, "all_named", module->all_named);
        pmcsdk_json_flag(json, "has_lines", module->has_lines);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

static void write_listings(struct json *json, const struct profile *profile)
{
    pmcsdk_json_begin(json, "listings", "[");
    for (uint32_t i = 0; i < profile->listing_count; i++) {
        const struct listing *listing = &profile->listings[i];

        if (listing->lines == NULL)
            continue;
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_number(json, "func", listing->function);
        pmcsdk_json_text(json, "file", listing->file);
        pmcsdk_json_number(json, "first_line", listing->first_line);
        pmcsdk_json_flag(json, "is_newer", listing->is_newer);
        pmcsdk_json_begin(json, "lines", "[");
        for (uint32_t line = listing->first_line; line <= listing->last_line; line++)
            pmcsdk_json_text(json, NULL, listing->lines[line - listing->first_line]);
        pmcsdk_json_end(json, "]");
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

static void write_times(struct json *json, const struct scope_times *times)
{
    pmcsdk_json_begin(json, "times", "{");
    pmcsdk_json_number(json, "calls", times->calls);
    pmcsdk_json_number(json, "total_ns", times->total_ns);
    pmcsdk_json_number(json, "self_ns", times->self_ns);
    pmcsdk_json_number(json, "cpu_ns", times->cpu_ns);
    pmcsdk_json_end(json, "}");
}

static void write_latency(struct json *json, const struct profile_scope *scope)
{
    if (scope->bucket_count == 0) {
        pmcsdk_json_number_if(json, "latency", false, 0);
        return;
    }
    pmcsdk_json_begin(json, "latency", "{");
    pmcsdk_json_number(json, "p50_ns", pmcsdk_percentile_ns(scope, 50));
    pmcsdk_json_number(json, "p90_ns", pmcsdk_percentile_ns(scope, 90));
    pmcsdk_json_number(json, "p99_ns", pmcsdk_percentile_ns(scope, 99));
    pmcsdk_json_begin(json, "buckets", "[");
    for (uint32_t i = 0; i < scope->bucket_count; i++) {
        pmcsdk_json_begin(json, NULL, "[");
        pmcsdk_json_number(json, NULL, scope->buckets[i].ns);
        pmcsdk_json_number(json, NULL, scope->buckets[i].calls);
        pmcsdk_json_end(json, "]");
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_json_end(json, "}");
}

static void write_scope(const struct writer *writer, const struct profile_scope *scope)
{
    struct json *json = writer->json;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_text(json, "name", scope->name);
    json_index(json, "parent", scope->parent);
    write_times(json, &scope->times);
    pmcsdk_json_number(json, "abandoned", scope->abandoned);
    pmcsdk_json_number_if(json, "max_ns", scope->max_ns != 0, scope->max_ns);
    write_latency(json, scope);
    pmcsdk_json_number_if(json, "slow_threshold_ns", scope->slow_threshold_ns != 0,
                          scope->slow_threshold_ns);
    pmcsdk_json_number(json, "slow_calls", scope->slow_calls);
    pmcsdk_json_begin(json, "shares", "[");
    for (uint32_t i = 0; i < scope->share_count; i++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "thread", scope->shares[i].thread);
        pmcsdk_json_text(json, "process", scope->shares[i].process);
        write_times(json, &scope->shares[i].times);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
    write_readings(writer, scope->counters, scope->times.calls);
    pmcsdk_json_end(json, "}");
}

static void write_thread(const struct writer *writer, const struct profile_thread *thread)
{
    struct json *json = writer->json;

    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_text(json, "name", thread->name);
    pmcsdk_json_text(json, "process", thread->process);
    pmcsdk_json_number(json, "tid", thread->tid);
    pmcsdk_json_number(json, "count", thread->count);
    pmcsdk_json_number_if(json, "cpu_ns", pmcsdk_thread_was_timed(writer->profile, thread),
                          thread->cpu_ns);
    pmcsdk_json_begin(json, "counts", "[");
    for (uint32_t i = 0; i < writer->profile->event_count; i++)
        write_counts(json, NULL, &thread->counts[i], writer->profile->events[i].has_total);
    pmcsdk_json_end(json, "]");
    write_readings(writer, thread->counters, 0);
    pmcsdk_json_end(json, "}");
}

static void write_slow_call(struct json *json, const struct profile *profile,
                            const struct slow_call *call)
{
    pmcsdk_json_begin(json, NULL, "{");
    pmcsdk_json_number(json, "scope", call->scope);
    pmcsdk_json_text(json, "start_utc", pmcsdk_utc_ms_word(call->start_unix_ns).text);
    pmcsdk_json_call_facts(json, call);
    pmcsdk_html_call_waits(json, profile, call);
    pmcsdk_json_begin(json, "parts", "[");
    for (uint32_t i = 0; i < call->part_count; i++) {
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_number(json, "scope", call->parts[i].scope);
        pmcsdk_json_number(json, "calls", call->parts[i].calls);
        pmcsdk_json_number(json, "total_ns", call->parts[i].total_ns);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
    pmcsdk_json_end(json, "}");
}

static void write_resident(struct json *json, const struct resident *resident)
{
    pmcsdk_json_begin(json, "resident", "[");
    for (size_t i = 0; i < RESIDENT_PARTS; i++) {
        if (resident->bytes[i] == 0)
            continue;
        pmcsdk_json_begin(json, NULL, "{");
        pmcsdk_json_text(json, "words", pmcsdk_resident_words[i].words);
        pmcsdk_json_number(json, "bytes", resident->bytes[i]);
        pmcsdk_json_end(json, "}");
    }
    pmcsdk_json_end(json, "]");
}

static void write_origin(struct json *json, const struct profile *profile)
{
    pmcsdk_json_text(json, "program", profile->program);
    pmcsdk_json_number(json, "pid", profile->pid);
    pmcsdk_json_number(json, "process_count", profile->process_count);
    pmcsdk_json_text(json, "start_utc", pmcsdk_utc_word(profile->start_unix_ns, false).text);
    pmcsdk_json_number(json, "duration_ns", profile->duration_ns);
    pmcsdk_json_number(json, "cpu_ns", profile->cpu_ns);
    pmcsdk_json_number(json, "cost_ns", running_cost_ns(&profile->cost));
    pmcsdk_json_number(json, "reports_ns", profile->cost.reports_ns);
    pmcsdk_json_flag(json, "is_served", profile->is_served);
    pmcsdk_json_processes(json, profile);
    pmcsdk_json_text(json, "filter", profile->filter);
    pmcsdk_json_flag(json, "scopes_uncounted", profile->scopes_uncounted);
    pmcsdk_json_flag(json, "threads_unfiltered", pmcsdk_threads_are_unfiltered(profile));
    pmcsdk_json_warnings(json, profile);
}

void pmcsdk_html_profile_data(struct json *json, const struct profile *profile,
                              struct arena *scratch)
{
    struct writer writer = {.json = json, .profile = profile};

    writer.ratio_count = pmcsdk_counter_ratios(profile, writer.ratios);
    write_origin(json, profile);
    write_events(json, profile);
    write_counters(&writer, scratch);
    write_resident(json, &profile->resident);
    write_modules(json, profile);
    pmcsdk_json_missing_symbols(json, profile, scratch);
    write_listings(json, profile);
    pmcsdk_html_now_data(json, profile, scratch);
    pmcsdk_json_begin(json, "scopes", "[");
    for (uint32_t i = 0; i < profile->scope_count; i++)
        write_scope(&writer, &profile->scopes[i]);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "threads", "[");
    for (uint32_t i = 0; i < profile->thread_count; i++)
        write_thread(&writer, &profile->threads[i]);
    pmcsdk_json_end(json, "]");
    pmcsdk_json_begin(json, "slow_calls", "[");
    for (uint32_t i = 0; i < profile->slow_call_count; i++)
        write_slow_call(json, profile, &profile->slow_calls[i]);
    pmcsdk_json_end(json, "]");
}
