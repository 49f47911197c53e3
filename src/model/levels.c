#include "src/model/levels.h"

#include "src/base/sort.h"

#include <string.h>

bool pmcsdk_level_would_stay(const struct epoch *epoch, struct level_key key, uint64_t unix_ns,
                             uint64_t weight)
{
    struct table_entry *entry = pmcsdk_table_find(&epoch->levels, &key, sizeof key);
    const struct level *kept = entry != NULL ? entry_value(entry) : NULL;

    if (key.process == NO_INDEX || key.event == NO_INDEX || kept == NULL)
        return key.process != NO_INDEX && key.event != NO_INDEX;
    if (combine_of(epoch->events[key.event].measure) == COMBINE_MAX && weight != kept->weight)
        return weight > kept->weight;
    return unix_ns >= kept->unix_ns;
}

bool pmcsdk_epoch_add_level(struct epoch *epoch, struct level_key key, uint64_t unix_ns,
                            uint64_t weight, const struct level_row *rows, size_t count)
{
    if (!pmcsdk_level_would_stay(epoch, key, unix_ns, weight))
        return !epoch->arena.failed;
    struct table_entry *entry = epoch_intern(&epoch->levels, &key, sizeof key);
    struct level *level = entry != NULL ? entry_value(entry) : NULL;

    if (level == NULL || !pmcsdk_epoch_grow(epoch, &level->rows, count * sizeof *rows))
        return false;
    if (epoch->only_makes_room)
        return true;
    *level = (struct level){unix_ns, weight, (uint32_t)count, level->rows};
    if (count != 0)
        memcpy(level->rows.data, rows, count * sizeof *rows);
    return true;
}

void pmcsdk_level_row_add(struct level_row *sum, const struct level_row *more)
{
    const double share = (double)more->weight / (double)max_u64(sum->weight + more->weight, 1);
    const double later_ms = (double)more->mean_born_unix_ms - (double)sum->mean_born_unix_ms;

    sum->mean_born_unix_ms = u64_of((double)sum->mean_born_unix_ms + share * later_ms);
    sum->first_born_unix_ms = sum->weight != 0
                                  ? min_u64(sum->first_born_unix_ms, more->first_born_unix_ms)
                                  : more->first_born_unix_ms;
    sum->samples += more->samples;
    sum->weight += more->weight;
    sum->objects += more->objects;
    sum->variance += more->variance;
    sum->growth_per_hour += more->growth_per_hour;
}

static int by_stack(const void *a, const void *b)
{
    return compare_u64(((const struct level_row *)a)->stack, ((const struct level_row *)b)->stack);
}

size_t pmcsdk_level_rows_join(struct level_row *rows, size_t count)
{
    size_t kept = 0;

    pmcsdk_sort(rows, count, sizeof *rows, by_stack);
    for (size_t i = 0; i < count && rows[i].stack != NO_INDEX; i++) {
        if (kept != 0 && rows[kept - 1].stack == rows[i].stack)
            pmcsdk_level_row_add(&rows[kept - 1], &rows[i]);
        else
            rows[kept++] = rows[i];
    }
    return kept;
}

static bool is_of_event(const struct epoch *epoch, uint32_t level, uint32_t event)
{
    return KEY_AT(epoch->levels, struct level_key, level)->event == event;
}

/* The blocks of a process that was read earlier keep the ages that they had then. */
struct level pmcsdk_level_of_all(const struct epoch *epoch, uint32_t event, struct arena *scratch)
{
    struct level all = {0, 0, 0, {NULL, 0}};

    for (uint32_t i = 0; i < epoch->levels.count; i++) {
        if (is_of_event(epoch, i, event)) {
            all.unix_ns = max_u64(all.unix_ns, level_at(epoch, i)->unix_ns);
            all.weight += level_at(epoch, i)->weight;
            all.rows.bytes += level_at(epoch, i)->row_count * sizeof(struct level_row);
        }
    }
    all.rows.data = all.rows.bytes != 0 ? pmcsdk_arena_alloc(scratch, all.rows.bytes) : NULL;
    for (uint32_t i = 0; i < epoch->levels.count && all.rows.data != NULL; i++) {
        const struct level *level = level_at(epoch, i);
        const uint64_t earlier_ms = (all.unix_ns - level->unix_ns) / NS_PER_MS;

        for (uint32_t r = 0; r < level->row_count && is_of_event(epoch, i, event); r++) {
            struct level_row *row = &rows_of(&all)[all.row_count++];

            *row = rows_of(level)[r];
            row->mean_born_unix_ms += earlier_ms;
            row->first_born_unix_ms += earlier_ms;
        }
    }
    return all;
}
