/* The levels of a log. Only one of each event is kept, and taking another in its place costs no
 * more than the rows that have changed. */
#include "src/log/replay_parts.h"

static struct level_rows *rows_at(const struct playing *playing, uint32_t index)
{
    return ROW_AT(playing->level_rows, struct level_rows, index);
}

bool pmcsdk_play_level_row(struct playing *playing, const struct log_record *record)
{
    const struct log_level_row *row = &record->level_row;
    const struct log_stack_state *stack =
        NUMBERED(playing->stacks, struct log_stack_state, row->stack);
    const uint64_t origin_ms = playing->process.start_unix_ns / NS_PER_MS;

    if (stack == NULL || stack->totals == NULL)
        return stack != NULL;
    if (stack->needs_tid) {
        pmcsdk_epoch_warn(playing->epoch, NO_THREAD_IDS_WARNING);
        return true;
    }
    struct table_entry *entry =
        pmcsdk_table_intern(&playing->level_rows, &row->stack, sizeof row->stack);

    if (entry == NULL)
        return true;
    struct level_rows *rows = entry_value(entry);

    rows->event = stack_at(playing->epoch, stack->index)->event;
    struct log_level_state *level = &playing->levels[rows->event];

    level->chosen_weight += at_least_zero(row->weight) - rows->latest.weight;
    rows->latest = (struct level_row){stack->index,
                                      row->samples,
                                      at_least_zero(row->weight),
                                      row->objects,
                                      row->variance,
                                      row->growth_per_hour,
                                      origin_ms + row->mean_born_ms,
                                      origin_ms + row->first_born_ms};
    if (!rows->has_changed)
        pmcsdk_buffer_add(&level->changed, &entry->index, sizeof entry->index);
    rows->has_changed = true;
    return true;
}

static void show_on_timeline(const struct playing *playing, uint32_t event, uint64_t unix_ns)
{
    const struct replay *replay = playing->replay;

    if (replay->on_moment != NULL &&
        combine_of(playing->epoch->events[event].measure) == COMBINE_LEVEL)
        replay->on_moment(replay->argument,
                          &(struct moment){.unix_ns = unix_ns,
                                           .program = playing->process.program,
                                           .pid = playing->process.pid,
                                           .stack = NO_INDEX,
                                           .weight = playing->levels[event].chosen_weight,
                                           .text = playing->epoch->events[event].name,
                                           .is_level = true});
}

bool pmcsdk_play_level(struct playing *playing, const struct log_record *record)
{
    const struct log_event_state *event =
        NUMBERED(playing->events, struct log_event_state, record->level.event);
    const uint64_t unix_ns = playing->process.start_unix_ns + record->level.read_ns;

    if (event == NULL || event->index == NO_INDEX || !playing->keeps_stretch)
        return event != NULL;
    struct log_level_state *level = &playing->levels[event->index];
    const uint32_t *changed = (const void *)level->changed.data;

    show_on_timeline(playing, event->index, unix_ns);
    if (combine_of(playing->epoch->events[event->index].measure) == COMBINE_MAX &&
        record->level.weight < level->weight)
        return true;
    for (size_t i = 0; i < level->changed.size / sizeof *changed; i++) {
        struct level_rows *rows = rows_at(playing, changed[i]);

        rows->kept = rows->latest;
        rows->has_changed = false;
    }
    level->changed.size = 0;
    level->unix_ns = unix_ns;
    level->weight = record->level.weight;
    return true;
}

bool pmcsdk_play_resident(struct playing *playing, const struct log_record *record)
{
    const struct log_list *parts = &record->resident.parts;
    struct resident resident = {{0}};

    for (size_t i = 0; i < parts->count; i++)
        resident.bytes[min_u64(i, RESIDENT_UNKNOWN)] += ((const uint64_t *)parts->rows)[i];
    if (playing->keeps_stretch)
        playing->process.resident = resident;
    return true;
}

void pmcsdk_play_end_of_levels(struct playing *playing)
{
    struct level_row *rows =
        playing->level_rows.count != 0
            ? ARENA_NEW(&playing->arena, struct level_row, playing->level_rows.count)
            : NULL;

    for (uint32_t event = 0; event < MAX_PROFILE_EVENTS; event++) {
        struct log_level_state *level = &playing->levels[event];
        size_t count = 0;

        for (uint32_t i = 0; i < playing->level_rows.count && rows != NULL; i++)
            if (rows_at(playing, i)->event == event && rows_at(playing, i)->kept.weight != 0)
                rows[count++] = rows_at(playing, i)->kept;
        if (level->unix_ns != 0)
            pmcsdk_epoch_add_level(
                playing->epoch, (struct level_key){playing->process_index, event}, level->unix_ns,
                level->weight, rows, pmcsdk_level_rows_join(rows, count));
        playing->arena.failed |= level->changed.failed;
        pmcsdk_buffer_free(&level->changed);
    }
}
