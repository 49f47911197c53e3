/* The report for people: one screen, 100 columns wide. The JSON report has every row. */
#include "src/export/formats.h"
#include "src/export/words.h"
#include "src/profile/summary.h"

#include <stdlib.h>
#include <string.h>

enum {
    COLUMNS = 100,
    SELF_ROWS = 8,
    TOTAL_ROWS = 6,
    LINE_ROWS = 4,
    PATH_ROWS = 4,
    SCOPE_ROWS = 12,
    THREAD_ROWS = 5,
};

struct page {
    const struct profile *profile;
    struct summary summary;
    struct arena *scratch;
    struct buffer *out;
};

#define DURATION(ns) (pmcsdk_duration_word(ns).text)
#define COUNT(count) (pmcsdk_count_word(count).text)
#define PERCENT(part, whole) (pmcsdk_percent_word(part, whole).text)
#define SHARE(page, ns) PERCENT(ns, (page)->summary.total_ns)

static void pad(const struct page *page, size_t used, size_t columns)
{
    pmcsdk_buffer_printf(page->out, "%*s", (int)excess(columns, used), "");
}

static size_t add_function(const struct page *page, uint32_t function, size_t columns)
{
    return pmcsdk_add_function(page->out, page->profile->functions[function].name, columns);
}

/* ---- What was measured, and how well ---- */

static void add_wrapped(const struct page *page, const char *label, const char *text)
{
    const size_t indent = strlen(label);
    char word[512];

    pmcsdk_buffer_text(page->out, label);
    for (size_t used = indent; *text != '\0'; text += strspn(text, " ")) {
        const size_t length = min_u64(strcspn(text, " "), sizeof word / 4 - 1);
        char raw[sizeof word / 4] = {0};

        pmcsdk_utf8_escape(word, sizeof word, memcpy(raw, text, length), ESCAPE_CONTROLS);
        if (used > indent && used + 1 + pmcsdk_columns_of(word) > COLUMNS) {
            pmcsdk_buffer_printf(page->out, "\n%*s", (int)indent, "");
            used = indent;
        } else if (used > indent) {
            pmcsdk_buffer_text(page->out, " ");
            used++;
        }
        used += pmcsdk_add_fitted(page->out, word, COLUMNS - indent);
        text += length;
    }
    pmcsdk_buffer_text(page->out, "\n");
}

/* Two standard errors of a share of one half, the worst case, in tenths of a point. */
static unsigned noise_tenths(uint64_t samples)
{
    unsigned tenths = 1;

    while (tenths < 1000 && (double)tenths * tenths * (double)samples < 1e6)
        tenths++;
    return tenths;
}

static void write_health(const struct page *page)
{
    const struct profile *profile = page->profile;
    const struct sample_counts *counts = &profile->counts;
    const uint64_t samples = samples_in(counts);
    const unsigned noise = noise_tenths(samples);

    pmcsdk_buffer_printf(page->out,
                         "cpu      %s used, %s of it sampled; the profiler's threads used %s\n",
                         DURATION(counts->cpu_ns),
                         PERCENT(min_u64(counts->sampled_ns, counts->cpu_ns), counts->cpu_ns),
                         DURATION(profile->profiler_cpu_ns));
    if (samples == 0) {
        pmcsdk_buffer_printf(page->out,
                             "samples  none yet: one is taken per %s of a thread's CPU time\n",
                             DURATION(profile->period_ns));
        return;
    }
    pmcsdk_buffer_printf(
        page->out, "samples  %s at %s Hz", COUNT(samples),
        COUNT((uint64_t)(1e9 * (double)samples / (double)counts->sampled_ns + 0.5)));
    if (counts->sampled_ns / samples > profile->period_ns + profile->period_ns / 20)
        pmcsdk_buffer_printf(page->out, " (%s asked; the tick caps timers)",
                             COUNT((NS_PER_S + profile->period_ns / 2) / profile->period_ns));
    pmcsdk_buffer_printf(page->out, ", %s by perf, %s by timer\n", COUNT(counts->perf_samples),
                         COUNT(counts->timer_samples));
    pmcsdk_buffer_printf(
        page->out,
        "quality  %s whole stacks, %s samples dropped; by chance a share is within "
        "%u.%u points\n",
        PERCENT(excess(samples, profile->truncated), samples), COUNT(counts->dropped), noise / 10,
        noise % 10);
}

static void write_heading(const struct page *page)
{
    const struct profile *profile = page->profile;

    pmcsdk_buffer_text(page->out, "pmcsdk   ");
    pmcsdk_add_fitted(page->out, base_name(profile->program), 36);
    pmcsdk_buffer_printf(page->out, " (pid %u), %s from %s UTC\n", profile->pid,
                         DURATION(profile->duration_ns),
                         pmcsdk_utc_word(profile->start_unix_ns, false).text);
    write_health(page);
    for (uint32_t i = 0; i < profile->warning_count; i++)
        add_wrapped(page, "warning  ", profile->warnings[i]);
}

/* ---- Functions, lines and paths ---- */

static void write_function(const struct page *page, const struct hot_function *hot)
{
    const uint32_t module = page->profile->functions[hot->function].module;

    pmcsdk_buffer_printf(page->out, "%6s %6s  ", SHARE(page, hot->self_ns),
                         SHARE(page, hot->total_ns));
    const size_t used = add_function(page, hot->function, 60);
    if (module != NO_INDEX) {
        pad(page, used, 62);
        pmcsdk_add_fitted(page->out, base_name(page->profile->modules[module].path), COLUMNS - 77);
    }
    pmcsdk_buffer_text(page->out, "\n");
}

/* What every stack begins with says nothing about the program. */
static bool is_start_up_code(const struct profile_function *function)
{
    static const char *const names[] = {
        "_start", "__libc_start_main", "__libc_start_call_main", "clone",
        "clone3", "__clone3",          "start_thread",           "execute_native_thread_routine"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(function->name, names[i]) == 0)
            return true;
    return false;
}

static int most_total_first(const void *a, const void *b)
{
    const struct hot_function *x = a, *y = b;
    return x->total_ns != y->total_ns ? compare_u64(y->total_ns, x->total_ns)
                                      : compare_u64(x->function, y->function);
}

static void write_functions(const struct page *page)
{
    struct hot_function *hot = page->summary.functions, *end = hot + page->summary.function_count;
    unsigned rows = 0;

    pmcsdk_buffer_printf(page->out, "\n  SELF  TOTAL  %-62sMODULE\n", "HOTTEST FUNCTIONS");
    for (; hot < end && hot->self_ns != 0 && hot < page->summary.functions + SELF_ROWS; hot++)
        write_function(page, hot);

    qsort(hot, (size_t)(end - hot), sizeof *hot, most_total_first);
    for (; hot < end && rows < TOTAL_ROWS; hot++) {
        const struct profile_function *function = &page->profile->functions[hot->function];

        if (!function->is_named || is_start_up_code(function))
            continue;
        if (rows++ == 0)
            pmcsdk_buffer_text(page->out, "  SELF  TOTAL  HOTTEST CALLERS\n");
        write_function(page, hot);
    }
}

/* The file's name, and its folder's. */
static const char *short_path(const char *path)
{
    const char *start = base_name(path);

    for (start -= start > path; start > path && start[-1] != '/';)
        start--;
    return strncmp(start, "./", 2) == 0 ? start + 2 : start;
}

static void write_lines(const struct page *page)
{
    pmcsdk_buffer_printf(page->out, "\n  SELF  %-46sFUNCTION\n", "HOTTEST LINES");
    if (page->summary.line_count == 0)
        pmcsdk_buffer_text(page->out,
                           "        unknown: build with -g, or install the debug files\n");
    for (uint32_t i = 0; i < min_u64(page->summary.line_count, LINE_ROWS); i++) {
        const struct hot_line *line = &page->summary.lines[i];
        const char *file = short_path(line->frame.file);
        const struct word number = pmcsdk_count_word(line->frame.line);

        pmcsdk_buffer_printf(page->out, "%6s  ", SHARE(page, line->self_ns));
        const size_t used =
            pmcsdk_add_fitted(page->out, strlen(file) <= 36 ? file : base_name(file), 36);
        pmcsdk_buffer_printf(page->out, ":%s", number.text);
        pad(page, used + 1 + strlen(number.text), 46);
        add_function(page, line->frame.function, COLUMNS - 54);
        pmcsdk_buffer_text(page->out, "\n");
    }
}

static void write_path(const struct page *page, const struct hot_path *path)
{
    enum { NAME_COLUMNS = 32, LEAST_NAME_COLUMNS = 16 };
    size_t used = 8;

    pmcsdk_buffer_printf(page->out, "%6s  ", SHARE(page, path->ns));
    for (uint32_t i = 0; i < path->depth; i++) {
        const struct profile_function *function = &page->profile->functions[path->functions[i]];
        const size_t room = excess(COLUMNS, used + (i > 0 ? 3 : 0));

        if (i > 0 && (is_start_up_code(function) ||
                      room < min_u64(strlen(function->name), LEAST_NAME_COLUMNS)))
            break;
        pmcsdk_buffer_text(page->out, i > 0 ? " < " : "");
        used = COLUMNS - room + add_function(page, path->functions[i], min_u64(room, NAME_COLUMNS));
    }
    pmcsdk_buffer_text(page->out, "\n");
}

static void write_paths(const struct page *page)
{
    pmcsdk_buffer_text(page->out, "\n  SELF  HOTTEST CALL PATHS (function < its caller)\n");
    for (uint32_t i = 0; i < min_u64(page->summary.path_count, PATH_ROWS); i++)
        write_path(page, &page->summary.paths[i]);
}

/* ---- Scopes ---- */

enum { SCOPE_NAME_COLUMNS = 16, SCOPE_FUNCTION_COLUMNS = 18 };

/* Without the space before its unit, so that eight columns of figures leave room for two names. */
static void add_time(const struct page *page, bool measured, uint64_t ns)
{
    struct word word = measured ? pmcsdk_duration_word(ns) : (struct word){"-"};
    char *space = strchr(word.text, ' ');

    if (space != NULL)
        memmove(space, space + 1, strlen(space));
    pmcsdk_buffer_printf(page->out, " %7s", word.text);
}

static void write_scope(const struct page *page, uint32_t index, size_t depth, size_t name_columns)
{
    const struct profile_scope *scope = &page->profile->scopes[index];
    const struct scope_heat *heat = &page->summary.scopes[index];
    const bool timed = scope->bucket_count != 0;
    const size_t indent = min_u64(depth, name_columns / 2);

    pad(page, 0, indent);
    pad(page, indent + pmcsdk_add_fitted(page->out, scope->name, name_columns - indent),
        name_columns);
    pmcsdk_buffer_printf(page->out, " %7s", COUNT(scope->calls));
    add_time(page, timed, scope->total_ns);
    add_time(page, timed, scope->self_ns);
    add_time(page, timed, scope->cpu_ns);
    add_time(page, timed, pmcsdk_percentile_ns(scope, 50));
    add_time(page, timed, pmcsdk_percentile_ns(scope, 90));
    add_time(page, timed, pmcsdk_percentile_ns(scope, 99));
    add_time(page, timed, scope->max_ns);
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

        weights[i] = max_u64(weights[i], 1 + max_u64(profile->scopes[i].total_ns,
                                                     page->summary.scopes[i].sampled_ns));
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

static void write_subtree(const struct page *page, const uint32_t *chosen, size_t count,
                          uint32_t parent, size_t depth, size_t name_columns)
{
    for (size_t i = 0; i < count; i++) {
        if (page->profile->scopes[chosen[i]].parent == parent) {
            write_scope(page, chosen[i], depth, name_columns);
            write_subtree(page, chosen, count, chosen[i], depth + 1, name_columns);
        }
    }
}

static void write_scopes(const struct page *page)
{
    const struct profile *profile = page->profile;
    uint32_t chosen[SCOPE_ROWS], lineage[MAX_SCOPE_LINEAGE];
    const size_t count = choose_scopes(page, chosen);
    size_t name_columns = 8;
    uint64_t abandoned = 0;

    for (size_t i = 0; i < count; i++)
        name_columns = max_u64(name_columns, pmcsdk_scope_lineage(profile, chosen[i], lineage) - 1 +
                                                 strlen(profile->scopes[chosen[i]].name));
    name_columns = min_u64(name_columns, SCOPE_NAME_COLUMNS + 4);
    pmcsdk_buffer_printf(page->out,
                         "\n%-*s   CALLS   TOTAL    SELF     CPU     P50     P90     P99     MAX"
                         "  TOP FUNCTION\n",
                         (int)name_columns, "SCOPES");
    write_subtree(page, chosen, count, NO_INDEX, 0, name_columns);
    if (profile->scope_count > count)
        pmcsdk_buffer_printf(page->out, "and %s more, which a .json report lists\n",
                             COUNT(profile->scope_count - count));
    for (uint32_t i = 0; i < profile->scope_count; i++)
        abandoned += profile->scopes[i].abandoned;
    if (abandoned != 0)
        pmcsdk_buffer_printf(page->out,
                             "not counted: %s calls that were abandoned, as by longjmp\n",
                             COUNT(abandoned));
}

/* ---- Threads ---- */

static void write_threads(const struct page *page)
{
    const struct profile *profile = page->profile;
    const uint32_t shown = (uint32_t)min_u64(profile->thread_count, THREAD_ROWS);
    uint64_t more = 0, more_ns = 0;

    pmcsdk_buffer_text(
        page->out, "\nTHREADS                   TID       CPU   SHARE  SAMPLED  SAMPLES  SOURCE\n");
    for (const struct profile_thread *thread = profile->threads; thread < profile->threads + shown;
         thread++) {
        const struct sample_counts *counts = &thread->counts;

        pad(page, pmcsdk_add_fitted(page->out, thread->name, 16), 16);
        if (thread->tid != 0)
            pmcsdk_buffer_printf(page->out, "%13u", thread->tid);
        else
            pmcsdk_buffer_printf(page->out, "%7s ended", COUNT(thread->count));
        pmcsdk_buffer_printf(page->out, " %9s %7s %8s %8s  %s\n", DURATION(counts->cpu_ns),
                             PERCENT(counts->cpu_ns, profile->counts.cpu_ns),
                             PERCENT(min_u64(counts->sampled_ns, counts->cpu_ns), counts->cpu_ns),
                             COUNT(samples_in(counts)),
                             samples_in(counts) != 0 ? main_source_of(counts) : "-");
    }
    for (uint32_t i = shown; i < profile->thread_count; i++) {
        more += profile->threads[i].count;
        more_ns += profile->threads[i].counts.cpu_ns;
    }
    if (more != 0)
        pmcsdk_buffer_printf(page->out, "and %s more, with %s of CPU\n", COUNT(more),
                             DURATION(more_ns));
}

void pmcsdk_render_text(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    struct page page = {.profile = profile, .scratch = scratch, .out = out};

    if (!pmcsdk_summarize(profile, scratch, &page.summary))
        return;
    write_heading(&page);
    if (page.summary.total_ns != 0) {
        write_functions(&page);
        write_lines(&page);
        write_paths(&page);
    }
    if (profile->scope_count != 0)
        write_scopes(&page);
    write_threads(&page);
}
