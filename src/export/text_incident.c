/* The seconds before an incident, step by step, in the text report. */
#include "src/export/text_page.h"

#include <string.h>

enum { STEPS = 10, MARK_ROWS = 8 };

static const struct profile_stack *stack_of(const struct profile *profile,
                                            const struct moment *moment)
{
    return moment->stack != NO_INDEX ? &profile->stacks[moment->stack] : NULL;
}

static uint64_t ns_before(const struct profile *profile, uint64_t unix_ns)
{
    return excess(profile->start_unix_ns + profile->duration_ns, unix_ns);
}

/* The event's stacks in that step, each with the weight of one sample. */
static struct site_summary sites_in(const struct page *page, uint32_t event, uint32_t step)
{
    const struct profile *profile = page->profile;
    struct buffer stacks = {0};

    for (uint32_t i = 0; i < profile->moment_count; i++) {
        const struct moment *moment = &profile->moments[i];
        const struct profile_stack *stack = stack_of(profile, moment);

        if (stack != NULL && stack->event == event &&
            step_of(moment, profile->start_unix_ns, profile->duration_ns, STEPS) == step) {
            struct profile_stack sample = *stack;

            sample.totals = (struct stack_totals){.samples = 1, .weight = moment->weight};
            pmcsdk_buffer_add(&stacks, &sample, sizeof sample);
        }
    }
    struct profile_stack *kept =
        stacks.size != 0 ? pmcsdk_arena_alloc(page->scratch, stacks.size) : NULL;
    const uint32_t count = kept != NULL ? (uint32_t)(stacks.size / sizeof *kept) : 0;

    if (kept != NULL)
        memcpy(kept, stacks.data, stacks.size);
    page->out->failed |= stacks.failed;
    pmcsdk_buffer_free(&stacks);
    return pmcsdk_rank_sites(profile, (struct site_query){kept, count, event, NO_INDEX, false},
                             page->scratch);
}

static void write_steps(const struct page *page, uint32_t event)
{
    const struct profile *profile = page->profile;
    const uint64_t step_ns = profile->duration_ns / STEPS;

    pmcsdk_buffer_text(page->out, "\n   BEFORE   SAMPLED  SHARE  THE HOTTEST PLACE OF ");
    pmcsdk_add_fitted(page->out, profile->events[event].name, 30);
    pmcsdk_buffer_printf(page->out, " IN EACH %s\n", DURATION(step_ns));
    for (uint32_t step = 0; step < STEPS; step++) {
        const struct site_summary where = sites_in(page, event, step);

        pmcsdk_buffer_printf(page->out, "%9s %9s", DURATION(profile->duration_ns - step * step_ns),
                             where.count != 0 ? AMOUNT(profile->events[event].unit, where.weight)
                                              : "-");
        if (where.count == 0) {
            pmcsdk_buffer_text(page->out, "\n");
            continue;
        }
        pmcsdk_buffer_printf(page->out, " %6s  ", PERCENT(where.sites[0].weight, where.weight));
        pmcsdk_add_site(page, &where.sites[0].site, COLUMNS - 28);
    }
}

static bool is_mark(const struct moment *moment)
{
    return moment->stack == NO_INDEX && !moment->is_level;
}

static void write_last_marks(const struct page *page)
{
    const struct profile *profile = page->profile;
    uint32_t first = profile->moment_count, count = 0;

    while (first > 0 && count < MARK_ROWS)
        count += is_mark(&profile->moments[--first]);
    if (count != 0)
        pmcsdk_buffer_text(page->out, "\n   BEFORE  THE LAST MARKS\n");
    for (const struct moment *moment = profile->moments + first;
         moment < profile->moments + profile->moment_count; moment++) {
        if (is_mark(moment)) {
            pmcsdk_buffer_printf(page->out, "%9s  ", DURATION(ns_before(profile, moment->unix_ns)));
            pmcsdk_add_fitted(page->out, moment->text, COLUMNS - 11);
            pmcsdk_buffer_text(page->out, "\n");
        }
    }
}

void pmcsdk_write_seconds_before(const struct page *page)
{
    const struct profile *profile = page->profile;
    bool has_times[MAX_PROFILE_EVENTS] = {false};

    for (uint32_t i = 0; i < profile->moment_count; i++)
        if (stack_of(profile, &profile->moments[i]) != NULL)
            has_times[stack_of(profile, &profile->moments[i])->event] = true;
    /* A long wait reaches the timeline in pieces of seconds, which would make steps of nothing. */
    for (uint32_t event = 0; event < profile->event_count; event++)
        if (has_times[event] && !is_elapsed_time(&profile->events[event]))
            write_steps(page, event);
    write_last_marks(page);
}
