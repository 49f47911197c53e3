/* What is not added up over time: the live heap, and its highest point. A level is one process's
 * reading of one event, by stack. Of two readings a merge keeps the later, or for a peak the
 * higher. Those of different processes add. */
#pragma once

#include "src/model/epoch.h"

struct level_key {
    uint32_t process, event;
};

/* The part of a level that one stack has. Has no padding. */
struct level_row {
    uint64_t stack;
    uint64_t samples, weight, objects, variance; /* as in struct stack_totals */
    uint64_t growth_per_hour;                    /* 0 unless it keeps growing */
    uint64_t mean_born_unix_ms, first_born_unix_ms;
};

struct level {
    uint64_t unix_ns;
    uint64_t weight; /* of all its rows, with those that a filter has left out */
    uint32_t row_count;
    struct growing rows;
};

/* Whether a reading would take the place of the one that the epoch has. */
bool pmcsdk_level_would_stay(const struct epoch *epoch, struct level_key key, uint64_t unix_ns,
                             uint64_t weight);

/* Copies the rows, if it would. No two may have the same stack. */
bool pmcsdk_epoch_add_level(struct epoch *epoch, struct level_key key, uint64_t unix_ns,
                            uint64_t weight, const struct level_row *rows, size_t count);

void pmcsdk_level_row_add(struct level_row *sum, const struct level_row *more);

/* Sorts rows by their stacks, joins those of one, and drops those of none. Returns how many are
 * left. */
size_t pmcsdk_level_rows_join(struct level_row *rows, size_t count);

/* One event's levels of all processes, as one that was read when the last of them was. Its rows are
 * in `scratch`, in no order, and may share a stack. Its time is 0 if there is none. */
struct level pmcsdk_level_of_all(const struct epoch *epoch, uint32_t event, struct arena *scratch);

static inline bool is_of_level(const struct epoch *epoch, uint32_t stack)
{
    return combine_of(epoch->events[stack_at(epoch, stack)->event].measure) != COMBINE_SUM;
}

static inline const struct level *level_at(const struct epoch *epoch, uint32_t index)
{
    return ROW_AT(epoch->levels, struct level, index);
}

static inline struct level_row *rows_of(const struct level *level)
{
    return (struct level_row *)level->rows.data;
}

static inline struct stack_totals totals_of_row(const struct level_row *row)
{
    const struct stack_totals totals = {row->samples, 0, 0, row->weight, 0, 0, 0, row->objects,
                                        row->variance};
    return totals;
}

/* Each row of each level, from a cursor of zeros. Then NULL. */
struct level_cursor {
    uint32_t level, row;
};

static inline const struct level_row *next_level_row(const struct epoch *epoch,
                                                     struct level_cursor *at)
{
    for (; at->level < epoch->levels.count; at->level++, at->row = 0)
        if (at->row < level_at(epoch, at->level)->row_count)
            return &rows_of(level_at(epoch, at->level))[at->row++];
    return NULL;
}
