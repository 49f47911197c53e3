#include "src/profile/label_store.h"

#include <string.h>

#define OTHER "[other]"

/* A key may have a value for each so many bytes of the cap: 4,096 by default. */
enum { MAX_KEYS = 64, CAP_PER_VALUE = 16384, LEAST_VALUES = 16, ENTRY_OVERHEAD = 64 };

struct label_store pmcsdk_label_store_in(struct arena *essential, struct arena *detail)
{
    return (struct label_store){table_in(essential, sizeof(uint64_t)), table_in(detail, 0),
                                table_in(essential, 0), 0};
}

static size_t cap_of(const struct label_store *store)
{
    return LOAD(store->sets.arena->budget->limit_bytes, RELAXED);
}

bool pmcsdk_label_store_has_room(const struct label_store *store)
{
    return store->bytes < cap_of(store) / 4 && !store->values.arena->failed;
}

static struct table_entry *find_or_add(struct label_store *store, struct table *table,
                                       const void *key, size_t bytes, bool may_add)
{
    struct table_entry *entry = pmcsdk_table_find(table, key, bytes);

    if (entry == NULL && may_add && (entry = pmcsdk_table_intern(table, key, bytes)) != NULL)
        store->bytes += bytes + ENTRY_OVERHEAD;
    return entry;
}

static bool admits_value(struct label_store *store, struct table_entry *key, const char *value)
{
    struct {
        uint32_t key;
        char text[LABEL_LIST_BYTES];
    } whole;
    const size_t length = strnlen(value, sizeof whole.text);
    const uint32_t known = store->values.count;
    uint64_t *count = entry_value(key);

    whole.key = key->index;
    memcpy(whole.text, value, length);
    const struct table_entry *entry =
        find_or_add(store, &store->values, &whole, sizeof whole.key + length,
                    *count < max_u64(cap_of(store) / CAP_PER_VALUE, LEAST_VALUES) &&
                        pmcsdk_label_store_has_room(store));
    *count += store->values.count - known;
    return entry != NULL;
}

static uint32_t add_set(struct label_store *store, const struct label_list *list, bool keeps_values)
{
    struct label_list kept = {.count = 0};
    char text[LABEL_LIST_BYTES];
    bool has_other_key = false;

    for (const struct label *label = list->labels; label < list->labels + list->count; label++) {
        struct table_entry *key = find_or_add(store, &store->keys, label->key, strlen(label->key),
                                              store->keys.count < MAX_KEYS);

        has_other_key |= key == NULL;
        if (key != NULL)
            kept.labels[kept.count++] = (struct label){
                label->key,
                keeps_values && admits_value(store, key, label->value) ? label->value : OTHER};
    }
    if (has_other_key)
        pmcsdk_label_list_read(&kept, OTHER "\0" OTHER, 2 * sizeof OTHER);

    /* Folded sets may pass the quarter by a little, or their samples would seem to have no labels.
     */
    const struct table_entry *set = find_or_add(
        store, &store->sets, text, pmcsdk_label_list_write(&kept, text),
        keeps_values ? pmcsdk_label_store_has_room(store) : store->bytes < cap_of(store) / 3);
    return set != NULL ? set->index + 1 : 0;
}

uint32_t pmcsdk_label_store_add(struct label_store *store, const struct label_list *list)
{
    return list->count != 0 ? add_set(store, list, true) : 0;
}

uint32_t pmcsdk_label_store_add_folded(struct label_store *store, const struct label_list *list)
{
    return list->count != 0 ? add_set(store, list, false) : 0;
}
