/* The events of the heap and the resident size, in the text report. */
#include "src/analysis/heap_summary.h"
#include "src/export/text_page.h"

#include <string.h>

enum { GROWING_ROWS = 5, LIVE_ROWS = 6, OTHER_ROWS = 4, SCOPE_ROWS = 5, LABEL_COLUMNS = 60 };

#define BYTES(bytes) AMOUNT(UNIT_BYTES, bytes)
#define AGE(ms) (pmcsdk_tight_duration_word(min_u64(ms, UINT64_MAX / NS_PER_MS) * NS_PER_MS).text)

void pmcsdk_write_heap_health(const struct page *page, const struct profile_event *event)
{
    const struct sample_counts *counts = &event->counts;
    const uint64_t samples = samples_in(counts);
    const char *state = event->measure == MEASURES_LIVE_BYTES   ? "live"
                        : event->measure == MEASURES_PEAK_BYTES ? "live at the highest point"
                                                                : "allocated";

    pmcsdk_buffer_text(page->out, "memory   ");
    pmcsdk_add_fitted(page->out, event->name, 16);
    if (samples == 0)
        pmcsdk_buffer_printf(page->out, ": too little was %s to be sampled", state);
    else
        pmcsdk_buffer_printf(page->out, ": %s in %s blocks %s; by chance within %s",
                             BYTES(counts->sampled), COUNT(event->objects), state,
                             PERCENT(pmcsdk_chance_error(event->variance), counts->sampled));
    pmcsdk_buffer_printf(page->out, "\nsamples  %s", samples != 0 ? COUNT(samples) : "none");
    if (event->period != 0)
        pmcsdk_buffer_printf(page->out, ", at one for each %s allocated", BYTES(event->period));
    if (samples != 0)
        pmcsdk_buffer_printf(page->out, "; %s whole stacks",
                             PERCENT(excess(samples, event->truncated), samples));
    pmcsdk_buffer_text(page->out, "\n");
}

/* ---- Places ---- */

static void add_size(const struct page *page, const struct heap_place *place)
{
    pmcsdk_buffer_printf(page->out, "%8s %6s", BYTES(place->bytes),
                         PERCENT(pmcsdk_chance_error(place->variance), place->bytes));
}

/* What the line has called is mostly a container's insides, which would crowd out its callers. */
static void add_place(const struct page *page, const struct heap_place *place, size_t columns)
{
    struct site site = place->site;

    site.callee = NULL;
    pmcsdk_add_site(page, &site, columns);
}

static void write_label(const struct page *page, struct label label, int indent)
{
    if (label.key == NULL)
        return;
    pmcsdk_buffer_printf(page->out, "%*smostly with ", indent, "");
    pmcsdk_add_fitted(page->out, label.key, LABEL_COLUMNS / 4);
    pmcsdk_buffer_text(page->out, "=");
    pmcsdk_add_fitted(page->out, label.value, LABEL_COLUMNS / 2);
    pmcsdk_buffer_text(page->out, "\n");
}

static void write_growing(const struct page *page, const struct heap_summary *heap)
{
    enum { FIGURE_COLUMNS = 42 };

    if (heap->growing_count != 0)
        pmcsdk_buffer_text(page->out, "\n    SIZE  ERROR PER HOUR MEAN AGE  OLDEST  STILL GROWING, "
                                      "AS A LEAK DOES (function < its caller)\n");
    for (uint32_t i = 0; i < min_u64(heap->growing_count, GROWING_ROWS); i++) {
        const struct heap_place *place = &heap->places[i];

        add_size(page, place);
        pmcsdk_buffer_printf(page->out, " %8s %8s %7s  ", BYTES(place->ages.growth_per_hour),
                             AGE(place->ages.mean_ms), AGE(place->ages.oldest_ms));
        add_place(page, place, COLUMNS - FIGURE_COLUMNS - 1);
        write_label(page, place->label, FIGURE_COLUMNS + 1);
    }
    if (heap->growing_count > GROWING_ROWS)
        pmcsdk_write_more(page, heap->growing_count - GROWING_ROWS);
}

void pmcsdk_write_heap(const struct page *page, uint32_t event)
{
    const struct heap_summary heap = pmcsdk_summarize_heap(page->profile, event, page->scratch);
    const bool is_live = page->profile->events[event].measure == MEASURES_LIVE_BYTES;
    const uint32_t end =
        (uint32_t)min_u64(heap.count, heap.growing_count + (is_live ? LIVE_ROWS : OTHER_ROWS));

    write_growing(page, &heap);
    if (heap.growing_count < end)
        pmcsdk_buffer_printf(page->out, "\n    SIZE  ERROR   BLOCKS%s (function < its caller)\n",
                             is_live ? " MEAN AGE  NOT SEEN TO GROW" : "  WHERE");
    for (uint32_t i = heap.growing_count; i < end; i++) {
        add_size(page, &heap.places[i]);
        pmcsdk_buffer_printf(page->out, " %8s", COUNT(heap.places[i].objects));
        if (is_live)
            pmcsdk_buffer_printf(page->out, " %8s", AGE(heap.places[i].ages.mean_ms));
        pmcsdk_buffer_text(page->out, "  ");
        add_place(page, &heap.places[i], COLUMNS - (is_live ? 35 : 26));
    }
    if (end < heap.count)
        pmcsdk_write_more(page, heap.count - end);
}

void pmcsdk_write_heap_scopes(const struct page *page)
{
    const struct profile *profile = page->profile;
    struct scope_heat *heats = ARENA_NEW(page->scratch, struct scope_heat, profile->scope_count);
    struct buffer path = {0};

    if (heats == NULL)
        return;
    memcpy(heats, page->summary.scopes, profile->scope_count * sizeof *heats);
    for (unsigned row = 0; row < SCOPE_ROWS; row++) {
        uint32_t top = 0;

        for (uint32_t i = 1; i < profile->scope_count; i++)
            top = heats[i].sampled > heats[top].sampled ? i : top;
        if (profile->scope_count == 0 || heats[top].sampled == 0)
            break;
        pmcsdk_buffer_printf(
            page->out, "%s%8s %6s  ", row == 0 ? "\n    SIZE  SHARE  ALLOCATED IN THE SCOPE\n" : "",
            BYTES(heats[top].sampled), PERCENT(heats[top].sampled, page->summary.total));
        path.size = 0;
        pmcsdk_scope_words(&path, profile, top, NO_INDEX);
        pmcsdk_add_fitted(page->out, pmcsdk_buffer_string(&path), COLUMNS - 17);
        pmcsdk_buffer_text(page->out, "\n");
        heats[top].sampled = 0;
    }
    page->out->failed |= path.failed;
    pmcsdk_buffer_free(&path);
}

/* ---- The resident size ---- */

void pmcsdk_write_resident(const struct page *page)
{
    const struct resident *resident = &page->profile->resident;
    const uint64_t total = resident_total(resident);

    if (total == 0)
        return;
    pmcsdk_buffer_printf(page->out, "\n    SIZE  SHARE  RESIDENT: %s BY THE KERNEL%s\n",
                         BYTES(total),
                         page->profile->filter != NULL ? ", WHICH NO FILTER DIVIDES" : "");
    for (size_t i = 0; i < RESIDENT_PARTS; i++)
        if (resident->bytes[i] != 0)
            pmcsdk_buffer_printf(page->out, "%8s %6s  %s\n", BYTES(resident->bytes[i]),
                                 PERCENT(resident->bytes[i], total),
                                 pmcsdk_resident_words[i].words);
}
