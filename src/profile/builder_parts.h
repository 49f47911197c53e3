/* What builder.c shares with the files that finish its work: the keys of its tables. */
#pragma once

#include "src/profile/builder.h"

struct scope_key {
    uint32_t parent;
    uint32_t name; /* the index of a text */
};

/* Of a bucket, by its nanoseconds, and of a share, by the index of its thread's name. */
struct scope_part_key {
    uint64_t scope, part;
};

struct thread_row_key {
    uint32_t name, tid;
};

struct count_key {
    uint32_t owner, index, counter;
};

/* What is kept for a name that has a threshold. */
struct slow_name {
    uint64_t threshold_ns;
    uint32_t count;
    struct built_call *calls[2 * SLOW_CALLS_SHOWN + 1];
};

/* By the index of its text; NULL if there is none. */
struct slow_name *pmcsdk_slow_name(struct builder *builder, uint32_t name, bool may_add);

static inline struct built_stack *built_stack_at(const struct builder *builder, uint32_t number)
{
    return entry_value(builder->stacks.entries[number]);
}

static inline struct label_set label_set_at(const struct builder *builder, uint32_t index)
{
    return index != NO_INDEX ? *(struct label_set *)entry_value(builder->label_sets.entries[index])
                             : (struct label_set){NULL, 0};
}

static inline const char *text_at(const struct builder *builder, uint32_t index)
{
    return entry_key(builder->texts.entries[index]);
}

/* These fill their part of the profile. `indices` has an entry for each location, or scope, of the
 * builder: nonzero for those that a stack needs. They replace it by the index in the profile. */
void pmcsdk_finish_code(struct builder *builder, struct profile *profile, uint32_t *indices);
void pmcsdk_finish_scopes(struct builder *builder, struct profile *profile, uint32_t *indices);

/* Before those, marks what the slow calls need; and after them, finishes the calls. */
void pmcsdk_choose_for_slow_calls(const struct builder *builder, uint32_t *scopes);
void pmcsdk_finish_slow_calls(struct builder *builder, struct profile *profile,
                              const uint32_t *scopes);

/* Once the stacks are finished: one that has a weight, or is needed. */
struct profile_stack pmcsdk_finished_stack(const struct builder *builder, uint32_t number);

/* One for each of the profile's counters. */
struct counter_total *pmcsdk_finish_counts(struct builder *builder, enum count_owner owner,
                                           uint32_t index);
