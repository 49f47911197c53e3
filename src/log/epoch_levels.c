/* An epoch's levels. Most of a heap is the same from one second to the next, so a log has only the
 * rows that have changed. */
#include "src/log/page.h"
#include "src/model/levels.h"

static void write_row(const struct log_page *page, struct level_row row)
{
    const uint64_t origin_ms = page->writer->origin_unix_ns / NS_PER_MS;
    const bool is_gone = row.weight == 0;

    PAGE_WRITE(page, LOG_LEVEL_ROW,
               .level_row = {row.stack, row.samples, row.weight, row.objects, row.variance,
                             is_gone ? 0 : row.mean_born_unix_ms - origin_ms,
                             is_gone ? 0 : row.first_born_unix_ms - origin_ms,
                             row.growth_per_hour});
}

/* Both are in the order of their stacks. */
static void write_changes(const struct log_page *page, const struct buffer *written,
                          const struct level_row *rows, size_t count)
{
    const struct level_row *before = (const void *)written->data;
    const size_t before_count = written->size / sizeof *before;

    for (size_t old = 0, now = 0; old < before_count || now < count;) {
        const int order = old == before_count ? 1
                          : now == count      ? -1
                                              : compare_u64(before[old].stack, rows[now].stack);

        if (order < 0)
            write_row(page, (struct level_row){.stack = before[old].stack});
        else if (order > 0 || memcmp(&before[old], &rows[now], sizeof *rows) != 0)
            write_row(page, rows[now]);
        old += order <= 0;
        now += order >= 0;
    }
}

static void write_level(struct log_page *page, uint32_t event)
{
    const struct level level = pmcsdk_level_of_all(page->copier.from, event, &page->scratch);
    struct buffer *written = &page->writer->levels[page->copier.events[event]];
    struct level_row *rows = rows_of(&level);

    if (level.unix_ns == 0)
        return;
    for (uint32_t i = 0; i < level.row_count; i++)
        rows[i].stack = pmcsdk_copy_stack(&page->copier, (uint32_t)rows[i].stack);
    const size_t count = pmcsdk_level_rows_join(rows, level.row_count);

    write_changes(page, written, rows, count);
    PAGE_WRITE(page, LOG_LEVEL,
               .level = {page->copier.events[event], level.weight,
                         excess(level.unix_ns, page->writer->origin_unix_ns)});
    written->size = 0;
    if (count != 0)
        pmcsdk_buffer_add(written, rows, count * sizeof *rows);
    page->out->failed |= written->failed;
}

void pmcsdk_write_epoch_levels(struct log_page *page)
{
    const struct epoch *epoch = page->copier.from;

    for (uint32_t i = 0; i < epoch->event_count && epoch->levels.count != 0; i++)
        if (page->copier.events[i] != NO_INDEX)
            write_level(page, i);
    if (HAS_SUMS(&page->whole.resident))
        PAGE_WRITE(page, LOG_RESIDENT, .resident = {{page->whole.resident.bytes, RESIDENT_PARTS}});
}
