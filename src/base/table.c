#include "src/base/table.h"

#include <string.h>

static struct table_entry *find(const struct table *table, const void *key, size_t key_bytes,
                                uint32_t hash)
{
    struct table_entry *entry =
        table->capacity != 0 ? table->buckets[hash & (table->capacity - 1)] : NULL;

    while (entry != NULL && !(entry->hash == hash && entry->key_bytes == key_bytes &&
                              memcmp(entry_key(entry), key, key_bytes) == 0))
        entry = entry->next;
    return entry;
}

static void link_entry(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = &table->buckets[entry->hash & (table->capacity - 1)];

    entry->next = *bucket;
    *bucket = entry;
    table->entries[entry->index] = entry;
}

static bool grow(struct table *table)
{
    const size_t capacity = table->capacity != 0 ? 2 * (size_t)table->capacity : 32;
    struct table_entry **old = table->entries;
    struct table_entry **arrays =
        capacity <= UINT32_MAX ? ARENA_NEW(table->arena, struct table_entry *, 2 * capacity) : NULL;

    if (arrays == NULL)
        return false;
    table->entries = arrays;
    table->buckets = arrays + capacity;
    table->capacity = (uint32_t)capacity;
    for (uint32_t i = 0; i < table->count; i++)
        link_entry(table, old[i]);
    return true;
}

struct table_entry *pmcsdk_table_find(const struct table *table, const void *key, size_t key_bytes)
{
    return find(table, key, key_bytes, (uint32_t)hash_bytes(key, key_bytes));
}

struct table_entry *pmcsdk_table_intern(struct table *table, const void *key, size_t key_bytes)
{
    const uint32_t hash = (uint32_t)hash_bytes(key, key_bytes);
    struct table_entry *entry = find(table, key, key_bytes, hash);

    if (entry != NULL)
        return entry;
    if (table->count == table->capacity && !grow(table))
        return NULL;
    entry = pmcsdk_arena_alloc(table->arena, sizeof *entry + table->value_bytes + key_bytes + 1);
    if (entry == NULL)
        return NULL;
    *entry = (struct table_entry){.hash = hash,
                                  .index = table->count++,
                                  .key_bytes = (uint32_t)key_bytes,
                                  .value_bytes = (uint32_t)table->value_bytes};
    memcpy((char *)entry_value(entry) + table->value_bytes, key, key_bytes);
    link_entry(table, entry);
    return entry;
}
