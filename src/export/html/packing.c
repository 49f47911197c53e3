/* The bulk of a profile, as one string of numbers; page/decode.js reads it.
 *
 * A number is base64 digits with five bits each, the lowest first, and a sixth that says that more
 * follow. A list begins with its length. An index that may be missing is one higher, or 0. Stacks
 * are sorted from the root, and each leaves out the locations that it shares with the one before.
 * A set of labels is a number, followed by the set itself the first time.
 */
#include "src/analysis/site_summary.h"
#include "src/analysis/summary.h"
#include "src/base/sort.h"
#include "src/base/table.h"
#include "src/export/html/data.h"

#include <string.h>

struct packer {
    struct buffer *out;
    struct table texts, label_sets;
};

enum { MAX_DIGITS = 13 };

static char *write_digits(char *to, uint64_t value)
{
    static const char alphabet[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (; value >= 32; value /= 32)
        *to++ = alphabet[32 + value % 32];
    *to++ = alphabet[value];
    return to;
}

static void pack(struct packer *packer, uint64_t value)
{
    char digits[MAX_DIGITS];

    pmcsdk_buffer_add(packer->out, digits, (size_t)(write_digits(digits, value) - digits));
}

/* Most of the output comes from here, so it is written in place. */
static void pack_reversed(struct packer *packer, const uint32_t *values, size_t count)
{
    char *to = pmcsdk_buffer_extend(packer->out, count * MAX_DIGITS);

    if (to == NULL)
        return;
    while (count > 0)
        to = write_digits(to, values[--count]);
    packer->out->size = (size_t)(to - packer->out->data);
}

static void pack_optional(struct packer *packer, uint32_t index)
{
    pack(packer, index != NO_INDEX ? index + 1 : 0);
}

static uint32_t index_of(struct packer *packer, const char *text)
{
    const struct table_entry *entry =
        text != NULL ? pmcsdk_table_intern(&packer->texts, text, strlen(text)) : NULL;
    return entry != NULL ? entry->index : NO_INDEX;
}

static void pack_code_and_data(struct packer *packer, const struct profile *profile)
{
    pack(packer, profile->function_count);
    for (uint32_t i = 0; i < profile->function_count; i++) {
        pack(packer, index_of(packer, profile->functions[i].name));
        pack_optional(packer, profile->functions[i].module);
    }
    pack(packer, profile->location_count);
    for (uint32_t i = 0; i < profile->location_count; i++) {
        const struct profile_location *location = &profile->locations[i];

        pack(packer, location->frame_count);
        for (uint32_t f = location->frame_count; f-- > 0;) {
            pack(packer, location->frames[f].function);
            pack_optional(packer, index_of(packer, location->frames[f].file));
            pack(packer, location->frames[f].line);
            pack(packer, pmcsdk_is_own_code(profile, &location->frames[f]));
        }
    }
    pack(packer, profile->datum_count);
    for (uint32_t i = 0; i < profile->datum_count; i++) {
        pack_optional(packer, profile->data[i].module);
        pack_optional(packer, index_of(packer, profile->data[i].variable));
    }
}

/* A stack as it is sorted, which saves each comparison two misses of the cache. */
struct stack_key {
    const uint32_t *root;
    uint32_t depth, index;
};

static uint32_t shared_depth(const struct stack_key *a, const struct stack_key *b)
{
    const uint32_t most = (uint32_t)min_u64(a->depth, b->depth);
    uint32_t depth = 0;

    while (depth < most && *(a->root - depth) == *(b->root - depth))
        depth++;
    return depth;
}

static int by_path_from_root(const void *left, const void *right)
{
    const struct stack_key *a = left, *b = right;
    const uint32_t shared = shared_depth(a, b);

    if (shared < a->depth && shared < b->depth)
        return compare_u64(*(a->root - shared), *(b->root - shared));
    return a->depth != b->depth ? compare_u64(a->depth, b->depth) : compare_u64(a->index, b->index);
}

/* Equal sets are the same pointer. */
static void pack_labels(struct packer *packer, struct label_set set)
{
    const uintptr_t key = set.count != 0 ? (uintptr_t)set.labels : 0;
    const uint32_t known = packer->label_sets.count;
    const struct table_entry *entry = pmcsdk_table_intern(&packer->label_sets, &key, sizeof key);

    pack(packer, entry != NULL ? entry->index : 0);
    if (packer->label_sets.count == known)
        return;
    pack(packer, set.count);
    for (uint32_t i = 0; i < set.count; i++) {
        pack(packer, index_of(packer, set.labels[i].key));
        pack(packer, index_of(packer, set.labels[i].value));
    }
}

static void pack_stack(struct packer *packer, const struct profile_stack *stack, uint32_t shared)
{
    pack(packer, shared);
    pack(packer, stack->depth - shared);
    pack_reversed(packer, stack->locations, stack->depth - shared);
    pack(packer, stack->event);
    pack(packer, index_of(packer, stack->thread));
    pack(packer, index_of(packer, stack->process));
    pack_optional(packer, stack->scope);
    pack_optional(packer, stack->datum);
    pack_labels(packer, stack->labels);
    pack(packer, stack->totals.samples);
    pack(packer, stack->totals.weight);
    pack(packer, stack->totals.latency);
}

static void pack_blocks(struct packer *packer, const struct profile_stack *stack)
{
    pack(packer, stack->totals.objects);
    pack(packer, stack->totals.variance);
    pack(packer, stack->ages.growth_per_hour);
    pack(packer, stack->ages.mean_ms);
    pack(packer, stack->ages.oldest_ms);
}

/* ---- Times ---- */

/* For each stack, its moments, the latest first: each number is an index plus one, or 0. */
struct times {
    uint32_t *last_1, *earlier_1;
    struct time_axis axis;
};

static struct times link_times(const struct profile *profile, struct arena *scratch)
{
    const struct times times = {ARENA_NEW(scratch, uint32_t, profile->stack_count),
                                ARENA_NEW(scratch, uint32_t, profile->moment_count),
                                pmcsdk_time_axis_of(profile)};

    for (uint32_t i = 0; i < profile->moment_count && !scratch->failed; i++) {
        const uint32_t stack = profile->moments[i].stack;

        if (stack < profile->stack_count) {
            times.earlier_1[i] = times.last_1[stack];
            times.last_1[stack] = i + 1;
        }
    }
    return times;
}

/* A list of columns, each with its samples and their weight. A long wait is spread over the time
 * before its sample. */
static void pack_times(struct packer *packer, const struct profile *profile, struct times times,
                       uint32_t stack)
{
    if (times.last_1[stack] == 0) {
        pack(packer, 0);
        return;
    }
    uint64_t samples[TIME_COLUMNS] = {0}, weights[TIME_COLUMNS] = {0}, count = 0;
    const uint64_t step_ns = times.axis.duration_ns / TIME_COLUMNS;
    const bool is_time = is_elapsed_time(&profile->events[profile->stacks[stack].event]);

    for (uint32_t at_1 = times.last_1[stack]; at_1 != 0; at_1 = times.earlier_1[at_1 - 1]) {
        const struct moment *moment = &profile->moments[at_1 - 1];
        uint32_t column = column_of(times.axis, moment);
        const uint64_t together = (uint64_t)moment->more_samples + 1, full = together * step_ns;
        uint64_t weight = moment->weight;

        samples[column] += together;
        for (; is_time && weight > 2 * full && column > 0; weight -= full)
            weights[column--] += full;
        weights[column] += weight;
    }
    for (uint32_t column = 0; column < TIME_COLUMNS; column++)
        count += weights[column] != 0;
    pack(packer, count);
    for (uint32_t column = 0; column < TIME_COLUMNS; column++) {
        if (weights[column] != 0) {
            pack(packer, column);
            pack(packer, samples[column]);
            pack(packer, weights[column]);
        }
    }
}

/* ---- The whole ---- */

static void pack_stacks(struct packer *packer, const struct profile *profile, struct arena *scratch)
{
    struct stack_key *keys = ARENA_NEW(scratch, struct stack_key, profile->stack_count);
    const struct times times = link_times(profile, scratch);

    if (keys == NULL || scratch->failed)
        return;
    for (uint32_t i = 0; i < profile->stack_count; i++) {
        const struct profile_stack *stack = &profile->stacks[i];
        keys[i] = (struct stack_key){&stack->locations[stack->depth - 1], stack->depth, i};
    }
    pmcsdk_sort(keys, profile->stack_count, sizeof *keys, by_path_from_root);
    pack(packer, profile->stack_count);
    for (uint32_t i = 0; i < profile->stack_count; i++) {
        const struct profile_stack *stack = &profile->stacks[keys[i].index];

        pack_stack(packer, stack, i > 0 ? shared_depth(&keys[i - 1], &keys[i]) : 0);
        if (is_of_heap(&profile->events[stack->event]))
            pack_blocks(packer, stack);
        if (times.axis.duration_ns != 0)
            pack_times(packer, profile, times, keys[i].index);
        pack(packer, slow_samples_of(&stack->totals));
        pack(packer, slow_weight_of(&stack->totals));
    }
}

/* Only their labels and stacks: profile_data.c writes the rest. */
static void pack_slow_calls(struct packer *packer, const struct profile *profile)
{
    for (uint32_t i = 0; i < profile->slow_call_count; i++) {
        const struct slow_call *call = &profile->slow_calls[i];

        pack_labels(packer, call->labels);
        pack(packer, call->stack_count);
        for (uint32_t s = 0; s < call->stack_count; s++)
            pack_stack(packer, &call->stacks[s], 0);
    }
}

void pmcsdk_html_packed_data(struct json *json, const struct profile *profile,
                             struct arena *scratch)
{
    struct packer packer = {json->out, table_in(scratch, 0), table_in(scratch, 0)};

    pmcsdk_json_raw(json, "packed", "\"");
    pack_code_and_data(&packer, profile);
    pack_stacks(&packer, profile, scratch);
    pack_slow_calls(&packer, profile);
    for (uint32_t i = 0; i < profile->activity_count; i++)
        pack_stack(&packer, &profile->activities[i].stack, 0);
    pmcsdk_buffer_text(json->out, "\"");

    pmcsdk_json_begin(json, "texts", "[");
    for (uint32_t i = 0; i < packer.texts.count; i++)
        pmcsdk_json_text(json, NULL, entry_key(packer.texts.entries[i]));
    pmcsdk_json_end(json, "]");
}
