#include "src/producers/heap/live_sites.h"

#include <string.h>

#define MS_PER_HOUR 3.6e6

/* NULL for a block without a site. */
static struct call_path *path_of(const struct live_sites *sites, const struct heap_block *block)
{
    return block->site < live_site_count(sites)
               ? ROW_AT(sites->paths, struct call_path,
                        ((const uint32_t *)(void *)sites->site_paths.data)[block->site])
               : NULL;
}

/* ---- Adding and dropping sites ---- */

static uint64_t hash_of_frames(const struct epoch *epoch, uint32_t stack)
{
    uint64_t hash = 0;

    for (uint32_t i = 0; i < depth_at(epoch, stack); i++)
        hash = mix_bits(
            hash + KEY_AT(epoch->locations, struct place, locations_of(stack_at(epoch, stack))[i])
                       ->address);
    return hash;
}

static bool make_epoch(struct live_sites *sites)
{
    if (sites->epoch == NULL && (sites->epoch = pmcsdk_epoch_new()) != NULL)
        sites->paths = table_in(&sites->epoch->arena, sizeof(struct call_path));
    return sites->epoch != NULL;
}

/* A new path takes its past from `old_paths`, unless that is NULL. */
static uint32_t add_site(struct live_sites *sites, struct copier *copier, uint32_t stack,
                         const struct table *old_paths)
{
    const uint32_t site = pmcsdk_copy_stack(copier, stack);

    while (site != NO_INDEX && live_site_count(sites) <= site) {
        const uint64_t hash = hash_of_frames(sites->epoch, live_site_count(sites));
        struct table_entry *path = epoch_intern(&sites->paths, &hash, sizeof hash);
        struct table_entry *old =
            old_paths != NULL ? pmcsdk_table_find(old_paths, &hash, sizeof hash) : NULL;
        uint32_t *index =
            path != NULL ? pmcsdk_buffer_extend(&sites->site_paths, sizeof *index) : NULL;

        if (index == NULL)
            return NO_INDEX;
        *index = path->index;
        if (old != NULL)
            memcpy(entry_value(path), entry_value(old), sizeof(struct call_path));
    }
    return site;
}

struct renumbering {
    const uint32_t *sites; /* by the old number; NULL if all are lost */
    uint16_t batch;
    uint64_t now_ms;
};

static uint32_t new_number(const struct renumbering *how, uint32_t site)
{
    return site != NO_INDEX && how->sites != NULL ? how->sites[site] : NO_INDEX;
}

static bool is_of_batch(const struct heap_block *block, uint16_t batch)
{
    return block->born_unix_ms == 0 && block->batch == batch;
}

static void renumber_newborn(struct heap_block *block, void *argument)
{
    const struct renumbering *how = argument;

    if (is_of_batch(block, how->batch)) {
        block->site = new_number(how, block->site);
        block->born_unix_ms = how->now_ms;
    }
}

static void renumber_older(struct heap_block *block, void *how)
{
    block->site = block->born_unix_ms != 0 ? new_number(how, block->site) : block->site;
}

static void revise_both(struct heap_reading *reading,
                        void (*visit)(struct heap_block *block, void *argument),
                        struct renumbering *how)
{
    for (struct heap_block *block = blocks_of(reading); block < end_of_blocks(reading); block++)
        visit(block, how);
    pmcsdk_heap_revise(visit, how);
}

void pmcsdk_live_sites_adopt(struct live_sites *sites, struct heap_reading *reading,
                             const struct epoch *open, uint32_t *stacks, uint64_t now_ms)
{
    struct arena scratch = {0};
    uint32_t *numbers = stacks != NULL && make_epoch(sites)
                            ? ARENA_NEW(&scratch, uint32_t, reading->batch->sites.count)
                            : NULL;

    if (numbers != NULL) {
        struct copier copier = pmcsdk_copier(sites->epoch, open, &scratch);

        for (struct heap_block *block = blocks_of(reading); block < end_of_blocks(reading); block++)
            if (is_of_batch(block, reading->batch_number) && block->site != NO_INDEX)
                numbers[block->site] = add_site(sites, &copier, stacks[block->site], NULL);
        epoch_recover(sites->epoch);
        sites->site_paths.failed = false;
    }
    revise_both(reading, renumber_newborn,
                &(struct renumbering){numbers, reading->batch_number, now_ms});
    pmcsdk_arena_clear(&scratch);
}

void pmcsdk_live_sites_tidy(struct live_sites *sites, struct heap_reading *reading)
{
    struct live_sites tidy = {.checkpoints = sites->checkpoints};
    struct arena scratch = {0};
    uint32_t *numbers = ARENA_NEW(&scratch, uint32_t, live_site_count(sites));

    if (numbers != NULL && make_epoch(&tidy)) {
        struct copier copier = pmcsdk_copier(tidy.epoch, sites->epoch, &scratch);

        for (struct heap_block *block = blocks_of(reading); block < end_of_blocks(reading); block++)
            if (block->site != NO_INDEX)
                numbers[block->site] = add_site(&tidy, &copier, block->site, &sites->paths);
        if (!tidy.epoch->arena.failed && !tidy.site_paths.failed) {
            const struct live_sites old = *sites;

            revise_both(reading, renumber_older, &(struct renumbering){.sites = numbers});
            tidy.tidy_bytes = live_sites_bytes(&tidy);
            *sites = tidy;
            tidy = old;
        }
    }
    pmcsdk_live_sites_free(&tidy);
    pmcsdk_arena_clear(&scratch);
}

void pmcsdk_live_sites_free(struct live_sites *sites)
{
    pmcsdk_epoch_free(sites->epoch);
    pmcsdk_buffer_free(&sites->site_paths);
    memset(sites, 0, sizeof *sites);
}

/* ---- Their growth ---- */

static void weigh_paths(const struct live_sites *sites, const struct heap_reading *reading)
{
    for (uint32_t i = 0; i < sites->paths.count; i++) {
        struct call_path *path = ROW_AT(sites->paths, struct call_path, i);

        path->live_bytes = path->samples = path->growth_parts = 0;
    }
    for (uint32_t i = 0; i < reading->live_count; i++) {
        struct call_path *path = path_of(sites, &blocks_of(reading)[i]);

        if (path != NULL) {
            path->live_bytes += (double)blocks_of(reading)[i].weight;
            path->samples++;
        }
    }
}

void pmcsdk_live_sites_checkpoint(struct live_sites *sites, const struct heap_reading *reading,
                                  uint64_t now_ms)
{
    const unsigned place = pmcsdk_checkpoint_add(&sites->checkpoints, now_ms);

    weigh_paths(sites, reading);
    for (uint32_t i = 0; i < sites->paths.count; i++) {
        struct call_path *path = ROW_AT(sites->paths, struct call_path, i);

        path->earlier[place] = (float)path->live_bytes;
    }
}

/* Growth is due to the blocks that were born in its span. The youngest may only be passing
 * through, and do not count: so another tenant's requests get no part in a leak on the same path.
 */
static double part_in_growth(const struct call_path *path, const struct heap_block *block,
                             uint64_t now_ms)
{
    const double age_ms = (double)excess(now_ms, block->born_unix_ms);
    const double span_ms = path != NULL ? path->trend.span_ms : 0;

    return age_ms < span_ms && age_ms > span_ms / 8 ? (double)block->weight : 0;
}

static void judge_paths(const struct live_sites *sites, const struct heap_reading *reading,
                        uint64_t now_ms)
{
    const struct checkpoint_order order = pmcsdk_checkpoints_in_order(&sites->checkpoints, now_ms);

    weigh_paths(sites, reading);
    for (uint32_t i = 0; i < sites->paths.count; i++) {
        struct call_path *path = ROW_AT(sites->paths, struct call_path, i);

        path->trend = path->samples > 1 ? pmcsdk_trend_of(&order, path->earlier, path->live_bytes,
                                                          path->live_bytes / path->samples)
                                        : (struct trend){0, 0};
    }
    for (uint32_t i = 0; i < reading->live_count; i++) {
        struct call_path *path = path_of(sites, &blocks_of(reading)[i]);

        if (path != NULL)
            path->growth_parts += part_in_growth(path, &blocks_of(reading)[i], now_ms);
    }
}

static uint64_t growth_per_hour(const struct live_sites *sites, const struct heap_block *block,
                                uint64_t now_ms)
{
    const struct call_path *path = path_of(sites, block);
    const double part = part_in_growth(path, block, now_ms);

    return part > 0 ? u64_of(path->trend.bytes_per_ms * MS_PER_HOUR * part / path->growth_parts)
                    : 0;
}

struct level_row *pmcsdk_live_sites_level(struct live_sites *sites,
                                          const struct heap_reading *reading, bool at_peak,
                                          uint64_t now_ms, struct arena *scratch)
{
    const uint32_t count = live_site_count(sites);
    struct level_row *rows = ARENA_NEW(scratch, struct level_row, (size_t)count + 1);
    const struct heap_block *end =
        at_peak ? end_of_blocks(reading) : blocks_of(reading) + reading->live_count;

    if (!at_peak)
        judge_paths(sites, reading, now_ms);
    for (const struct heap_block *block = blocks_of(reading); block < end && rows != NULL;
         block++) {
        const struct level_row row = {.samples = 1,
                                      .weight = block->weight,
                                      .objects = block->objects,
                                      .variance = totals_of_block(block).variance,
                                      .growth_per_hour =
                                          at_peak ? 0 : growth_per_hour(sites, block, now_ms),
                                      .mean_born_unix_ms = block->born_unix_ms,
                                      .first_born_unix_ms = block->born_unix_ms};

        if (!at_peak || was_live_at_peak(block, reading->peaks))
            pmcsdk_level_row_add(&rows[min_u64(block->site, count)], &row);
    }
    return rows;
}
