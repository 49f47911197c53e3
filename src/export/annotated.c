#include "src/export/annotated.h"

#include "src/export/text_page.h"

#include <stdio.h>
#include <string.h>

enum { CONTEXT_LINES = 4, MOST_COLD_LINES = 16, TAB_COLUMNS = 8, MOST_SPAN = 1 << 20 };

struct line_weights {
    uint64_t self, total;
    uint32_t last_stack_1;
};

void pmcsdk_function_stem(const char *name, char *stem, size_t size)
{
    const char *start = name, *end = NULL;
    unsigned depth = 0;

    for (const char *at = name; *at != '\0'; at++) {
        if (depth == 0 && strncmp(at, "operator", 8) == 0 && at == start) {
            end = at + 8;
            break;
        }
        if (depth == 0 && (strncmp(at, "::", 2) == 0 ||
                           (*at == ' ' && (end == NULL || at[-1] == '>') && at[1] != '['))) {
            start = at + 1 + (*at == ':');
            end = NULL;
        } else if (depth == 0 && end == NULL && strchr("(< ", *at) != NULL) {
            end = at;
        }
        depth += strchr("(<{[", *at) != NULL;
        depth -= strchr(")>}]", *at) != NULL && depth > 0;
    }
    (void)snprintf(stem, size, "%.*s", (int)(end != NULL ? (size_t)(end - start) : strlen(start)),
                   start);
}

/* By line, and then for them all. A stack counts once, however often it has a line. */
static void weigh_lines(const struct profile *profile, uint32_t event,
                        const struct listing *listing, struct line_weights *lines,
                        struct line_weights *all)
{
    for (uint32_t i = 0; i < profile->stack_count; i++) {
        const struct profile_stack *stack = &profile->stacks[i];
        struct frame_walk walk = {profile, stack, 0, 0};

        for (const struct profile_frame *frame;
             stack->event == event && (frame = pmcsdk_next_frame(&walk)) != NULL;) {
            if (frame->function != listing->function || frame->file == NULL ||
                frame->line < listing->first_line || frame->line > listing->last_line ||
                strcmp(frame->file, listing->file) != 0)
                continue;
            struct line_weights *both[] = {&lines[frame->line - listing->first_line], all};

            for (size_t each = 0; each < COUNT_OF(both); each++) {
                both[each]->self +=
                    frame == leaf_of(profile, stack) && both[each]->last_stack_1 != i + 1
                        ? stack->totals.weight
                        : 0;
                both[each]->total += both[each]->last_stack_1 != i + 1 ? stack->totals.weight : 0;
                both[each]->last_stack_1 = i + 1;
            }
        }
    }
}

static void add_source_line(struct buffer *out, const char *text)
{
    struct buffer plain = {0};

    for (; *text != '\0'; text++)
        pmcsdk_buffer_add(&plain, *text == '\t' ? "        " : text,
                          *text == '\t' ? TAB_COLUMNS - plain.size % TAB_COLUMNS : 1);
    pmcsdk_add_escaped(out, pmcsdk_buffer_string(&plain), ESCAPE_CONTROLS);
    out->failed |= plain.failed;
    pmcsdk_buffer_free(&plain);
}

static void write_line(const struct listing *listing, uint32_t index,
                       const struct line_weights *line, uint64_t whole, struct buffer *out)
{
    pmcsdk_buffer_printf(out, "%6s %6s %6u  ", line->self != 0 ? PERCENT(line->self, whole) : "",
                         line->total != 0 ? PERCENT(line->total, whole) : "",
                         listing->first_line + index);
    if (listing->lines != NULL)
        add_source_line(out, listing->lines[index]);
    while (!out->failed && out->data[out->size - 1] == ' ')
        out->size--;
    pmcsdk_buffer_text(out, "\n");
}

static void write_listing(const struct profile *profile, uint32_t event,
                          const struct listing *listing, struct arena *scratch, struct buffer *out)
{
    const uint32_t count = listing->last_line - listing->first_line + 1;
    const uint64_t whole = profile->events[event].counts.sampled;
    struct line_weights *lines =
        count < MOST_SPAN ? ARENA_NEW(scratch, struct line_weights, count) : NULL;
    struct line_weights all = {0, 0, 0};

    if (lines == NULL)
        return;
    weigh_lines(profile, event, listing, lines, &all);
    if (all.total == 0)
        return;
    pmcsdk_buffer_text(out, "\n");
    pmcsdk_add_wrapped(out, "function ", profile->functions[listing->function].name, COLUMNS);
    pmcsdk_add_wrapped(out, "file     ", listing->file, COLUMNS);
    if (listing->lines == NULL)
        pmcsdk_buffer_text(
            out, "warning  it is not here, or is too short; say where it is with --source-dir\n");
    else if (listing->is_newer)
        pmcsdk_buffer_text(
            out, "warning  it was written after the profile began, so its lines may have moved\n");
    pmcsdk_buffer_printf(out, "  SELF  TOTAL   LINE\n%6s %6s    all\n", PERCENT(all.self, whole),
                         PERCENT(all.total, whole));
    for (uint32_t i = 0, cold_start = 0, cold_end = 0; i < count; i++) {
        if (i >= cold_end)
            for (cold_start = cold_end = i; cold_end < count && lines[cold_end].total == 0;)
                cold_end++;
        const bool is_left_out = cold_end - cold_start > MOST_COLD_LINES &&
                                 i >= cold_start + CONTEXT_LINES && i + CONTEXT_LINES < cold_end;

        if (listing->lines != NULL ? !is_left_out : lines[i].total != 0)
            write_line(listing, i, &lines[i], whole, out);
        else if (listing->lines != NULL && i == cold_start + CONTEXT_LINES)
            pmcsdk_buffer_printf(out, "%20s\n", "...");
    }
}

void pmcsdk_render_annotated(const struct profile *profile, uint32_t event, struct arena *scratch,
                             struct buffer *out)
{
    const struct profile_event *type = &profile->events[event];

    pmcsdk_add_cell(out, type->name, 40, 8);
    pmcsdk_buffer_printf(
        out, " shares are of all %s, in %s samples; TOTAL has what a line calls too\n",
        AMOUNT(type->unit, type->counts.sampled), COUNT(samples_in(&type->counts)));
    if (profile->filter != NULL)
        pmcsdk_add_wrapped(out, "only     ", profile->filter, COLUMNS);
    for (uint32_t i = 0; i < profile->listing_count; i++)
        write_listing(profile, event, &profile->listings[i], scratch, out);
}
