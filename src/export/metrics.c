/* Which series a profile has. metrics_writer.c has their syntax. */
#include "src/export/metrics.h"

#include "src/analysis/heap_summary.h"
#include "src/analysis/summary.h"
#include "src/base/sums.h"
#include "src/export/metrics_writer.h"
#include "src/export/words.h"

#include <string.h>

enum { MAX_LABEL_BYTES = 256 };

/* An exemplar's keys and values may have 128 characters in all. */
#define TRACE_KEY "trace_id"
enum { MAX_TRACE_BYTES = 128 - (sizeof TRACE_KEY - 1) };

/* 1, 2.5 and 5 times each power of ten, from 1 us to 100 s. They are the same in every process and
 * every release, or histograms could not be added up. */
enum { BOUNDS = 25 };

static uint64_t bound_ns(size_t index)
{
    static const uint64_t first[] = {1000, 2500, 5000};
    uint64_t ns = first[index % COUNT_OF(first)];

    for (size_t i = 0; i < index / COUNT_OF(first); i++)
        ns *= 10;
    return ns;
}

/* The scopes of one label: "a/b" may be a name or a path. */
struct series_sums {
    struct scope_times times;
    uint64_t abandoned, slow_calls, slow_threshold_ns;
    uint64_t open_calls, oldest_open_ns;
    uint64_t buckets[BOUNDS + 1];
    const struct slow_call *exemplars[BOUNDS + 1];
    uint64_t counts[MAX_PROFILE_COUNTERS];
    bool is_counted[MAX_PROFILE_COUNTERS];
    bool began_again; /* since the last scrape, because a fold has taken its earlier calls */
};

struct page {
    struct metrics_writer writer;
    const struct profile *profile;
    struct table scopes; /* a label's value -> struct series_sums */
    struct buffer text;
};

static void add_event_label(struct page *page, const char *name)
{
    page->text.size = 0;
    pmcsdk_add_escaped(&page->text, name, ESCAPE_CONTROLS);
    pmcsdk_metrics_label(&page->writer, "event", pmcsdk_buffer_string(&page->text));
}

/* ---- Choosing the scopes ---- */

static void add_scope(struct series_sums *sums, const struct profile *profile,
                      const struct profile_scope *scope)
{
    size_t bound = 0;

    ADD_SUMS(&sums->times, &scope->times);
    sums->abandoned += scope->abandoned;
    sums->slow_calls += scope->slow_calls;
    sums->slow_threshold_ns = max_u64(sums->slow_threshold_ns, scope->slow_threshold_ns);
    for (uint32_t i = 0; i < scope->bucket_count; i++) {
        while (bound < BOUNDS && scope->buckets[i].ns > bound_ns(bound))
            bound++;
        sums->buckets[bound] += scope->buckets[i].calls;
    }
    for (uint32_t i = 0; i < profile->counter_count; i++) {
        uint64_t count = 0;

        sums->is_counted[i] |= counter_estimate(&scope->counters[i], scope->times.calls, &count);
        sums->counts[i] += count;
    }
}

/* For the path in `text`; NULL if it has no series. A label keeps its series once it has them, so
 * there are only so many over a process's life. */
static struct series_sums *admit_path(struct page *page)
{
    struct table *known = &page->writer.history->scopes;
    char label[MAX_LABEL_BYTES];

    pmcsdk_utf8_escape(label, sizeof label, pmcsdk_buffer_string(&page->text), ESCAPE_CONTROLS);
    if ((known->count < MAX_METRIC_SCOPES ? pmcsdk_table_intern(known, label, strlen(label))
                                          : pmcsdk_table_find(known, label, strlen(label))) == NULL)
        return NULL;

    struct table_entry *entry = pmcsdk_table_intern(&page->scopes, label, strlen(label));
    return entry != NULL ? entry_value(entry) : NULL;
}

static bool admit_scope(struct page *page, uint32_t scope)
{
    page->text.size = 0;
    pmcsdk_scope_path(&page->text, page->profile, scope);
    struct series_sums *sums = admit_path(page);

    if (sums != NULL)
        add_scope(sums, page->profile, &page->profile->scopes[scope]);
    return sums != NULL;
}

/* A call that hangs may be the first of its scope, which then has nothing else. */
static void admit_open_calls(struct page *page, const struct profile_activity *activity)
{
    page->text.size = 0;
    for (uint32_t i = 0; i < activity->call_count; i++) {
        const struct open_call *call = &activity->calls[i];

        pmcsdk_buffer_printf(&page->text, "%s%s", i > 0 ? "/" : "", call->name);
        struct series_sums *sums = call->open_ns != OPEN_TIME_UNKNOWN ? admit_path(page) : NULL;

        if (sums != NULL) {
            sums->open_calls += activity->facts.count;
            sums->oldest_open_ns = max_u64(sums->oldest_open_ns, call->open_ns);
        }
    }
}

/* NULL unless it has one that an exemplar can hold as it is. */
static const char *trace_of(const struct slow_call *call)
{
    char escaped[MAX_TRACE_BYTES + 1];

    for (uint32_t i = 0; i < call->labels.count; i++) {
        const struct label *label = &call->labels.labels[i];

        if (strcmp(label->key, TRACE_KEY) != 0)
            continue;
        pmcsdk_utf8_escape(escaped, sizeof escaped, label->value, ESCAPE_CONTROLS);
        return strcmp(escaped, label->value) == 0 ? label->value : NULL;
    }
    return NULL;
}

/* A bucket has the latest of its calls that were kept. */
static void admit_exemplar(struct page *page, const struct slow_call *call)
{
    size_t bound = 0;

    page->text.size = 0;
    pmcsdk_scope_path(&page->text, page->profile, call->scope);
    struct series_sums *sums = trace_of(call) != NULL ? admit_path(page) : NULL;

    while (bound < BOUNDS && call->total_ns > bound_ns(bound))
        bound++;
    if (sums != NULL && (sums->exemplars[bound] == NULL ||
                         sums->exemplars[bound]->start_unix_ns < call->start_unix_ns))
        sums->exemplars[bound] = call;
}

/* The outer ones go first, since they hold the others. Returns how many found no room. */
static uint32_t admit_scopes(struct page *page)
{
    const struct profile *profile = page->profile;
    uint32_t *depths = ARENA_NEW(page->scopes.arena, uint32_t, profile->scope_count);
    uint32_t left_out = 0;

    for (uint32_t i = 0; depths != NULL && i < profile->scope_count; i++)
        depths[i] =
            profile->scopes[i].parent != NO_INDEX ? depths[profile->scopes[i].parent] + 1 : 0;
    for (uint32_t depth = 0, seen = 0; depths != NULL && seen < profile->scope_count; depth++) {
        for (uint32_t i = 0; i < profile->scope_count; i++) {
            seen += depths[i] == depth;
            left_out += depths[i] == depth && !admit_scope(page, i);
        }
    }
    return left_out;
}

/* ---- Their series ---- */

static const struct series_sums *sums_of(const struct page *page, uint32_t scope)
{
    return entry_value(page->scopes.entries[scope]);
}

static void begin_scope_series(struct page *page, const char *suffix, uint32_t scope)
{
    pmcsdk_metrics_begin_series(&page->writer, suffix);
    page->writer.may_fall = sums_of(page, scope)->began_again;
    pmcsdk_metrics_label(&page->writer, "scope", entry_key(page->scopes.entries[scope]));
}

static void put_histogram(struct page *page, uint32_t scope)
{
    uint64_t calls = 0;

    for (size_t bound = 0; bound <= BOUNDS; bound++) {
        const struct slow_call *slow = sums_of(page, scope)->exemplars[bound];

        page->text.size = 0;
        if (bound < BOUNDS)
            pmcsdk_metrics_amount(&page->text, UNIT_NS, bound_ns(bound));
        else
            pmcsdk_buffer_text(&page->text, "+Inf");
        begin_scope_series(page, "_bucket", scope);
        pmcsdk_metrics_label(&page->writer, "le", pmcsdk_buffer_string(&page->text));
        pmcsdk_metrics_end_series(&page->writer, UNIT_COUNT,
                                  calls += sums_of(page, scope)->buckets[bound]);
        if (slow != NULL)
            pmcsdk_metrics_exemplar(&page->writer, TRACE_KEY, trace_of(slow), slow->total_ns,
                                    slow->start_unix_ns + slow->total_ns);
    }
    begin_scope_series(page, "_sum", scope);
    pmcsdk_metrics_end_series(&page->writer, UNIT_NS, sums_of(page, scope)->times.total_ns);
    begin_scope_series(page, "_count", scope);
    pmcsdk_metrics_end_series(&page->writer, UNIT_COUNT, calls);
}

static void put_scope_totals(struct page *page)
{
    static const struct column {
        const char *name, *type;
        size_t offset;
        enum value_unit unit;
        bool needs_threshold;
        const char *help;
    } columns[] = {
        {"scope_calls_total", "counter", offsetof(struct series_sums, times.calls), UNIT_COUNT,
         false, "Finished calls of a scope, with the recursive ones, which are not timed."},
        {"scope_self_seconds_total", "counter", offsetof(struct series_sums, times.self_ns),
         UNIT_NS, false, "Time in a scope and outside its children."},
        {"scope_cpu_seconds_total", "counter", offsetof(struct series_sums, times.cpu_ns), UNIT_NS,
         false, "CPU time in a scope and its children."},
        {"scope_abandoned_calls_total", "counter", offsetof(struct series_sums, abandoned),
         UNIT_COUNT, false, "Calls that were left by longjmp or by the end of their thread."},
        {"scope_open_calls", "gauge", offsetof(struct series_sums, open_calls), UNIT_COUNT, false,
         "Calls that have begun and not ended, on threads and in suspended tasks."},
        {"scope_oldest_open_seconds", "gauge", offsetof(struct series_sums, oldest_open_ns),
         UNIT_NS, false, "How long the oldest of those has been open."},
        {"scope_slow_calls_total", "counter", offsetof(struct series_sums, slow_calls), UNIT_COUNT,
         true, "Calls that took longer than their threshold."},
        {"scope_slow_threshold_seconds", "gauge", offsetof(struct series_sums, slow_threshold_ns),
         UNIT_NS, true, "The threshold that PMCSDK_SLOW gives a scope."},
    };

    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
        pmcsdk_metrics_family(&page->writer, column->name, column->type, column->unit,
                              column->help);
        for (uint32_t i = 0; i < page->scopes.count; i++) {
            const void *value = (const char *)sums_of(page, i) + column->offset;

            if (column->needs_threshold && sums_of(page, i)->slow_threshold_ns == 0)
                continue;
            begin_scope_series(page, "", i);
            pmcsdk_metrics_end_series(&page->writer, column->unit, *(const uint64_t *)value);
        }
    }
}

/* Those of the family's unit. One that was never counted has no series, rather than a zero. */
static void put_scope_counters(struct page *page)
{
    for (uint32_t counter = 0; counter < page->profile->counter_count; counter++) {
        const struct profile_counter *what = &page->profile->counters[counter];

        for (uint32_t i = 0; i < page->scopes.count && what->unit == page->writer.unit; i++) {
            if (!sums_of(page, i)->is_counted[counter])
                continue;
            begin_scope_series(page, "", i);
            add_event_label(page, what->name);
            pmcsdk_metrics_end_series(&page->writer, page->writer.unit,
                                      sums_of(page, i)->counts[counter]);
        }
    }
}

static void note_scopes_that_began_again(const struct page *page)
{
    for (uint32_t i = 0; i < page->scopes.count; i++) {
        struct table_entry *scope = page->scopes.entries[i];
        struct series_sums *sums = entry_value(scope);
        uint64_t *last_calls = entry_value(
            pmcsdk_table_find(&page->writer.history->scopes, entry_key(scope), scope->key_bytes));

        sums->began_again = sums->times.calls < *last_calls;
        *last_calls = sums->times.calls;
    }
}

static void put_scopes(struct page *page)
{
    const uint32_t left_out = admit_scopes(page);

    for (uint32_t i = 0; i < page->profile->activity_count; i++)
        admit_open_calls(page, &page->profile->activities[i]);
    for (uint32_t i = 0; i < page->profile->slow_call_count && page->writer.dialect == OPENMETRICS;
         i++)
        admit_exemplar(page, &page->profile->slow_calls[i]);
    note_scopes_that_began_again(page);
    pmcsdk_metrics_family(&page->writer, "scope_duration_seconds", "histogram", UNIT_NS,
                          "How long the calls of a scope took.");
    for (uint32_t i = 0; i < page->scopes.count; i++)
        put_histogram(page, i);
    put_scope_totals(page);
    pmcsdk_metrics_family(&page->writer, "scope_events_total", "counter", UNIT_COUNT,
                          "Events of PMCSDK_SCOPE_COUNTERS in a scope and its children.");
    put_scope_counters(page);
    pmcsdk_metrics_family(&page->writer, "scope_event_seconds_total", "counter", UNIT_NS,
                          "Clocks of PMCSDK_SCOPE_COUNTERS in a scope and its children.");
    put_scope_counters(page);
    pmcsdk_metrics_family(&page->writer, "scope_event_bytes_total", "counter", UNIT_BYTES,
                          "Bytes of PMCSDK_SCOPE_COUNTERS in a scope and its children.");
    put_scope_counters(page);
    pmcsdk_metrics_single(&page->writer, "scopes_left_out", "gauge", UNIT_COUNT,
                          "Scopes that have no series, because too many others have.", left_out);
}

/* ---- The process, and our own health ---- */

static void put_of_event(struct page *page, const char *event, uint64_t value)
{
    pmcsdk_metrics_begin_series(&page->writer, "");
    add_event_label(page, event);
    pmcsdk_metrics_end_series(&page->writer, page->writer.unit, value);
}

static void put_counters(struct page *page)
{
    for (uint32_t i = 0; i < page->profile->counter_count; i++) {
        const struct profile_counter *counter = &page->profile->counters[i];
        uint64_t count = 0;

        if (counter->unit == page->writer.unit && counter_estimate(&counter->total, 0, &count))
            put_of_event(page, counter->name, count);
    }
}

static void put_sampling(struct page *page)
{
    const struct profile_event *first = page->profile->events;
    const struct profile_event *end = first + page->profile->event_count;

    pmcsdk_metrics_family(&page->writer, "samples_total", "counter", UNIT_COUNT,
                          "Samples that were taken.");
    for (const struct profile_event *event = first; event < end; event++)
        if (combine_of(event->measure) == COMBINE_SUM)
            put_of_event(page, event->name, samples_in(&event->counts));
    pmcsdk_metrics_family(&page->writer, "samples_dropped_total", "counter", UNIT_COUNT,
                          "Samples that were lost because the profiler fell behind.");
    for (const struct profile_event *event = first; event < end; event++)
        if (combine_of(event->measure) == COMBINE_SUM)
            put_of_event(page, event->name, event->counts.dropped);
    pmcsdk_metrics_family(&page->writer, "samples_truncated_total", "counter", UNIT_COUNT,
                          "Samples whose stacks do not reach their root.");
    for (const struct profile_event *event = first; event < end; event++)
        if (combine_of(event->measure) == COMBINE_SUM)
            put_of_event(page, event->name, event->truncated);
    pmcsdk_metrics_family(&page->writer, "sampled_seconds_total", "counter", UNIT_NS,
                          "The time that the samples of a clock stand for.");
    for (const struct profile_event *event = first; event < end; event++)
        if (event->unit == UNIT_NS)
            put_of_event(page, event->name, event->counts.sampled);
    pmcsdk_metrics_family(&page->writer, "unsampled_seconds", "gauge", UNIT_NS,
                          "The time of a clock that no sample stands for, so far.");
    for (const struct profile_event *event = first; event < end; event++)
        if (event->unit == UNIT_NS && event->has_total)
            put_of_event(page, event->name, unsampled_in(&event->counts));
}

static void put_memory(struct page *page)
{
    static const struct {
        enum measure measure;
        const char *name, *type, *help;
    } totals[] = {
        {MEASURES_LIVE_BYTES, "heap_live_bytes", "gauge", "An estimate of the live heap."},
        {MEASURES_PEAK_BYTES, "heap_peak_bytes", "gauge", "The most that it has been."},
        {MEASURES_ALLOCATED_BYTES, "heap_allocated_bytes_total", "counter",
         "An estimate of all that was allocated."}};
    const struct profile *profile = page->profile;

    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        const uint32_t event = pmcsdk_event_measuring(profile, totals[i].measure);

        if (event != NO_INDEX)
            pmcsdk_metrics_single(&page->writer, totals[i].name, totals[i].type, UNIT_BYTES,
                                  totals[i].help, profile->events[event].counts.sampled);
    }
    pmcsdk_metrics_family(&page->writer, "resident_bytes", "gauge", UNIT_BYTES,
                          "Parts of the resident size, which add up to the kernel's figure.");
    for (size_t i = 0; i < RESIDENT_PARTS && HAS_SUMS(&profile->resident); i++) {
        pmcsdk_metrics_begin_series(&page->writer, "");
        pmcsdk_metrics_label(&page->writer, "part", pmcsdk_resident_words[i].key);
        pmcsdk_metrics_end_series(&page->writer, UNIT_BYTES, profile->resident.bytes[i]);
    }
}

static void put_process(struct page *page, const struct profiler_health *health)
{
    const struct profile *profile = page->profile;

    pmcsdk_metrics_family(&page->writer, "events_total", "counter", UNIT_COUNT,
                          "Events of PMCSDK_SCOPE_COUNTERS in all threads.");
    put_counters(page);
    pmcsdk_metrics_family(&page->writer, "event_seconds_total", "counter", UNIT_NS,
                          "Clocks of PMCSDK_SCOPE_COUNTERS in all threads.");
    put_counters(page);
    pmcsdk_metrics_family(&page->writer, "event_bytes_total", "counter", UNIT_BYTES,
                          "Bytes of PMCSDK_SCOPE_COUNTERS in all threads.");
    put_counters(page);
    pmcsdk_metrics_single(&page->writer, "host_cpu_seconds_total", "counter", UNIT_NS,
                          "CPU time of the program's own threads.", profile->cpu_ns);
    pmcsdk_metrics_single(&page->writer, "profiler_cpu_seconds_total", "counter", UNIT_NS,
                          "CPU time of the profiler's threads.", profile->cost.threads_ns);
    pmcsdk_metrics_single(&page->writer, "handler_seconds_total", "counter", UNIT_NS,
                          "Time of the program's threads in the profiler's signal handler.",
                          profile->cost.handlers_ns);
    pmcsdk_metrics_single(&page->writer, "scope_overhead_seconds_total", "counter", UNIT_NS,
                          "Time of the program's threads in entering and leaving scopes.",
                          profile->cost.scopes_ns);
    put_sampling(page);
    put_memory(page);
    pmcsdk_metrics_single(&page->writer, "memory_bytes", "gauge", UNIT_COUNT,
                          "Memory that the collected data take.", health->memory_bytes);
    pmcsdk_metrics_single(&page->writer, "memory_limit_bytes", "gauge", UNIT_COUNT,
                          "The cap on that, from PMCSDK_MEMORY.", health->memory_limit_bytes);
    pmcsdk_metrics_single(&page->writer, "warnings", "gauge", UNIT_COUNT,
                          "Things that the profiler could not do as asked; any report names them.",
                          health->warnings);
    pmcsdk_metrics_single(&page->writer, "start_time_seconds", "gauge", UNIT_NS,
                          "When the profile was started or last reset, in Unix time.",
                          profile->start_unix_ns);
}

void pmcsdk_metrics_forget(struct metrics_history *history)
{
    pmcsdk_arena_clear(&history->arena);
    history->scopes = table_in(&history->arena, sizeof(uint64_t));
    history->highest = table_in(&history->arena, sizeof(uint64_t));
}

void pmcsdk_render_metrics(const struct profile *profile, const struct profiler_health *health,
                           enum metrics_dialect dialect, struct metrics_history *history,
                           struct arena *scratch, struct buffer *out)
{
    struct page page = {.writer = {.out = out, .dialect = dialect, .history = history},
                        .profile = profile,
                        .scopes = table_in(scratch, sizeof(struct series_sums))};

    if (history->scopes.arena == NULL)
        pmcsdk_metrics_forget(history);
    history->arena.failed = false;
    put_scopes(&page);
    put_process(&page, health);
    pmcsdk_buffer_text(out, dialect == OPENMETRICS ? "# EOF\n" : "");
    out->failed |= page.text.failed || history->arena.failed;
    pmcsdk_buffer_free(&page.text);
}
