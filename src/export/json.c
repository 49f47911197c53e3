/* The report for programs. docs/outputs.md describes each key. */
#include "src/export/formats.h"
#include "src/export/words.h"
#include "src/profile/summary.h"

#include <string.h>

struct json {
    struct buffer *out;
    struct buffer clean;
    bool first; /* nothing is in the open object or array yet */
    unsigned depth;
};

/* The top level and its arrays get a line per member. A key is NULL inside an array. */
static void begin_member(struct json *json, const char *key)
{
    if (!json->first)
        pmcsdk_buffer_text(json->out, json->depth <= 2 ? "," : ", ");
    if (json->depth == 1 || json->depth == 2)
        pmcsdk_buffer_printf(json->out, "\n%*s", 2 * (int)json->depth, "");
    if (key != NULL)
        pmcsdk_buffer_printf(json->out, "\"%s\": ", key);
    json->first = false;
}

static void begin(struct json *json, const char *key, const char *bracket)
{
    begin_member(json, key);
    pmcsdk_buffer_text(json->out, bracket);
    json->first = true;
    json->depth++;
}

static void end(struct json *json, const char *bracket)
{
    if (--json->depth < 2 && !json->first)
        pmcsdk_buffer_printf(json->out, "\n%*s", 2 * (int)json->depth, "");
    pmcsdk_buffer_text(json->out, bracket);
    json->first = false;
}

static void number_if(struct json *json, const char *key, bool measured, uint64_t value)
{
    begin_member(json, key);
    if (measured)
        pmcsdk_buffer_printf(json->out, "%llu", (unsigned long long)value);
    else
        pmcsdk_buffer_text(json->out, "null");
}

static void number(struct json *json, const char *key, uint64_t value)
{
    number_if(json, key, true, value);
}

static void text(struct json *json, const char *key, const char *value)
{
    if (value == NULL) {
        number_if(json, key, false, 0);
        return;
    }
    begin_member(json, key);
    json->clean.size = 0;
    pmcsdk_add_escaped(&json->clean, value, ESCAPE_INVALID);
    pmcsdk_buffer_text(json->out, "\"");
    for (const char *at = pmcsdk_buffer_string(&json->clean); *at != '\0';) {
        uint32_t code_point;
        const size_t length = pmcsdk_utf8_decode(at, &code_point);

        if (code_point == '"' || code_point == '\\')
            pmcsdk_buffer_printf(json->out, "\\%c", *at);
        else if (code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0))
            pmcsdk_buffer_printf(json->out, "\\u%04x", code_point);
        else
            pmcsdk_buffer_add(json->out, at, length);
        at += length;
    }
    pmcsdk_buffer_text(json->out, "\"");
}

static void no_counters(struct json *json)
{
    begin(json, "counters", "{");
    end(json, "}");
}

static void write_event(struct json *json, const struct profile *profile)
{
    const struct sample_counts *counts = &profile->counts;

    begin(json, NULL, "{");
    text(json, "name", "cpu");
    text(json, "source", main_source_of(counts));
    number(json, "period", profile->period_ns);
    number(json, "samples", samples_in(counts));
    number(json, "perf_samples", counts->perf_samples);
    number(json, "sampled", counts->sampled_ns);
    number(json, "unsampled", unsampled_ns_in(counts));
    number(json, "dropped", counts->dropped);
    number(json, "truncated", profile->truncated);
    end(json, "}");
}

static void write_thread(struct json *json, const struct profile_thread *thread)
{
    begin(json, NULL, "{");
    number(json, "tid", thread->tid);
    text(json, "name", thread->name);
    number(json, "count", thread->count);
    text(json, "source", main_source_of(&thread->counts));
    number(json, "cpu_ns", thread->counts.cpu_ns);
    number(json, "samples", samples_in(&thread->counts));
    number(json, "sampled_ns", thread->counts.sampled_ns);
    number(json, "unsampled_ns", unsampled_ns_in(&thread->counts));
    no_counters(json);
    end(json, "}");
}

static void write_scope(struct json *json, const struct profile *profile, uint32_t index,
                        const struct scope_heat *heat)
{
    const struct profile_scope *scope = &profile->scopes[index];
    const bool timed = scope->bucket_count != 0;
    uint32_t lineage[MAX_SCOPE_LINEAGE];
    const size_t depth = pmcsdk_scope_lineage(profile, index, lineage);

    begin(json, NULL, "{");
    begin(json, "path", "[");
    for (size_t i = 0; i < depth; i++)
        text(json, NULL, profile->scopes[lineage[i]].name);
    end(json, "]");
    number(json, "calls", scope->calls);
    number(json, "abandoned", scope->abandoned);
    number(json, "total_ns", scope->total_ns);
    number(json, "self_ns", scope->self_ns);
    number(json, "cpu_ns", scope->cpu_ns);
    number_if(json, "p50_ns", timed, pmcsdk_percentile_ns(scope, 50));
    number_if(json, "p90_ns", timed, pmcsdk_percentile_ns(scope, 90));
    number_if(json, "p99_ns", timed, pmcsdk_percentile_ns(scope, 99));
    number_if(json, "max_ns", scope->max_ns != 0 || timed, scope->max_ns);
    number(json, "sampled_ns", heat->sampled_ns);
    text(json, "top_function",
         heat->top_function != NO_INDEX ? profile->functions[heat->top_function].name : NULL);
    no_counters(json);
    end(json, "}");
}

static void write_hot_spots(struct json *json, const struct profile *profile,
                            const struct summary *summary)
{
    begin(json, "functions", "[");
    for (uint32_t i = 0; i < summary->function_count; i++) {
        const struct hot_function *hot = &summary->functions[i];
        const struct profile_function *function = &profile->functions[hot->function];

        begin(json, NULL, "{");
        text(json, "name", function->name);
        text(json, "module",
             function->module != NO_INDEX ? profile->modules[function->module].path : NULL);
        number(json, "self_ns", hot->self_ns);
        number(json, "total_ns", hot->total_ns);
        end(json, "}");
    }
    end(json, "]");

    begin(json, "lines", "[");
    for (const struct hot_line *line = summary->lines; line < summary->lines + summary->line_count;
         line++) {
        begin(json, NULL, "{");
        text(json, "file", line->frame.file);
        number(json, "line", line->frame.line);
        text(json, "function", profile->functions[line->frame.function].name);
        number(json, "self_ns", line->self_ns);
        end(json, "}");
    }
    end(json, "]");
}

void pmcsdk_render_json(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    struct json json = {.out = out, .first = true};
    struct summary summary;

    if (!pmcsdk_summarize(profile, scratch, &summary))
        return;
    begin(&json, NULL, "{");
    number(&json, "version", 1);
    text(&json, "program", profile->program);
    number(&json, "pid", profile->pid);
    number(&json, "start_unix_ns", profile->start_unix_ns);
    number(&json, "duration_ns", profile->duration_ns);
    number(&json, "profiler_cpu_ns", profile->profiler_cpu_ns);
    begin(&json, "warnings", "[");
    for (uint32_t i = 0; i < profile->warning_count; i++)
        text(&json, NULL, profile->warnings[i]);
    end(&json, "]");
    begin(&json, "events", "[");
    write_event(&json, profile);
    end(&json, "]");
    begin(&json, "threads", "[");
    for (uint32_t i = 0; i < profile->thread_count; i++)
        write_thread(&json, &profile->threads[i]);
    end(&json, "]");
    begin(&json, "scopes", "[");
    for (uint32_t i = 0; i < profile->scope_count; i++)
        write_scope(&json, profile, i, &summary.scopes[i]);
    end(&json, "]");
    begin(&json, "slow_calls", "[");
    end(&json, "]");
    write_hot_spots(&json, profile, &summary);
    end(&json, "}");
    pmcsdk_buffer_text(out, "\n");

    out->failed |= json.clean.failed;
    pmcsdk_buffer_free(&json.clean);
}
