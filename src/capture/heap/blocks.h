/* The sampled blocks that are live, and those that were live at the highest point.
 *
 * One thread at a time may use a table, but any may call pmcsdk_blocks_have() and
 * pmcsdk_blocks_release(). */
#pragma once

#include "src/base/allocations.h"
#include "src/model/values.h"

struct heap_block {
    uintptr_t address;
    uint64_t bytes;
    uint64_t weight, objects; /* all the bytes and blocks that it stands for */
    uint64_t born_unix_ms;    /* 0 until the collector has seen it */
    uint32_t site;            /* where it was allocated; or NO_INDEX */
    uint32_t slot;
    uint16_t batch; /* that has the site, until the collector has seen it */
    uint64_t peaks; /* how many there had been before it */
};

struct block_table {
    uint8_t filter[1 << HEAP_FILTER_BITS];
    size_t mapped_bytes;

    /* An address is in one of two buckets, and stays in its slot. So a reader needs no lock. */
    uint32_t slot_count;
    uintptr_t *addresses;
    uint32_t *indices; /* in `live` */
    /* A list of the slots whose blocks were released; each link is a slot plus one, or 0. */
    uint32_t released_1, *next_released_1;

    uint32_t capacity; /* of each of these */
    struct heap_block *live;
    struct heap_block *ghosts; /* were live at the peak, and have been freed */
    uint32_t live_count, ghost_count, most_count;
    uint64_t live_weight, peak_weight, peaks;
};

/* The table for that cap on all collected data, which is made at the first call. NULL if there is
 * no memory. */
struct block_table *pmcsdk_blocks_for(size_t memory_bytes);

/* Empties it, and gives back its pages. It stays mapped, for a reader that is late. */
void pmcsdk_blocks_clear(struct block_table *table);

/* The memory that it has touched. */
size_t pmcsdk_blocks_bytes(const struct block_table *table);

bool pmcsdk_blocks_have(const struct block_table *table, uintptr_t address);

/* It replaces any at its address. False if the table is full. */
bool pmcsdk_blocks_add(struct block_table *table, struct heap_block block);

/* Notes that the block is freed. False if there is none. */
bool pmcsdk_blocks_release(struct block_table *table, uintptr_t address);

/* Takes those out of `live`. Adding a block does so too. */
void pmcsdk_blocks_settle(struct block_table *table);

/* Gives a block of the caller's another address. False if there is none. */
bool pmcsdk_blocks_move(struct block_table *table, uintptr_t address, uintptr_t to);

/* Keeps it with the chance that it would have had with that period, and then has it stand for more.
 * Returns whether it is kept. */
bool pmcsdk_block_survives(struct heap_block *block, uint64_t period, uint64_t *random);

/* The same for all that are live. */
void pmcsdk_blocks_thin(struct block_table *table, uint64_t period, uint64_t *random);

/* The highest point is now the present. */
void pmcsdk_blocks_restart_peak(struct block_table *table);

/* In a forked child, if another thread was changing the table. */
void pmcsdk_blocks_repair(struct block_table *table);

static inline bool was_live_at_peak(const struct heap_block *block, uint64_t peaks)
{
    return block->peaks < peaks;
}

/* One sample, with its part of the variance of a sum. */
static inline struct stack_totals totals_of_block(const struct heap_block *block)
{
    const double variance = (double)block->weight * (double)excess(block->weight, block->bytes);
    const struct stack_totals totals = {
        1, 0, 0, block->weight, 0, 0, 0, block->objects, u64_of(variance / (double)(KIB * KIB))};

    return totals;
}
