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

static inline const char *text_at(const struct builder *builder, uint32_t index)
{
    return entry_key(builder->texts.entries[index]);
}

/* These fill their part of the profile. `indices` has an entry for each location, or scope, of the
 * builder: nonzero for those that a stack needs. They replace it by the index in the profile. */
void pmcsdk_finish_code(struct builder *builder, struct profile *profile, uint32_t *indices);
void pmcsdk_finish_scopes(struct builder *builder, struct profile *profile, uint32_t *indices);

/* One for each of the profile's counters. */
struct counter_total *pmcsdk_finish_counts(struct builder *builder, enum count_owner owner,
                                           uint32_t index);
