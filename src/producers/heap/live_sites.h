/* The sites of the live blocks, which outlast every epoch. They are the stacks of an epoch of their
 * own, so they keep their names when their code is unloaded. */
#pragma once

#include "src/capture/heap/sampler.h"
#include "src/model/levels.h"
#include "src/model/merge.h"
#include "src/producers/heap/trend.h"

/* Sites that differ only in their thread, scope or labels grow or rest together, as one path. */
struct call_path {
    float earlier[CHECKPOINTS];
    double live_bytes, samples;
    struct trend trend;
    double growth_parts; /* by which its sites share its growth */
};

/* All zeros is empty. */
struct live_sites {
    struct epoch *epoch;
    struct table paths;       /* a hash of the frames -> struct call_path; in the epoch's arena */
    struct buffer site_paths; /* an index for each stack */
    struct checkpoints checkpoints;
    size_t tidy_bytes; /* its size when it was last rid of dead sites */
};

/* Gives the blocks of the reading's batch their sites and their birth, there and in the sampler.
 * `stacks` has a stack of `open` for each site of the batch, or is NULL. */
void pmcsdk_live_sites_adopt(struct live_sites *sites, struct heap_reading *reading,
                             const struct epoch *open, uint32_t *stacks, uint64_t now_ms);

/* Drops the sites that have no block in the reading, which must be the sampler's last. */
void pmcsdk_live_sites_tidy(struct live_sites *sites, struct heap_reading *reading);

void pmcsdk_live_sites_checkpoint(struct live_sites *sites, const struct heap_reading *reading,
                                  uint64_t now_ms);

/* A row for each site and one more for the blocks without, of what is live or was at the peak. Most
 * have no weight. NULL if there is no memory. */
struct level_row *pmcsdk_live_sites_level(struct live_sites *sites,
                                          const struct heap_reading *reading, bool at_peak,
                                          uint64_t now_ms, struct arena *scratch);

void pmcsdk_live_sites_free(struct live_sites *sites);

static inline uint32_t live_site_count(const struct live_sites *sites)
{
    return (uint32_t)(sites->site_paths.size / sizeof(uint32_t));
}

static inline size_t live_sites_bytes(const struct live_sites *sites)
{
    return epoch_bytes(sites->epoch) + sites->site_paths.size;
}
