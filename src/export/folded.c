/* Folded stacks, for flame graph tools: "root;...;leaf N", with N in sampling periods or in bytes.
 */
#include "src/base/sort.h"
#include "src/base/table.h"
#include "src/export/formats.h"
#include "src/export/words.h"

#include <string.h>

static const char **clean_names(const struct profile *profile, struct arena *scratch,
                                struct buffer *line)
{
    const char **names = ARENA_NEW(scratch, const char *, profile->function_count);

    for (uint32_t i = 0; names != NULL && i < profile->function_count; i++) {
        line->size = 0;
        pmcsdk_add_escaped(line, profile->functions[i].name, ESCAPE_CONTROLS);
        for (size_t at = 0; at < line->size; at++)
            if (line->data[at] == ';')
                line->data[at] = ':';
        names[i] = pmcsdk_arena_text(scratch, pmcsdk_buffer_string(line), line->size);
    }
    return names;
}

static void spell_stack(const struct profile *profile, const struct profile_stack *stack,
                        const char **names, struct buffer *line)
{
    line->size = 0;
    for (uint32_t l = stack->depth; l-- > 0;) {
        const struct profile_location *location = &profile->locations[stack->locations[l]];

        for (uint32_t f = location->frame_count; f-- > 0;) {
            pmcsdk_buffer_text(line, names[location->frames[f].function]);
            pmcsdk_buffer_text(line, l + f > 0 ? ";" : "");
        }
    }
}

static int alphabetically(const void *a, const void *b)
{
    return strcmp(entry_key(*(struct table_entry *const *)a),
                  entry_key(*(struct table_entry *const *)b));
}

/* Where the kernel has chosen the periods, their mean. */
static uint64_t period_of(const struct profile_event *event)
{
    const uint64_t mean = event->counts.sampled / max_u64(samples_in(&event->counts), 1);
    return event->unit == UNIT_BYTES ? 1 : event->period != 0 ? event->period : max_u64(mean, 1);
}

void pmcsdk_render_folded_event(const struct profile *profile, uint32_t event,
                                struct arena *scratch, struct buffer *out)
{
    struct table lines = table_in(scratch, sizeof(uint64_t));
    struct buffer line = {0};
    const char **names = clean_names(profile, scratch, &line);

    for (uint32_t i = 0; i < profile->stack_count && !scratch->failed && !line.failed; i++) {
        if (profile->stacks[i].event != event)
            continue;
        spell_stack(profile, &profile->stacks[i], names, &line);
        struct table_entry *entry =
            pmcsdk_table_intern(&lines, pmcsdk_buffer_string(&line), line.size);
        if (entry != NULL)
            *(uint64_t *)entry_value(entry) += profile->stacks[i].totals.weight;
    }
    out->failed |= line.failed;
    pmcsdk_buffer_free(&line);

    pmcsdk_sort(lines.entries, lines.count, sizeof(struct table_entry *), alphabetically);
    for (uint32_t i = 0; i < lines.count; i++) {
        const uint64_t period = period_of(&profile->events[event]);
        const uint64_t periods = (*(uint64_t *)entry_value(lines.entries[i]) + period / 2) / period;

        if (periods != 0) {
            pmcsdk_buffer_text(out, entry_key(lines.entries[i]));
            pmcsdk_buffer_printf(out, " %llu\n", (unsigned long long)periods);
        }
    }
}

void pmcsdk_render_folded(const struct profile *profile, struct arena *scratch, struct buffer *out)
{
    pmcsdk_render_folded_event(profile, 0, scratch, out);
}
