#include "src/capture/heap/blocks.h"

#include "src/capture/heap/odds.h"
#include "src/kern_iface/chunks.h"

#include <string.h>

enum { BUCKET_SLOTS = 8, LEAST_SLOTS = 256, TABLE_SIZES = 10, MEMORY_PER_SLOT = 2048 };

/* In the slot of a block that is freed, and still in `live`. */
#define RELEASED UINTPTR_MAX

/* ---- Memory ---- */

static size_t slot_bytes(uint32_t slots)
{
    return slots * (sizeof(uintptr_t) + 2 * sizeof(uint32_t));
}

/* With two buckets to choose from, one has room for as long as a quarter of all slots are free. */
static struct block_table *new_table(uint32_t slots)
{
    const uint32_t capacity = slots / 4 * 3;
    const size_t head_bytes = round_up(sizeof(struct block_table), 64);
    const size_t bytes = head_bytes + slot_bytes(slots) + sizeof(struct heap_block) * 2 * capacity;
    struct block_table *table = sys_map(bytes);

    if (table == NULL)
        return NULL;
    table->mapped_bytes = bytes;
    table->slot_count = slots;
    table->capacity = capacity;
    table->addresses = (uintptr_t *)((uintptr_t)table + head_bytes);
    table->indices = (uint32_t *)(table->addresses + slots);
    table->next_released_1 = table->indices + slots;
    table->live = (struct heap_block *)(void *)(table->next_released_1 + slots);
    table->ghosts = table->live + capacity;
    return table;
}

struct block_table *pmcsdk_blocks_for(size_t memory_bytes)
{
    static struct block_table *tables[TABLE_SIZES];
    unsigned size = 0;

    while (size + 1 < TABLE_SIZES &&
           ((size_t)LEAST_SLOTS << (size + 1)) * MEMORY_PER_SLOT <= memory_bytes)
        size++;
    if (tables[size] == NULL)
        tables[size] = new_table((uint32_t)LEAST_SLOTS << size);
    return tables[size];
}

size_t pmcsdk_blocks_bytes(const struct block_table *table)
{
    return sizeof *table + slot_bytes(table->slot_count) +
           sizeof(struct heap_block) * 2 * LOAD(table->most_count, RELAXED);
}

/* ---- Slots ---- */

/* The first slots of its two buckets. */
static void buckets_of(const struct block_table *table, uintptr_t address, uint32_t firsts[2])
{
    const uint64_t hash = mix_bits(address);

    firsts[0] = (uint32_t)hash * BUCKET_SLOTS & (table->slot_count - 1);
    firsts[1] = (uint32_t)(hash >> 32) * BUCKET_SLOTS & (table->slot_count - 1);
}

static uint32_t slot_of(const struct block_table *table, uintptr_t address)
{
    uint32_t firsts[2];

    buckets_of(table, address, firsts);
    for (size_t i = 0; i < COUNT_OF(firsts) && address != 0; i++)
        for (uint32_t slot = firsts[i]; slot < firsts[i] + BUCKET_SLOTS; slot++)
            if (LOAD(table->addresses[slot], RELAXED) == address)
                return slot;
    return NO_INDEX;
}

bool pmcsdk_blocks_have(const struct block_table *table, uintptr_t address)
{
    return slot_of(table, address) != NO_INDEX;
}

/* Takes one in the emptier bucket; or returns NO_INDEX. */
static uint32_t take_slot(struct block_table *table, uintptr_t address, uint32_t index)
{
    uint8_t *count = &table->filter[heap_filter_index(address)];
    uint32_t firsts[2], room[2] = {0, 0}, vacant[2] = {0, 0};

    buckets_of(table, address, firsts);
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        for (uint32_t slot = firsts[i]; slot < firsts[i] + BUCKET_SLOTS; slot++) {
            if (LOAD(table->addresses[slot], RELAXED) == 0) {
                room[i]++;
                vacant[i] = slot;
            }
        }
    }
    if (room[0] + room[1] == 0 || LOAD(*count, RELAXED) == UINT8_MAX)
        return NO_INDEX;
    const uint32_t slot = vacant[room[1] > room[0]];

    table->indices[slot] = index;
    FETCH_ADD(*count, 1, RELAXED);
    STORE(table->addresses[slot], address, RELAXED);
    return slot;
}

/* Of a free and a thinning that meet, only one gets the block. */
static bool claim_slot(struct block_table *table, uint32_t slot, uintptr_t address)
{
    if (slot == NO_INDEX || !COMPARE_AND_SWAP(table->addresses[slot], &address, RELEASED))
        return false;
    FETCH_SUB(table->filter[heap_filter_index(address)], 1, RELAXED);
    return true;
}

/* ---- Blocks ---- */

/* Its slot was claimed. The last block takes its place. */
static void drop_block(struct block_table *table, struct heap_block *block)
{
    const struct heap_block *last = &table->live[table->live_count - 1];

    table->live_weight -= block->weight;
    table->indices[last->slot] = table->indices[block->slot];
    STORE(table->addresses[block->slot], 0, RELAXED);
    *block = *last;
    table->live_count--;
}

bool pmcsdk_blocks_release(struct block_table *table, uintptr_t address)
{
    const uint32_t slot = slot_of(table, address);
    uint32_t first_1 = LOAD(table->released_1, RELAXED);

    if (!claim_slot(table, slot, address))
        return false;
    do
        table->next_released_1[slot] = first_1;
    while (!COMPARE_AND_SWAP(table->released_1, &first_1, slot + 1)); /* pairs with settling */
    return true;
}

void pmcsdk_blocks_settle(struct block_table *table)
{
    for (uint32_t slot_1 = EXCHANGE(table->released_1, 0, ACQUIRE); slot_1 != 0;) {
        struct heap_block *block = &table->live[table->indices[slot_1 - 1]];

        slot_1 = table->next_released_1[slot_1 - 1];
        if (was_live_at_peak(block, table->peaks))
            table->ghosts[table->ghost_count++] = *block;
        drop_block(table, block);
    }
}

/* If there is no room under the new address, it counts as freed. */
bool pmcsdk_blocks_move(struct block_table *table, uintptr_t address, uintptr_t to)
{
    const uint32_t slot = slot_of(table, address);

    if (slot == NO_INDEX)
        return false;
    pmcsdk_blocks_release(table, to);
    struct heap_block *block = &table->live[table->indices[slot]];

    if (!claim_slot(table, slot, address))
        return false;
    const uint32_t new_slot = take_slot(table, to, table->indices[slot]);

    if (new_slot == NO_INDEX) {
        drop_block(table, block);
        return true;
    }
    block->address = to;
    block->slot = new_slot;
    STORE(table->addresses[slot], 0, RELAXED);
    return true;
}

/* A new peak copies nothing: it has the blocks that are older than it, and their ghosts. */
void pmcsdk_blocks_restart_peak(struct block_table *table)
{
    table->peak_weight = table->live_weight;
    table->ghost_count = 0;
    table->peaks++;
}

bool pmcsdk_blocks_add(struct block_table *table, struct heap_block block)
{
    pmcsdk_blocks_release(table, block.address);
    pmcsdk_blocks_settle(table);
    if (table->live_count == table->capacity ||
        (block.slot = take_slot(table, block.address, table->live_count)) == NO_INDEX)
        return false;
    block.peaks = table->peaks;
    table->live[table->live_count] = block;
    STORE(table->live_count, table->live_count + 1, RELEASE); /* after it, for a forked child */
    table->most_count = (uint32_t)max_u64(table->most_count, table->live_count);
    table->live_weight += block.weight;
    if (table->live_weight > table->peak_weight)
        pmcsdk_blocks_restart_peak(table);
    return true;
}

bool pmcsdk_block_survives(struct heap_block *block, uint64_t period, uint64_t *random)
{
    const double chance = sampling_chance(block->bytes, period);
    const double weight = (double)block->bytes / chance;

    if (weight <= (double)block->weight)
        return true;
    if (random_share(random) * weight > (double)block->weight)
        return false;
    block->weight = round_by_chance(weight, random);
    block->objects = round_by_chance(1 / chance, random);
    return true;
}

void pmcsdk_blocks_thin(struct block_table *table, uint64_t period, uint64_t *random)
{
    for (uint32_t i = table->live_count; i-- > 0;) {
        struct heap_block *block = &table->live[i];
        const uint64_t before = block->weight;

        if (pmcsdk_block_survives(block, period, random))
            table->live_weight += block->weight - before;
        else if (claim_slot(table, block->slot, block->address))
            drop_block(table, block);
    }
}

/* ---- All of it ---- */

void pmcsdk_blocks_repair(struct block_table *table)
{
    const uint32_t count = table->live_count;

    for (struct heap_block *block = table->live; block < table->live + count; block++)
        block->address = table->addresses[block->slot] == block->address ? block->address : 0;
    memset(table->filter, 0, sizeof table->filter);
    memset(table->addresses, 0, table->slot_count * sizeof *table->addresses);
    table->live_count = table->ghost_count = table->released_1 = 0;
    table->live_weight = table->peak_weight = 0;
    for (uint32_t i = 0; i < count; i++)
        if (table->live[i].address != 0)
            pmcsdk_blocks_add(table, table->live[i]);
}

/* A block stays if another thread is in the middle of releasing it. */
void pmcsdk_blocks_clear(struct block_table *table)
{
    const size_t largest_page = 64 * KIB;
    const uintptr_t start = round_up((uintptr_t)table->addresses, largest_page);
    const uintptr_t end = round_down((uintptr_t)table + table->mapped_bytes, largest_page);

    for (uint32_t i = 0; i < table->live_count; i++) {
        table->live[i].site = NO_INDEX;
        pmcsdk_blocks_release(table, table->live[i].address);
    }
    pmcsdk_blocks_settle(table);
    pmcsdk_blocks_restart_peak(table);
    table->most_count = 0;
    if (start < end && table->live_count == 0)
        SYS(madvise, start, end - start, MADV_DONTNEED);
}
