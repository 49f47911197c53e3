/* A hash table that numbers distinct byte strings in the order of their arrival, and keeps a value
 * of a fixed size with each. Entries never move and are never removed. Not thread-safe. */
#pragma once

#include "src/base/arena.h"

/* Its value follows it, and ARMv7 faults on a 64-bit atomic that is not aligned. */
struct __attribute__((aligned(8))) table_entry {
    struct table_entry *next; /* in its bucket */
    uint32_t hash;
    uint32_t index;
    uint32_t key_bytes;
    uint32_t value_bytes;
};

struct table {
    struct arena *arena;
    size_t value_bytes;
    struct table_entry **entries; /* by index */
    struct table_entry **buckets;
    uint32_t count;
    uint32_t capacity;
};

static inline struct table table_in(struct arena *arena, size_t value_bytes)
{
    const struct table table = {arena, round_up(value_bytes, 8), NULL, NULL, 0, 0};
    return table;
}

/* The entry for `key`, or NULL. */
struct table_entry *pmcsdk_table_find(const struct table *table, const void *key, size_t key_bytes);

/* The entry for `key`, added with a zeroed value if it is new. NULL if the arena is full. */
struct table_entry *pmcsdk_table_intern(struct table *table, const void *key, size_t key_bytes);

static inline void *entry_value(struct table_entry *entry)
{
    return entry + 1;
}

/* Aligned to 8 bytes, and followed by a zero byte. */
static inline const void *entry_key(const struct table_entry *entry)
{
    return (const char *)(entry + 1) + entry->value_bytes;
}
