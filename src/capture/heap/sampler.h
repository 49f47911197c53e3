/* The sampler of allocations. The host's threads gather their samples in a batch, by site, and keep
 * the sampled blocks in a table. The collector takes the batch, and a copy of the table.
 *
 * One lock covers both. Only a sample takes it, and the realloc() of a sampled block, with every
 * signal blocked, and nothing is waited for under it. A fork never holds it: threads allocate under
 * locks of the host's, which a fork handler may want. So a child repairs what it finds. */
#pragma once

#include "src/base/buffer.h"
#include "src/base/error.h"
#include "src/base/table.h"
#include "src/capture/heap/blocks.h"
#include "src/capture/site.h"

/* A stack that our thread must finish. */
struct unfinished_site {
    uintptr_t callers[1 + OUTER_CALLERS];
    struct unfinished_stack stack;
};

struct heap_site {
    struct stack_totals allocated;
    uint64_t ticks;    /* of its first sample */
    uintptr_t address; /* of its last block */
    struct unfinished_site *unfinished;
};

struct heap_batch {
    struct arena arena; /* holds this too */
    struct budget budget;
    struct table sites; /* struct site_key -> struct heap_site */
};

/* The heap at one moment. */
struct heap_reading {
    struct heap_batch *batch; /* what was sampled since the last; may be NULL */
    uint16_t batch_number;
    struct stack_totals without_site; /* and what there was no room for in that */

    struct buffer blocks; /* struct heap_block: the live ones, and then the ghosts */
    uint32_t live_count;
    uint64_t peaks, period;
};

static inline struct heap_block *blocks_of(const struct heap_reading *reading)
{
    return (struct heap_block *)(void *)reading->blocks.data;
}

static inline struct heap_block *end_of_blocks(const struct heap_reading *reading)
{
    return (struct heap_block *)((uintptr_t)reading->blocks.data + reading->blocks.size);
}

/* ---- For the holder of the life cycle's lock ---- */

/* Makes the table. Returns 0 or -errno. */
int pmcsdk_heap_prepare(size_t memory_bytes, struct error *error);

/* If it runs already, as in a forked child, it keeps its blocks. */
void pmcsdk_heap_start(uint64_t period);

/* Forgets every block. */
void pmcsdk_heap_stop(void);

bool pmcsdk_heap_is_on(void);

/* ---- For the collector ---- */

enum heap_news {
    HEAP_CHANGED = 1,
    HEAP_CANNOT_WAIT = 2, /* code must be learnt, or the batch is filling up */
    HEAP_GREW_FAST = 4,   /* by a tenth beyond all that was seen before */
};

/* Since the last reading. */
unsigned pmcsdk_heap_news(void);

/* With `restarts_peak`, the next has a highest point of its own. False, having changed nothing, if
 * there is no memory. Follow it with pmcsdk_heap_revise(), for the blocks of its batch. */
bool pmcsdk_heap_read(struct heap_reading *reading, bool restarts_peak);
void pmcsdk_heap_free_batch(struct heap_batch *batch);

/* Lets `visit` change the site of each block and ghost, under the lock. */
void pmcsdk_heap_revise(void (*visit)(struct heap_block *block, void *argument), void *argument);

/* Halves the number of sampled blocks, by sampling more thinly. */
void pmcsdk_heap_thin(void);

/* Undoes one step of that for new blocks, if the table has become empty enough. */
void pmcsdk_heap_relax(void);

/* Forgets what was allocated and the peak, but not what is live. */
void pmcsdk_heap_restart(void);

size_t pmcsdk_heap_bytes(void);
