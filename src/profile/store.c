#include "src/profile/store.h"

#include "src/unwind/walk.h"

void pmcsdk_store_reset(struct store *store, struct budget *budget)
{
    pmcsdk_arena_clear(&store->detail);
    pmcsdk_arena_clear(&store->essential);
    *store = (struct store){
        .detail = {.budget = budget, .eighths = 5},
        .essential = {.budget = budget, .eighths = 8},
        .locations = table_in(&store->detail, 0),
        .stacks = table_in(&store->detail, sizeof(struct stack_totals)),
        .frameless = table_in(&store->essential, sizeof(struct stack_totals)),
    };
}

static struct table_entry *intern_stack(struct store *store, struct stack_key key,
                                        const struct location *frames, size_t depth)
{
    struct {
        struct stack_key head;
        uint32_t locations[MAX_FRAMES + 1];
    } whole;

    whole.head = key;
    for (size_t i = 0; i < depth; i++) {
        const struct table_entry *location =
            pmcsdk_table_intern(&store->locations, &frames[i], sizeof frames[i]);

        if (location == NULL)
            return NULL;
        whole.locations[i] = location->index;
    }
    return pmcsdk_table_intern(&store->stacks, &whole, sizeof key + depth * sizeof(uint32_t));
}

void pmcsdk_store_add(struct store *store, struct stack_key key, const struct location *frames,
                      size_t depth, struct stack_totals amount)
{
    enum { MAX_FRAMELESS = 4096 }; /* leaves the essential arena to the scopes' totals */
    struct table_entry *entry = intern_stack(store, key, frames, depth);

    if (entry == NULL && amount.samples == 0)
        return; /* a remainder, which must not cancel real samples; it is reported as unsampled */
    if (entry == NULL)
        entry = store->frameless.count < MAX_FRAMELESS
                    ? pmcsdk_table_intern(&store->frameless, &key, sizeof key)
                    : pmcsdk_table_find(&store->frameless, &key, sizeof key);
    struct stack_totals *totals = entry != NULL ? entry_value(entry) : &store->rest;
    totals->samples += amount.samples;
    totals->weight_ns += amount.weight_ns;
}
