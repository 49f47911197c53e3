/* The hot spots of one event, in the text report. */
#include "src/base/sort.h"
#include "src/export/text_page.h"

#include <stdio.h>
#include <string.h>

enum { SELF_ROWS = 8, TOTAL_ROWS = 6, LINE_ROWS = 4, PATH_ROWS = 4, DATA_ROWS = 5 };

#define SHARE(page, weight) PERCENT(weight, (page)->summary.total)

static void write_function(const struct page *page, const struct hot_function *hot)
{
    const uint32_t module = page->profile->functions[hot->function].module;

    pmcsdk_buffer_printf(page->out, "%6s %6s  ", SHARE(page, hot->self), SHARE(page, hot->total));
    const size_t used = add_function(page, hot->function, 60);
    if (module != NO_INDEX) {
        pmcsdk_add_padding(page->out, used, 62);
        pmcsdk_add_fitted(page->out, base_name(page->profile->modules[module].file.path),
                          COLUMNS - 77);
    }
    pmcsdk_buffer_text(page->out, "\n");
}

bool pmcsdk_is_start_up_code(const char *function)
{
    static const char *const names[] = {
        "_start", "__libc_start_main", "__libc_start_call_main", "clone",
        "clone3", "__clone3",          "start_thread",           "execute_native_thread_routine"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(function, names[i]) == 0)
            return true;
    return false;
}

static int most_total_first(const void *a, const void *b)
{
    const struct hot_function *x = a, *y = b;
    return x->total != y->total ? compare_u64(y->total, x->total)
                                : compare_u64(x->function, y->function);
}

static void write_functions(const struct page *page)
{
    struct hot_function *hot = page->summary.functions, *end = hot + page->summary.function_count;
    unsigned rows = 0;

    pmcsdk_buffer_printf(page->out, "\n  SELF  TOTAL  %-62sMODULE\n", "HOTTEST FUNCTIONS");
    for (; hot < end && hot->self != 0 && hot < page->summary.functions + SELF_ROWS; hot++)
        write_function(page, hot);

    pmcsdk_sort(hot, (size_t)(end - hot), sizeof *hot, most_total_first);
    for (; hot < end && rows < TOTAL_ROWS; hot++) {
        const struct profile_function *function = &page->profile->functions[hot->function];

        if (!function->is_named || pmcsdk_is_start_up_code(function->name))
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

size_t pmcsdk_add_place(const struct page *page, const struct profile_frame *frame, size_t columns)
{
    const char *file = short_path(frame->file);
    const struct word number = pmcsdk_count_word(frame->line);
    const size_t room = columns - 1 - strlen(number.text);
    const size_t used =
        pmcsdk_add_fitted(page->out, strlen(file) <= room ? file : base_name(file), room);

    pmcsdk_buffer_printf(page->out, ":%s", number.text);
    return used + columns - room;
}

static void write_lines(const struct page *page)
{
    if (page->summary.line_count != 0)
        pmcsdk_buffer_printf(page->out, "\n  SELF  %-46sFUNCTION\n", "HOTTEST LINES");
    for (uint32_t i = 0; i < min_u64(page->summary.line_count, LINE_ROWS); i++) {
        const struct hot_line *line = &page->summary.lines[i];

        pmcsdk_buffer_printf(page->out, "%6s  ", SHARE(page, line->self));
        pmcsdk_add_padding(page->out, pmcsdk_add_place(page, &line->frame, 44), 46);
        add_function(page, line->frame.function, COLUMNS - 54);
        pmcsdk_buffer_text(page->out, "\n");
    }
}

void pmcsdk_add_path(const struct page *page, const struct hot_path *path, size_t columns)
{
    enum { NAME_COLUMNS = 32, LEAST_NAME_COLUMNS = 16 };
    size_t used = 0;

    for (uint32_t i = 0; i < path->depth; i++) {
        const struct profile_function *function = &page->profile->functions[path->functions[i]];
        const size_t room = excess(columns, used + (i > 0 ? 3 : 0));

        if (i > 0 && (pmcsdk_is_start_up_code(function->name) ||
                      room < min_u64(strlen(function->name), LEAST_NAME_COLUMNS)))
            break;
        pmcsdk_buffer_text(page->out, i > 0 ? " < " : "");
        used = columns - room + add_function(page, path->functions[i], min_u64(room, NAME_COLUMNS));
    }
}

static void write_paths(const struct page *page)
{
    pmcsdk_buffer_text(page->out, "\n  SELF  HOTTEST CALL PATHS (function < its caller)\n");
    for (uint32_t i = 0; i < min_u64(page->summary.path_count, PATH_ROWS); i++) {
        pmcsdk_buffer_printf(page->out, "%6s  ", SHARE(page, page->summary.paths[i].weight));
        pmcsdk_add_path(page, &page->summary.paths[i], COLUMNS - 8);
        pmcsdk_buffer_text(page->out, "\n");
    }
}

static void write_data(const struct page *page, const char *title, const struct hot_datum *data,
                       size_t count)
{
    bool has_latency = false;

    count = min_u64(count, DATA_ROWS);
    for (size_t i = 0; i < count; i++)
        has_latency |= data[i].latency != 0;
    if (count != 0)
        pmcsdk_buffer_printf(page->out, "\n SHARE  SAMPLES  %s%s\n", has_latency ? "LATENCY  " : "",
                             title);
    for (const struct hot_datum *datum = data; datum < data + count; datum++) {
        const char *path = page->profile->modules[datum->module].file.path;

        pmcsdk_buffer_printf(page->out, "%6s  %7s  ", SHARE(page, datum->weight),
                             COUNT(datum->samples));
        if (has_latency)
            pmcsdk_buffer_printf(
                page->out, "%7s  ",
                datum->latency != 0 ? COUNT(datum->latency / max_u64(datum->samples, 1)) : "-");
        if (datum->variable != NULL)
            pmcsdk_add_padding(page->out, pmcsdk_add_function(page->out, datum->variable, 48), 50);
        pmcsdk_add_fitted(page->out, datum->variable != NULL ? base_name(path) : path,
                          datum->variable != NULL ? 24 : 74);
        pmcsdk_buffer_text(page->out, "\n");
    }
}

void pmcsdk_write_data(const struct page *page, const char *variables, const char *mappings)
{
    const struct summary *summary = &page->summary;
    char title[64];

    (void)snprintf(title, sizeof title, "%-50sMODULE", variables);
    write_data(page, title, summary->variables, summary->variable_count);
    write_data(page, mappings, summary->mappings, summary->mapping_count);
}

void pmcsdk_write_hot_spots(const struct page *page)
{
    write_functions(page);
    write_lines(page);
    write_paths(page);
    pmcsdk_write_data(page, "HOTTEST VARIABLES", "HOTTEST MAPPINGS");
}
