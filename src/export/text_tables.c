/* The scopes, processes, threads and counters of the text report. */
#include "src/export/text_page.h"

#include <string.h>

enum {
    SCOPE_ROWS = 12,
    PROCESS_ROWS = 8,
    THREAD_ROWS = 5,
    SCOPE_NAME_COLUMNS = 16,
    SCOPE_FUNCTION_COLUMNS = 18
};

/* A row of a table that may have counters. */
struct row {
    const char *name;
    size_t indent;
    const struct profile_scope *scope; /* NULL for a thread */
    const struct counter_total *counters;
};

/* Tight, so that eight columns of figures leave room for two names. */
void pmcsdk_add_time(const struct page *page, bool measured, uint64_t ns)
{
    pmcsdk_buffer_printf(page->out, " %7s", measured ? pmcsdk_tight_duration_word(ns).text : "-");
}

void pmcsdk_write_more(const struct page *page, uint64_t rows)
{
    pmcsdk_buffer_printf(page->out, "and %s more, which a .json report lists\n", COUNT(rows));
}

static void add_name(const struct page *page, const struct row *row, size_t columns)
{
    const size_t indent = min_u64(row->indent, columns / 2);

    pmcsdk_add_padding(page->out, 0, indent);
    pmcsdk_add_padding(page->out,
                       indent + pmcsdk_add_fitted(page->out, row->name, columns - indent), columns);
}

/* ---- Counters ---- */

/* The ratios come first, and then the counters. One that no row has is left out. */
struct counter_columns {
    struct counter_ratio ratios[MAX_RATIOS];
    size_t ratio_count;
    size_t shown[MAX_RATIOS + MAX_PROFILE_COUNTERS], count;
};

static const char *title_of(const struct page *page, const struct counter_columns *columns,
                            size_t column)
{
    const size_t i = columns->shown[column];

    return i < columns->ratio_count ? columns->ratios[i].name
                                    : page->profile->counters[i - columns->ratio_count].name;
}

static size_t width_of(const char *title)
{
    return min_u64(max_u64(strlen(title), 8), 24);
}

static struct word cell_of(const struct page *page, const struct counter_columns *columns,
                           size_t column, const struct row *row)
{
    size_t i = columns->shown[column];
    uint64_t estimate;
    double value;

    if (i < columns->ratio_count) {
        if (!pmcsdk_ratio_value(&columns->ratios[i], row->counters, &value))
            return (struct word){"-"};
        return columns->ratios[i].is_percentage ? pmcsdk_percent_word(u64_of(value * 1e6), 1000000)
                                                : pmcsdk_real_word(value);
    }
    i -= columns->ratio_count;
    if (!counter_estimate(&row->counters[i], row->scope != NULL ? row->scope->times.calls : 0,
                          &estimate))
        return (struct word){"-"};
    return pmcsdk_amount_word(page->profile->counters[i].unit, estimate);
}

/* Writes as many columns as fit from `first` on, and returns the next. */
static size_t write_counter_table(const struct page *page, const struct counter_columns *columns,
                                  size_t first, const struct row *rows, size_t count,
                                  size_t name_columns)
{
    size_t end = first, used = name_columns + (rows->scope != NULL ? 8 : 0);

    pmcsdk_buffer_printf(page->out, "\n%-*s%s", (int)name_columns,
                         rows->scope != NULL ? "SCOPES" : "THREADS",
                         rows->scope != NULL ? "     P50" : "");
    for (; end < columns->count && (used += 2 + width_of(title_of(page, columns, end))) <= COLUMNS;
         end++) {
        const char *title = title_of(page, columns, end);

        pmcsdk_add_padding(page->out, min_u64(strlen(title), width_of(title)), 2 + width_of(title));
        pmcsdk_add_fitted(page->out, title, min_u64(max_u64(strlen(title), 5), width_of(title)));
    }
    for (const struct row *row = rows; row < rows + count; row++) {
        pmcsdk_buffer_text(page->out, "\n");
        add_name(page, row, name_columns);
        if (row->scope != NULL)
            pmcsdk_add_time(page, row->scope->bucket_count != 0,
                            pmcsdk_percentile_ns(row->scope, 50));
        for (size_t i = first; i < end; i++)
            pmcsdk_buffer_printf(page->out, "  %*s", (int)width_of(title_of(page, columns, i)),
                                 cell_of(page, columns, i, row).text);
    }
    pmcsdk_buffer_text(page->out, "\n");
    return end;
}

static void write_counters(const struct page *page, const struct row *rows, size_t count,
                           size_t name_columns)
{
    struct counter_columns columns = {.count = 0};

    columns.ratio_count = pmcsdk_counter_ratios(page->profile, columns.ratios);
    for (size_t i = 0; i < columns.ratio_count + page->profile->counter_count; i++) {
        bool is_known = false;

        columns.shown[columns.count] = i;
        for (size_t row = 0; row < count; row++)
            is_known |= strcmp(cell_of(page, &columns, columns.count, &rows[row]).text, "-") != 0;
        columns.count += is_known;
    }
    for (size_t next = 0; next < columns.count && count != 0;)
        next = write_counter_table(page, &columns, next, rows, count, name_columns);
}

/* ---- Scopes ---- */

static void write_scope(const struct page *page, const struct row *row, size_t name_columns)
{
    const struct profile_scope *scope = row->scope;
    const struct scope_heat *heat = &page->summary.scopes[scope - page->profile->scopes];
    const bool has_buckets = scope->bucket_count != 0;
    const bool timed = has_buckets || scope->times.total_ns != 0;

    add_name(page, row, name_columns);
    pmcsdk_buffer_printf(page->out, " %7s",
                         page->profile->scopes_uncounted ? "-" : COUNT(scope->times.calls));
    pmcsdk_add_time(page, timed, scope->times.total_ns);
    pmcsdk_add_time(page, timed, scope->times.self_ns);
    pmcsdk_add_time(page, timed, scope->times.cpu_ns);
    pmcsdk_add_time(page, has_buckets, pmcsdk_percentile_ns(scope, 50));
    pmcsdk_add_time(page, has_buckets, pmcsdk_percentile_ns(scope, 90));
    pmcsdk_add_time(page, has_buckets, pmcsdk_percentile_ns(scope, 99));
    pmcsdk_add_time(page, has_buckets, scope->max_ns);
    if (heat->top_function != NO_INDEX) {
        pmcsdk_buffer_text(page->out, "  ");
        add_function(page, heat->top_function,
                     SCOPE_NAME_COLUMNS + SCOPE_FUNCTION_COLUMNS - name_columns);
    }
    pmcsdk_buffer_text(page->out, "\n");
}

/* The scopes with the most time, heaviest first. A parent weighs at least as much as its children,
 * even while it is open and has no time of its own, so it is always chosen before them. */
static size_t choose_scopes(const struct page *page, uint32_t chosen[SCOPE_ROWS])
{
    const struct profile *profile = page->profile;
    uint64_t *weights = ARENA_NEW(page->scratch, uint64_t, profile->scope_count);
    size_t count = 0;

    for (uint32_t i = profile->scope_count; weights != NULL && i-- > 0;) {
        const uint32_t parent = profile->scopes[i].parent;

        weights[i] = max_u64(weights[i], 1 + max_u64(profile->scopes[i].times.total_ns,
                                                     page->summary.scopes[i].sampled));
        if (parent != NO_INDEX)
            weights[parent] = max_u64(weights[parent], weights[i]);
    }
    for (; weights != NULL && count < min_u64(profile->scope_count, SCOPE_ROWS); count++) {
        chosen[count] = 0;
        for (uint32_t i = 1; i < profile->scope_count; i++)
            if (weights[i] > weights[chosen[count]])
                chosen[count] = i;
        weights[chosen[count]] = 0;
    }
    return count;
}

/* Puts the chosen descendants of `parent` in the order of the tree, and returns the next row. */
static struct row *add_rows(const struct profile *profile, const uint32_t *chosen, size_t count,
                            uint32_t parent, size_t depth, struct row *row)
{
    for (size_t i = 0; i < count; i++) {
        const struct profile_scope *scope = &profile->scopes[chosen[i]];

        if (scope->parent == parent) {
            *row = (struct row){scope->name, depth, scope, scope->counters};
            row = add_rows(profile, chosen, count, chosen[i], depth + 1, row + 1);
        }
    }
    return row;
}

static void write_scope_notes(const struct page *page)
{
    const struct profile *profile = page->profile;
    uint64_t abandoned = 0, calls = 0, counted = 0;

    for (const struct profile_scope *scope = profile->scopes;
         scope < profile->scopes + profile->scope_count; scope++) {
        abandoned += scope->abandoned;
        calls += scope->times.calls;
        counted += pmcsdk_counted_calls(profile, scope);
    }
    if (counted != 0 && counted < calls - calls / 100)
        pmcsdk_buffer_printf(page->out, "the counts are scaled up from %s of the calls\n",
                             PERCENT(counted, calls));
    if (abandoned != 0)
        pmcsdk_buffer_printf(page->out,
                             "not counted: %s calls that were abandoned, as by longjmp\n",
                             COUNT(abandoned));
}

void pmcsdk_write_scopes(const struct page *page)
{
    const struct profile *profile = page->profile;
    uint32_t chosen[SCOPE_ROWS];
    struct row rows[SCOPE_ROWS];
    const size_t count =
        (size_t)(add_rows(profile, chosen, choose_scopes(page, chosen), NO_INDEX, 0, rows) - rows);
    size_t name_columns = 8;

    for (size_t i = 0; i < count; i++)
        name_columns = max_u64(name_columns, rows[i].indent + strlen(rows[i].name));
    name_columns = min_u64(name_columns, SCOPE_NAME_COLUMNS + 4);
    pmcsdk_buffer_printf(page->out,
                         "\n%-*s   CALLS   TOTAL    SELF     CPU     P50     P90     P99     MAX"
                         "  TOP FUNCTION\n",
                         (int)name_columns, "SCOPES");
    for (size_t i = 0; i < count; i++)
        write_scope(page, &rows[i], name_columns);
    if (profile->scope_count > count)
        pmcsdk_write_more(page, profile->scope_count - count);
    write_counters(page, rows, count, name_columns);
    write_scope_notes(page);
}

/* ---- Processes and threads ---- */

static void write_processes(const struct page *page)
{
    const struct profile *profile = page->profile;

    pmcsdk_buffer_text(page->out, "\nPROCESSES             THREADS       CPU   SHARE\n");
    for (uint32_t i = 0; i < min_u64(profile->process_name_count, PROCESS_ROWS); i++) {
        const struct profile_process *process = &profile->processes[i];

        pmcsdk_add_cell(page->out, process->name, 20, 20);
        pmcsdk_buffer_printf(page->out, "%9s %9s %7s\n", COUNT(process->threads),
                             DURATION(process->cpu_ns), PERCENT(process->cpu_ns, profile->cpu_ns));
    }
    if (profile->process_name_count > PROCESS_ROWS)
        pmcsdk_write_more(page, profile->process_name_count - PROCESS_ROWS);
}

/* How long it lived, and the part of that for which it did not run. */
static void add_wall(const struct page *page, const struct profile_thread *thread, uint32_t wall)
{
    const uint64_t wall_ns = max_u64(thread->counts[wall].total, thread->counts[wall].sampled);

    pmcsdk_buffer_printf(page->out, " %9s %8s", wall_ns != 0 ? DURATION(wall_ns) : "-",
                         PERCENT(excess(wall_ns, thread->cpu_ns), wall_ns));
}

static void write_thread(const struct page *page, const struct profile_thread *thread,
                         uint32_t wall)
{
    const struct sample_counts *counts = &thread->counts[0];
    const bool was_timed = pmcsdk_thread_was_timed(page->profile, thread);
    const bool has_processes = page->profile->process_name_count > 1;

    pmcsdk_add_cell(page->out, thread->name, 16, 16);
    if (thread->tid != 0)
        pmcsdk_buffer_printf(page->out, "%13u", thread->tid);
    else
        pmcsdk_buffer_printf(page->out, "%7s ended", COUNT(thread->count));
    pmcsdk_buffer_printf(page->out, " %9s %7s", was_timed ? DURATION(thread->cpu_ns) : "-",
                         PERCENT(thread->cpu_ns, was_timed ? page->profile->cpu_ns : 0));
    if (wall != NO_INDEX)
        add_wall(page, thread, wall);
    pmcsdk_buffer_printf(
        page->out, " %8s %8s  ", PERCENT(min_u64(counts->sampled, counts->total), counts->total),
        was_timed && is_of_threads(page->profile->events) ? COUNT(samples_in(counts)) : "-");
    pmcsdk_buffer_printf(page->out, "%-*s", has_processes ? 7 : 0,
                         samples_in(counts) != 0 ? main_source_of(counts) : "-");
    if (has_processes)
        pmcsdk_add_fitted(page->out, thread->process, wall != NO_INDEX ? 7 : 16);
    pmcsdk_buffer_text(page->out, "\n");
}

void pmcsdk_write_threads(const struct page *page)
{
    const struct profile *profile = page->profile;
    const uint32_t shown = (uint32_t)min_u64(profile->thread_count, THREAD_ROWS);
    const uint32_t wall = pmcsdk_find_event(profile, is_elapsed_time);
    struct row rows[THREAD_ROWS];
    uint64_t more = 0, more_ns = 0;

    for (uint32_t i = 0; i < shown; i++)
        rows[i] = (struct row){profile->threads[i].name, 0, NULL, profile->threads[i].counters};
    for (uint32_t i = shown; i < profile->thread_count; i++) {
        more += profile->threads[i].count;
        more_ns += profile->threads[i].cpu_ns;
    }
    if (profile->event_count == 0) {
        write_counters(page, rows, shown, 16);
        if (more != 0)
            pmcsdk_write_more(page, more);
        return;
    }
    if (profile->process_name_count > 1)
        write_processes(page);
    pmcsdk_buffer_printf(
        page->out,
        "\nTHREADS                   TID       CPU   SHARE%s  SAMPLED  SAMPLES  SOURCE%s\n",
        wall != NO_INDEX ? "      WALL  OFF CPU" : "",
        profile->process_name_count > 1 ? " PROCESS" : "");
    for (uint32_t i = 0; i < shown; i++)
        write_thread(page, &profile->threads[i], wall);
    if (more != 0 && more_ns == 0)
        pmcsdk_write_more(page, more);
    else if (more != 0)
        pmcsdk_buffer_printf(page->out, "and %s more, with %s of CPU\n", COUNT(more),
                             DURATION(more_ns));
    if (pmcsdk_threads_are_unfiltered(profile))
        pmcsdk_buffer_text(page->out,
                           "these are the threads' whole figures, with what the filter left out\n");
}
