#include "src/capture/heap/sampler.h"

#include "src/capture/cost.h"
#include "src/capture/heap/odds.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/sync.h"

#include <errno.h>
#include <string.h>

/* While nothing is sampled. An allocation that is larger is counted only if it succeeds. */
#define IDLE_GAP (64 * MIB)

#define LONGEST_PERIOD (UINT64_C(1) << 56)
#define LEAST_FAST_GROWTH (8 * MIB)
#define LONGEST_COPY_BYTES (256 * KIB)

static struct {
    struct masked_lock lock;
    uint32_t fork_generation; /* of the process that the rest is whole in */

    struct block_table *table;
    size_t batch_bytes;
    shared_u64 period; /* 0 while it is stopped */
    uint64_t asked_period, random;
    uint64_t highest_weight; /* that the collector has heard of */
    unsigned news;

    struct heap_batch *batch;
    uint16_t batch_number;
    struct stack_totals without_site;
} heap;

/* ---- The lock ---- */

static void forget_batch_site(struct heap_block *block, void *unused)
{
    (void)unused;
    block->site = block->born_unix_ms == 0 ? NO_INDEX : block->site;
}

static void each_block(void (*visit)(struct heap_block *block, void *argument), void *argument)
{
    for (uint32_t i = 0; heap.table != NULL && i < heap.table->live_count; i++)
        visit(&heap.table->live[i], argument);
    for (uint32_t i = 0; heap.table != NULL && i < heap.table->ghost_count; i++)
        visit(&heap.table->ghosts[i], argument);
}

/* The first to get here in a forked child is its only thread. */
static void catch_up_with_fork(void)
{
    const uint32_t fork_generation = pmcsdk_fork_generation();

    if (UNLIKELY(LOAD(heap.fork_generation, RELAXED) != fork_generation)) {
        const signal_set mask = sys_mask(SIG_BLOCK, ALL_SIGNALS);

        if (heap.lock.state != 0 && heap.table != NULL) {
            pmcsdk_blocks_repair(heap.table);
            each_block(forget_batch_site, NULL);
            heap.batch = NULL;
        }
        heap.lock.state = 0;
        pmcsdk_site_finders_forget();
        STORE(heap.fork_generation, fork_generation, RELAXED);
        sys_mask(SIG_SETMASK, mask);
    }
}

static void lock_heap(void)
{
    catch_up_with_fork();
    pmcsdk_lock(&heap.lock);
    if (heap.table != NULL && LOAD(heap.table->released_1, RELAXED) != 0) {
        pmcsdk_blocks_settle(heap.table);
        STORE(heap.news, heap.news | HEAP_CHANGED, RELAXED);
    }
}

static void unlock_heap(void)
{
    pmcsdk_unlock(&heap.lock);
}

static void set_period(uint64_t period)
{
    STORE(heap.period, period, RELAXED);
    FETCH_ADD(pmcsdk_inline_heap_gate_1.generation, 1,
              RELEASE); /* pairs with pmcsdk_inline_heap_note_1() */
}

/* Returns whether the collector should be woken. */
static bool add_news(unsigned news)
{
    const unsigned fresh = news & ~heap.news;

    STORE(heap.news, heap.news | news, RELAXED);
    return (fresh & ~(unsigned)HEAP_CHANGED) != 0;
}

/* ---- The batch ---- */

static struct heap_batch *new_batch(void)
{
    struct arena first = {0};
    struct heap_batch *batch = ARENA_NEW(&first, struct heap_batch, 1);

    if (batch == NULL)
        return NULL;
    batch->budget = (struct budget){first.mapped_bytes, heap.batch_bytes};
    batch->arena = first;
    batch->arena.budget = &batch->budget;
    batch->arena.eighths = 8;
    batch->sites = table_in(&batch->arena, sizeof(struct heap_site));
    return batch;
}

void pmcsdk_heap_free_batch(struct heap_batch *batch)
{
    if (batch == NULL)
        return;
    struct arena arena = batch->arena;

    arena.budget = NULL;
    pmcsdk_arena_clear(&arena);
}

/* Copies leave a quarter of the batch to the sites. */
static struct unfinished_site *copy_stack(struct heap_batch *batch,
                                          const struct site_finder *finder)
{
    const struct stopped_walk walk = {&finder->registers, &finder->cursor, &finder->stack,
                                      finder->bounds};
    const size_t bytes = pmcsdk_unfinished_bytes(&walk);
    const size_t room_bytes = min_u64(bytes, min_u64(LONGEST_COPY_BYTES, heap.batch_bytes / 4));
    struct unfinished_site *site =
        batch->budget.used_bytes + room_bytes < heap.batch_bytes / 4 * 3
            ? pmcsdk_arena_alloc(&batch->arena, sizeof *site + room_bytes)
            : NULL;

    if (site != NULL) {
        memcpy(site->callers, finder->callers, sizeof site->callers);
        site->stack.copy = (uintptr_t *)(site + 1);
        site->stack.room_bytes = room_bytes;
        pmcsdk_unfinished_fill(&site->stack, &walk, bytes);
    }
    return site;
}

static struct table_entry *site_in_batch(struct site_finder *finder)
{
    if (finder == NULL || (heap.batch == NULL && (heap.batch = new_batch()) == NULL))
        return NULL;
    struct table *sites = &heap.batch->sites;
    struct unfinished_site *unfinished =
        can_be_finished((enum unwind_stop)finder->key.stop) ? copy_stack(heap.batch, finder) : NULL;

    finder->key.serial = unfinished != NULL ? sites->count + 1 : 0;
    struct table_entry *entry =
        pmcsdk_table_intern(sites, &finder->key, site_key_bytes(&finder->key));
    struct heap_site *site = entry != NULL ? entry_value(entry) : NULL;

    if (site != NULL && site->ticks == 0) {
        site->ticks = pmcsdk_inline_ticks();
        site->unfinished = unfinished;
    }
    return entry;
}

/* ---- Samples ---- */

/* Blocks that are far larger than the period are all sampled, until it has caught up with them. */
static void thin_to(uint32_t count)
{
    uint64_t period = heap.period;

    do {
        period = min_u64(2 * period, LONGEST_PERIOD);
        pmcsdk_blocks_thin(heap.table, period, &heap.random);
    } while (heap.table->live_count > count && period < LONGEST_PERIOD);
    set_period(period);
}

static void add_block(struct heap_block block)
{
    while (!pmcsdk_blocks_add(heap.table, block)) {
        thin_to(heap.table->capacity / 4 * 3);
        if (!pmcsdk_block_survives(&block, heap.period, &heap.random))
            return;
    }
}

static unsigned news_of_sample(const struct site_finder *finder)
{
    const uint64_t live = heap.table->live_weight;
    const bool grew_fast =
        live > heap.highest_weight + max_u64(heap.highest_weight / 10, LEAST_FAST_GROWTH);
    const bool cannot_wait =
        (finder != NULL && finder->key.stop == UNWIND_UNLEARNT) ||
        (heap.batch != NULL && heap.batch->budget.used_bytes > heap.batch_bytes / 4);

    heap.highest_weight = grew_fast ? live : heap.highest_weight;
    return HEAP_CHANGED | (cannot_wait ? HEAP_CANNOT_WAIT : 0) | (grew_fast ? HEAP_GREW_FAST : 0);
}

static void add_sample(struct site_finder *finder, void *argument)
{
    struct heap_block *block = argument;
    const struct stack_totals totals = totals_of_block(block);
    bool must_wake = false;

    lock_heap();
    if (heap.period != 0) {
        struct table_entry *entry = site_in_batch(finder);
        struct heap_site *site = entry != NULL ? entry_value(entry) : NULL;

        ADD_SUMS(site != NULL ? &site->allocated : &heap.without_site, &totals);
        if (site != NULL)
            site->address = block->address;
        block->site = entry != NULL ? entry->index : NO_INDEX;
        block->batch = heap.batch_number;
        add_block(*block);
        must_wake = add_news(news_of_sample(finder));
    }
    unlock_heap();
    if (must_wake)
        pmcsdk_doorbell_ring();
}

static __attribute__((noinline)) void take_sample(struct heap_thread *self, uintptr_t address,
                                                  size_t bytes, uintptr_t caller)
{
    const uint64_t start_ticks = pmcsdk_inline_ticks();
    const double chance = sampling_chance(bytes, self->period);
    struct heap_block block = {.address = address,
                               .bytes = bytes,
                               .weight = round_by_chance((double)bytes / chance, &self->random),
                               .objects = round_by_chance(1 / chance, &self->random)};
    const int host_errno = errno;

    catch_up_with_fork();
    /* ThreadSanitizer also allocates on a thread that it is not ready to be called on. */
    if (this_thread() == NULL && pmcsdk_under_thread_sanitizer()) {
        add_sample(NULL, &block);
    } else {
        pmcsdk_hide_from_thread_sanitizer(true);
        pmcsdk_site_find(caller, add_sample, &block);
        pmcsdk_hide_from_thread_sanitizer(false);
    }
    errno = host_errno;
    pmcsdk_cost_of_allocation(start_ticks, pmcsdk_inline_ticks());
}

/* A gap has no memory, so it may be drawn again at any moment without a bias. */
static void draw_gap(struct heap_thread *self)
{
    self->due = self->counts.bytes +
                (self->period != 0 ? random_gap(&self->random, self->period) : IDLE_GAP);
}

void pmcsdk_inline_heap_note_1(void *block, size_t bytes, void *caller)
{
    struct heap_thread *self = &pmcsdk_inline_heap_thread_1;
    const uint32_t generation = LOAD(pmcsdk_inline_heap_gate_1.generation, ACQUIRE);

    if (self->generation != generation || generation == 0) {
        self->generation = generation;
        self->period = LOAD(heap.period, RELAXED);
        self->random += self->period != 0 ? mix_bits(pmcsdk_inline_ticks()) ^ (uintptr_t)self : 0;
        draw_gap(self);
    }
    const bool is_due = bytes >= self->due - self->counts.bytes;

    self->noted_block = (uintptr_t)block;
    self->noted_bytes = bytes;
    if (block != NULL)
        count_allocation(&self->counts, bytes);
    if (is_due)
        draw_gap(self);
    if (is_due && block != NULL && self->period != 0 && !pmcsdk_own_thread_is_caller())
        take_sample(self, (uintptr_t)block, bytes, (uintptr_t)caller);
}

bool pmcsdk_inline_heap_move_1(const void *block, const void *to)
{
    struct block_table *table = LOAD(heap.table, ACQUIRE); /* pairs with its making */

    if (table != NULL && to == NULL)
        return pmcsdk_blocks_release(table, (uintptr_t)block);
    if (table == NULL || !pmcsdk_blocks_have(table, (uintptr_t)block))
        return false;
    lock_heap();
    const bool was_sampled = pmcsdk_blocks_move(heap.table, (uintptr_t)block, (uintptr_t)to);

    unlock_heap();
    return was_sampled;
}

/* ---- The life cycle ---- */

int pmcsdk_heap_prepare(size_t memory_bytes, struct error *error)
{
    struct block_table *table = pmcsdk_blocks_for(memory_bytes);

    if (table == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the table of live blocks");
    lock_heap();
    STORE(heap.table, table, RELEASE);
    heap.batch_bytes = max_u64(memory_bytes / 16, 128 * KIB);
    unlock_heap();
    return 0;
}

void pmcsdk_heap_start(uint64_t period)
{
    lock_heap();
    if (heap.period == 0) {
        heap.random = pmcsdk_inline_ticks();
        STORE(pmcsdk_inline_heap_gate_1.filter, heap.table->filter, RELEASE);
    }
    /* The threads then draw anew, or a child would sample in step with its siblings. */
    set_period(heap.period != 0 && period == heap.asked_period ? heap.period : period);
    heap.asked_period = period;
    unlock_heap();
}

bool pmcsdk_heap_is_on(void)
{
    return LOAD(heap.period, RELAXED) != 0;
}

void pmcsdk_heap_stop(void)
{
    if (!pmcsdk_heap_is_on())
        return;
    lock_heap();
    struct heap_batch *batch = heap.batch;

    set_period(0);
    STORE(pmcsdk_inline_heap_gate_1.filter, NULL, RELAXED);
    pmcsdk_blocks_clear(heap.table);
    heap.batch = NULL;
    heap.without_site = (struct stack_totals){0};
    heap.highest_weight = 0;
    unlock_heap();
    pmcsdk_heap_free_batch(batch);
}

/* ---- For the collector ---- */

unsigned pmcsdk_heap_news(void)
{
    const bool has_released = heap.table != NULL && LOAD(heap.table->released_1, RELAXED) != 0;
    return LOAD(heap.news, RELAXED) | (has_released ? HEAP_CHANGED : 0);
}

static void take_reading(struct heap_reading *reading)
{
    struct heap_block *blocks = blocks_of(reading);
    const struct block_table *table = heap.table;

    memcpy(blocks, table->live, table->live_count * sizeof *blocks);
    memcpy(blocks + table->live_count, table->ghosts, table->ghost_count * sizeof *blocks);
    reading->blocks.size = (table->live_count + table->ghost_count) * sizeof *blocks;
    reading->live_count = table->live_count;
    reading->peaks = table->peaks;
    reading->period = heap.period;
    reading->batch = heap.batch;
    reading->batch_number = heap.batch_number++;
    reading->without_site = heap.without_site;
    heap.batch = NULL;
    heap.without_site = (struct stack_totals){0};
    STORE(heap.news, 0, RELAXED);
}

/* The room for the copy is made outside the lock. */
bool pmcsdk_heap_read(struct heap_reading *reading, bool restarts_peak)
{
    for (;;) {
        lock_heap();
        const size_t bytes =
            (heap.table->live_count + heap.table->ghost_count) * sizeof(struct heap_block);
        const bool has_room = bytes < reading->blocks.capacity;

        if (has_room)
            take_reading(reading);
        if (has_room && restarts_peak)
            pmcsdk_blocks_restart_peak(heap.table);
        unlock_heap();
        if (has_room)
            return true;
        pmcsdk_buffer_free(&reading->blocks);
        reading->live_count = 0;
        void *room = pmcsdk_buffer_extend(&reading->blocks, bytes + bytes / 4 + 1);

        if (room == NULL)
            return false;
        memset(room, 0, reading->blocks.size); /* or its faults would be under the lock */
    }
}

void pmcsdk_heap_revise(void (*visit)(struct heap_block *block, void *argument), void *argument)
{
    lock_heap();
    each_block(visit, argument);
    unlock_heap();
}

void pmcsdk_heap_thin(void)
{
    lock_heap();
    thin_to(heap.table->live_count / 2);
    add_news(HEAP_CHANGED);
    unlock_heap();
}

void pmcsdk_heap_relax(void)
{
    if (LOAD(heap.period, RELAXED) <= heap.asked_period)
        return;
    lock_heap();
    if (heap.table->live_count < heap.table->capacity / 4)
        set_period(max_u64(heap.period / 2, heap.asked_period));
    unlock_heap();
}

void pmcsdk_heap_restart(void)
{
    if (!pmcsdk_heap_is_on())
        return;
    lock_heap();
    for (uint32_t i = 0; heap.batch != NULL && i < heap.batch->sites.count; i++)
        ((struct heap_site *)entry_value(heap.batch->sites.entries[i]))->allocated =
            (struct stack_totals){0};
    heap.without_site = (struct stack_totals){0};
    heap.highest_weight = heap.table->live_weight;
    pmcsdk_blocks_restart_peak(heap.table);
    add_news(HEAP_CHANGED);
    unlock_heap();
}

size_t pmcsdk_heap_bytes(void)
{
    return pmcsdk_heap_is_on() ? pmcsdk_blocks_bytes(heap.table) : 0;
}
