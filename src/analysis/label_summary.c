#include "src/analysis/label_summary.h"

#include "src/analysis/summary.h"
#include "src/base/sort.h"
#include "src/base/sums.h"
#include "src/base/table.h"

#include <string.h>

struct label_sum {
    struct label label;
    uint64_t rank;
    struct label_weights weights;
};

static void add_weights(struct label_weights *weights, const struct profile_stack *stack)
{
    weights->all[stack->event] += stack->totals.weight;
    weights->slow[stack->event] += slow_weight_of(&stack->totals);
}

static int by_key_and_rank(const void *a, const void *b)
{
    const struct label_sum *x = entry_value(*(struct table_entry *const *)a);
    const struct label_sum *y = entry_value(*(struct table_entry *const *)b);

    if (x->label.key != y->label.key)
        return strcmp(x->label.key, y->label.key);
    if (x->rank != y->rank)
        return compare_u64(y->rank, x->rank);
    return x->weights.all[0] != y->weights.all[0]
               ? compare_u64(y->weights.all[0], x->weights.all[0])
               : strcmp(x->label.value, y->label.value);
}

/* Equal texts are the same pointer, so a label's bytes identify it. */
static void add_up(const struct profile *profile, struct table *sums, struct label_weights *whole)
{
    const uint32_t event = pmcsdk_time_event(profile);

    for (uint32_t s = 0; s < profile->stack_count; s++) {
        const struct profile_stack *stack = &profile->stacks[s];

        add_weights(whole, stack);
        for (uint32_t i = 0; i < stack->labels.count; i++) {
            const struct label *label = &stack->labels.labels[i];
            struct table_entry *entry = pmcsdk_table_intern(sums, label, sizeof *label);

            if (entry == NULL)
                return;
            struct label_sum *sum = entry_value(entry);
            sum->label = *label;
            add_weights(&sum->weights, stack);
            sum->rank = event != NO_INDEX ? sum->weights.all[event] : 0;
        }
    }
}

struct label_summary pmcsdk_summarize_labels(const struct profile *profile, struct arena *arena)
{
    struct table sums = table_in(arena, sizeof(struct label_sum));
    struct label_summary summary = {0};
    struct label_key *key = NULL;

    add_up(profile, &sums, &summary.whole);
    struct label_value *values = ARENA_NEW(arena, struct label_value, sums.count);
    summary.keys = ARENA_NEW(arena, struct label_key, sums.count);
    if (arena->failed || sums.count == 0)
        return summary;
    pmcsdk_sort(sums.entries, sums.count, sizeof(struct table_entry *), by_key_and_rank);
    for (uint32_t i = 0; i < sums.count; i++) {
        const struct label_sum *sum = entry_value(sums.entries[i]);

        if (key == NULL || key->key != sum->label.key) {
            key = &summary.keys[summary.key_count++];
            *key = (struct label_key){sum->label.key, &values[i], 0, summary.whole};
        }
        key->values[key->value_count++] = (struct label_value){sum->label.value, sum->weights};
        SUBTRACT_SUMS(&key->unlabelled, &sum->weights);
    }
    return summary;
}
