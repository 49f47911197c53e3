#include "src/cli/time_bins.h"

#include "src/base/sort.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_STEPS = 8192, LEAST_STEPS = 256, MOST_BINS = 1 << 19 };

struct bin_key {
    uint64_t step, subject; /* a stack, or the hash of a text */
};

/* A level keeps its last reading. */
static void put(struct time_bins *bins, const struct moment *moment)
{
    const struct bin_key key = {
        moment->unix_ns >> bins->shift,
        moment->text != NULL ? hash_bytes(moment->text, strlen(moment->text)) : moment->stack};
    const uint32_t known = bins->table.count;
    struct table_entry *entry = pmcsdk_table_intern(&bins->table, &key, sizeof key);
    struct moment *bin = entry != NULL ? entry_value(entry) : NULL;

    if (bins->table.count != known && bin != NULL) {
        *bin = *moment;
        if (moment->text != NULL)
            bin->text = pmcsdk_arena_text(bins->arena, moment->text, strlen(moment->text));
    } else if (bin != NULL) {
        bin->weight = moment->weight + (moment->is_level ? 0 : bin->weight);
        bin->more_samples += moment->more_samples + 1;
    }
}

static void free_arena(struct arena *arena)
{
    if (arena != NULL)
        pmcsdk_arena_clear(arena);
    free(arena);
}

static void rebin(struct time_bins *bins, unsigned shift)
{
    const struct table old = bins->table;

    bins->shift = shift;
    bins->arena = calloc(1, sizeof *bins->arena);
    bins->table = table_in(bins->arena, sizeof(struct moment));
    for (uint32_t i = 0; i < old.count && bins->arena != NULL; i++)
        put(bins, entry_value(old.entries[i]));
    free_arena(old.arena);
}

void add_to_bins(struct time_bins *bins, const struct moment *moment)
{
    if (bins->has_given_up)
        return;
    bins->first_ns =
        bins->arena != NULL ? min_u64(bins->first_ns, moment->unix_ns) : moment->unix_ns;
    bins->last_ns = max_u64(bins->last_ns, moment->unix_ns);
    const uint64_t span_ns = bins->last_ns - bins->first_ns;
    unsigned shift = bins->shift + (bins->table.count >= MOST_BINS);

    while (span_ns >> shift > MOST_STEPS)
        shift++;
    if (bins->arena == NULL || shift != bins->shift)
        rebin(bins, shift);
    if (bins->arena != NULL)
        put(bins, moment);
    if (bins->arena == NULL || bins->arena->failed ||
        (bins->table.count >= MOST_BINS && span_ns >> shift < LEAST_STEPS))
        give_up_bins(bins);
}

void give_up_bins(struct time_bins *bins)
{
    free_arena(bins->arena);
    *bins = (struct time_bins){.has_given_up = true};
}

static int earliest_first(const void *a, const void *b)
{
    return compare_u64(((const struct moment *)a)->unix_ns, ((const struct moment *)b)->unix_ns);
}

void moments_from_bins(const struct time_bins *bins, struct profile *profile)
{
    if (bins->arena == NULL ||
        (profile->moments = ARENA_NEW(bins->arena, struct moment, bins->table.count)) == NULL)
        return;
    profile->moment_count = 0;
    for (uint32_t i = 0; i < bins->table.count; i++) {
        struct moment moment = *(const struct moment *)entry_value(bins->table.entries[i]);

        if (moment.text == NULL)
            moment.stack = profile->stack_indices[moment.stack];
        if (moment.text != NULL || moment.stack != NO_INDEX)
            profile->moments[profile->moment_count++] = moment;
    }
    pmcsdk_sort(profile->moments, profile->moment_count, sizeof *profile->moments, earliest_first);
}
