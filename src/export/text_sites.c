/* The lines of the program's own code, in the text report, and where `wall` found the threads and
 * `mutex` the holders. */
#include "src/export/text_page.h"

enum { WALL_ROWS = 6, SCOPED_WALL_ROWS = 4, THREAD_COLUMNS = 15 };

size_t pmcsdk_add_place_or_module(const struct page *page, const struct profile_frame *frame,
                                  size_t columns)
{
    const struct profile *profile = page->profile;
    const uint32_t module = profile->functions[frame->function].module;

    if (has_line(frame) && pmcsdk_is_own_code(profile, frame))
        return pmcsdk_add_place(page, frame, columns);
    return module != NO_INDEX
               ? pmcsdk_add_fitted(page->out, base_name(profile->modules[module].file.path),
                                   columns)
               : 0;
}

void pmcsdk_add_site(const struct page *page, const struct site *site, size_t columns)
{
    enum { PLACE_COLUMNS = 24 };
    const struct profile_frame *frame = site->frame;
    struct frame_walk callers = site->callers;
    const bool is_runnable = ends_in_pseudo_frame(page->profile, callers.stack, FRAME_RUNNABLE);
    struct hot_path path = {.depth = 0};
    const size_t used = is_runnable
                            ? pmcsdk_add_fitted(page->out, "waiting for a CPU", PLACE_COLUMNS)
                            : pmcsdk_add_place_or_module(page, frame, PLACE_COLUMNS);

    pmcsdk_add_padding(page->out, used, PLACE_COLUMNS + 2);
    if (site->callee != NULL)
        path.functions[path.depth++] = site->callee->function;
    for (; frame != NULL && path.depth < (is_runnable ? 1 : PATH_FUNCTIONS);
         frame = pmcsdk_next_frame(&callers))
        extend_path(&path, frame->function);
    pmcsdk_add_path(page, &path, columns - PLACE_COLUMNS - 2);
    pmcsdk_buffer_text(page->out, "\n");
}

static void add_thread_and_site(const struct page *page, const struct hot_site *hot, size_t columns)
{
    const char *thread = hot->thread != NULL ? hot->thread : "(several)";

    pmcsdk_buffer_text(page->out, "  ");
    pmcsdk_add_cell(page->out, thread, THREAD_COLUMNS, THREAD_COLUMNS + 2);
    pmcsdk_add_site(page, &hot->site, columns - 4 - THREAD_COLUMNS);
}

static void write_sites(const struct page *page, const struct site_summary *where, size_t rows,
                        const char *title)
{
    pmcsdk_buffer_printf(page->out, "\n SHARE    WALL     CPU  %-*s  %s\n", THREAD_COLUMNS,
                         "THREAD", title);
    for (size_t i = 0; i < min_u64(where->count, rows); i++) {
        const struct hot_site *hot = &where->sites[i];

        pmcsdk_buffer_printf(page->out, "%6s", PERCENT(hot->weight, where->weight));
        pmcsdk_add_time(page, true, hot->weight);
        pmcsdk_add_time(page, hot->cpu_ns != 0, hot->cpu_ns);
        add_thread_and_site(page, hot, COLUMNS - 22);
    }
}

/* Idle threads fill the first table, so the time inside scopes gets one of its own. */
void pmcsdk_write_waits(const struct page *page, uint32_t event)
{
    struct site_query query = sites_of_event(page->profile, event);
    const struct site_summary all = pmcsdk_rank_sites(page->profile, query, page->scratch);

    write_sites(page, &all, WALL_ROWS, "WHERE THREADS WAIT OR WORK (function < its caller)");
    query.scope = ANY_SCOPE;
    const struct site_summary scoped = pmcsdk_rank_sites(page->profile, query, page->scratch);
    if (scoped.weight != 0 && scoped.weight != all.weight)
        write_sites(page, &scoped, SCOPED_WALL_ROWS, "THE SAME INSIDE SCOPES");
}

void pmcsdk_write_lock_waits(const struct page *page, uint32_t event)
{
    const struct site_summary where =
        pmcsdk_rank_sites(page->profile, sites_of_event(page->profile, event), page->scratch);

    pmcsdk_buffer_printf(page->out,
                         "\n SHARE  WAITED  %-*s  WHAT IT DID MEANWHILE (function < its caller)\n",
                         THREAD_COLUMNS, "HOLDER");
    for (size_t i = 0; i < min_u64(where.count, WALL_ROWS); i++) {
        pmcsdk_buffer_printf(page->out, "%6s", PERCENT(where.sites[i].weight, where.weight));
        pmcsdk_add_time(page, true, where.sites[i].weight);
        add_thread_and_site(page, &where.sites[i], COLUMNS - 14);
    }
    pmcsdk_write_data(page, "LOCKS THAT ARE VARIABLES", "WHERE THE LOCKS ARE");
}
