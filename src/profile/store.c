#include "src/profile/store.h"

enum {
    MAX_FRAMELESS = 4096, /* leaves the essential arena to the scopes' totals */
    MOST_RECENT_SAMPLES = 1 << 20,
    MAX_DATA = 16384, /* past so many addresses, a large array must not crowd out the stacks */
};

/* The latest samples get a thirty-second of the cap. */
static void make_room_for_recent(struct store *store, const struct budget *budget)
{
    const size_t capacity = min_u64(LOAD(budget->limit_bytes, RELAXED) / 32 / sizeof *store->recent,
                                    MOST_RECENT_SAMPLES);

    if (capacity > 2 * LEAST_RECENT_SAMPLES)
        store->recent = ARENA_NEW(&store->recent_arena, struct timed_sample, capacity);
    store->recent_capacity = store->recent != NULL ? capacity : LEAST_RECENT_SAMPLES;
    store->recent = store->recent != NULL ? store->recent : store->least_recent;
}

void pmcsdk_store_reset(struct store *store, struct budget *budget)
{
    pmcsdk_arena_clear(&store->detail);
    pmcsdk_arena_clear(&store->essential);
    pmcsdk_arena_clear(&store->recent_arena);
    __builtin_memset(store, 0, offsetof(struct store, least_recent));
    store->detail = store->recent_arena = (struct arena){.budget = budget, .eighths = 5};
    store->essential = (struct arena){.budget = budget, .eighths = 8};
    store->locations = table_in(&store->detail, 0);
    store->stacks = table_in(&store->detail, sizeof(struct stored_stack));
    store->frameless = table_in(&store->essential, sizeof(struct stored_stack));
    store->labels = pmcsdk_label_store_in(&store->essential, &store->detail);
    make_room_for_recent(store, budget);
}

static struct stored_stack *enlist(struct store *store, struct stored_stack *stack,
                                   const struct stack_key *key, size_t depth)
{
    if (stack->key == NULL) {
        *stack = (struct stored_stack){.key = key,
                                       .number = store->last != NULL ? store->last->number + 1 : 0,
                                       .depth = (uint32_t)depth};
        *(store->last != NULL ? &store->last->next : &store->first) = stack;
        store->last = stack;
    }
    return stack;
}

static struct stored_stack *whole_stack(struct store *store, struct stack_key key,
                                        const struct location *frames, size_t depth, bool may_add)
{
    struct {
        struct stack_key head;
        uint32_t locations[MAX_STORED_FRAMES];
    } whole;

    whole.head = key;
    for (size_t i = 0; i < depth; i++) {
        const struct table_entry *location =
            pmcsdk_table_intern(&store->locations, &frames[i], sizeof frames[i]);

        if (location == NULL)
            return NULL;
        whole.locations[i] = location->index;
    }
    const size_t bytes = sizeof key + depth * sizeof(uint32_t);
    struct table_entry *entry = may_add ? pmcsdk_table_intern(&store->stacks, &whole, bytes)
                                        : pmcsdk_table_find(&store->stacks, &whole, bytes);
    return entry != NULL ? enlist(store, entry_value(entry), entry_key(entry), depth) : NULL;
}

/* A stack is there once for each set of labels, so the new ones count against the labels' share. */
static struct stored_stack *labelled_stack(struct store *store, struct stack_key key,
                                           const struct location *frames, size_t depth)
{
    const uint32_t known = store->stacks.count;
    struct stored_stack *stack =
        whole_stack(store, key, frames, depth, pmcsdk_label_store_has_room(&store->labels));

    if (store->stacks.count != known)
        store->labels.bytes +=
            sizeof(struct table_entry) + sizeof *stack + sizeof key + depth * sizeof(uint32_t);
    return stack;
}

static struct stored_stack *frameless_stack(struct store *store, struct stack_key key)
{
    struct table_entry *entry = store->frameless.count < MAX_FRAMELESS
                                    ? pmcsdk_table_intern(&store->frameless, &key, sizeof key)
                                    : pmcsdk_table_find(&store->frameless, &key, sizeof key);

    if (entry != NULL)
        return enlist(store, entry_value(entry), entry_key(entry), 0);
    store->rest[key.event].key = (struct stack_key){.thread = {"[other]"}, .event = key.event};
    return enlist(store, &store->rest[key.event].stack, &store->rest[key.event].key, 0);
}

static uint32_t datum_1(struct store *store, struct location datum)
{
    const struct table_entry *entry = pmcsdk_table_find(&store->locations, &datum, sizeof datum);

    if (entry == NULL) {
        datum.address = store->datum_count < MAX_DATA ? datum.address : 0;
        store->datum_count += store->datum_count < MAX_DATA;
        entry = pmcsdk_table_intern(&store->locations, &datum, sizeof datum);
    }
    return entry != NULL ? entry->index + 1 : 0;
}

/* ---- The recent samples ---- */

static size_t chain_of(uint32_t slow_call)
{
    return mix_bits(slow_call) % CALL_CHAINS;
}

static void add_recent(struct store *store, struct timed_sample sample)
{
    if (sample.slow_call != 0) {
        uint64_t *end = &store->chain_ends[chain_of(sample.slow_call)];
        const uint64_t distance = store->sample_count + 1 - *end;

        sample.chain = *end != 0 && distance < store->recent_capacity ? (uint32_t)distance : 0;
        *end = store->sample_count + 1;
    }
    store->recent[store->sample_count++ % store->recent_capacity] = sample;
}

/* The last one has an age of 1. */
static struct timed_sample *recent_of_age(const struct store *store, uint64_t age)
{
    return age <= min_u64(store->recent_capacity, store->sample_count)
               ? &store->recent[(store->sample_count - age) % store->recent_capacity]
               : NULL;
}

struct timed_sample *pmcsdk_store_last_of_call(const struct store *store, uint32_t slow_call)
{
    return slow_call != 0 ? recent_of_age(store, store->sample_count + 1 -
                                                     store->chain_ends[chain_of(slow_call)])
                          : NULL;
}

struct timed_sample *pmcsdk_store_earlier_of_call(const struct store *store,
                                                  const struct timed_sample *sample)
{
    const uint64_t age =
        1 + (store->sample_count - 1 - (uint64_t)(sample - store->recent)) % store->recent_capacity;
    return sample->chain != 0 ? recent_of_age(store, age + sample->chain) : NULL;
}

bool pmcsdk_store_has_lost_times(const struct store *store, uint64_t ticks)
{
    return store->sample_count > store->recent_capacity &&
           recent_of_age(store, store->recent_capacity)->ticks > ticks;
}

/* ---- Adding ---- */

void pmcsdk_store_add(struct store *store, struct stack_key key, const struct location *frames,
                      size_t depth, const struct location *datum, const struct label_list *labels,
                      struct timed_sample sample)
{
    struct stack_key whole = key;

    whole.datum_1 = datum != NULL ? datum_1(store, *datum) : 0;
    whole.labels_1 = pmcsdk_label_store_add(&store->labels, labels);
    sample.stack = whole.labels_1 != 0 ? labelled_stack(store, whole, frames, depth) : NULL;
    if (sample.stack == NULL) {
        key.labels_1 = whole.labels_1 = pmcsdk_label_store_add_folded(&store->labels, labels);
        sample.stack = whole_stack(store, whole, frames, depth, true);
    }
    if (sample.stack == NULL)
        sample.stack = frameless_stack(store, key);
    add_timed_sample(&sample.stack->totals, &sample);
    add_recent(store, sample);
}

void pmcsdk_store_add_remainder(struct store *store, struct stack_key key,
                                const struct location *frames, size_t depth, uint64_t weight)
{
    struct stored_stack *stack = whole_stack(store, key, frames, depth, true);

    if (stack != NULL)
        stack->totals.weight += weight;
}
