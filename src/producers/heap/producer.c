/* The three views of the heap, and the account of the resident size. */
#include "src/model/timeline.h"
#include "src/modules/address_map.h"
#include "src/producers/heap/account.h"
#include "src/producers/heap/live_sites.h"
#include "src/producers/heap/views.h"
#include "src/producers/intake.h"

#include <string.h>

/* Checkpoints are a sixteenth of the profile's age apart, within these bounds. Each waits for a
 * round of the service thread, so they may be further. */
enum { LEAST_CHECKPOINT_MS = 100, MOST_CHECKPOINT_MS = 1000 };

/* The next account waits so many times as long as the last took; less if a report wants it. */
enum { ACCOUNT_PAUSE = 500, REPORTED_ACCOUNT_PAUSE = 20 };
#define CHEAP_ACCOUNT_NS (10 * NS_PER_MS)

/* So many come without waiting for calm rounds, so that a short run can show a leak. */
enum { EARLY_CHECKPOINTS = 30 };

static struct {
    uint32_t events[HEAP_VIEWS]; /* in the open epoch */
    struct heap_reading reading; /* the last */
    struct live_sites sites;
    uint64_t checkpoint_due_ms;

    struct resident account;
    uint64_t account_unix_ns, account_cost_ns;
} heap;

/* The one that was asked for comes first. */
static void add_events(struct intake *intake, unsigned place)
{
    const struct heap_plan *plan = &pmcsdk_capture.plan.heap;

    for (unsigned i = 0; i < HEAP_VIEWS && plan->period != 0 && place == plan->place; i++) {
        const unsigned view = (plan->first_view + i) % HEAP_VIEWS;
        struct event_type type = type_of_heap_view((enum heap_view)view, plan->period);

        type.is_borrowed = plan->is_borrowed;
        heap.events[view] = pmcsdk_epoch_event(intake->open, type);
    }
}

static uint32_t stack_without_site(struct epoch *open, enum heap_view view)
{
    const struct {
        struct stack_head head;
        uint32_t location;
    } stack = {
        {pmcsdk_epoch_text(open, OTHER_TEXT), heap.events[view], NO_INDEX, NO_INDEX, NO_INDEX},
        pmcsdk_epoch_location(open, (struct place){FRAME_OTHER, NO_INDEX, false})};

    return pmcsdk_epoch_stack(open, &stack.head, 1);
}

/* ---- What was allocated ---- */

static uint32_t add_site(struct intake *intake, struct table_entry *entry)
{
    const struct site_key *key = entry_key(entry);
    struct heap_site *site = entry_value(entry);
    struct sample sample = {.ticks = site->ticks,
                            .thread_name = key->thread_name,
                            .scope_path = key->scope_path,
                            .label_bytes = key->label_bytes,
                            .depth = key->depth,
                            .stop = (uint8_t)key->stop};
    const uintptr_t *frames = site_frames(key);
    size_t depth = 0;

    if (site->unfinished != NULL) {
        const struct stack *whole = &site->unfinished->stack.stack;
        const enum unwind_stop stop = pmcsdk_intake_finish(&site->unfinished->stack, site->ticks);
        const uint32_t hidden = pmcsdk_allocator_frames(whole, site->unfinished->callers);

        if (hidden < whole->depth) {
            frames = whole->frames + hidden;
            sample.depth = (uint16_t)(whole->depth - hidden);
            sample.stop = (uint8_t)stop;
        }
    }
    struct stack_head *head =
        pmcsdk_intake_draft(intake, &sample, NULL, frames, site_labels(key), &depth);

    if (head != NULL)
        head->event = heap.events[HEAP_ALLOCATED];
    const uint32_t stack = head != NULL ? pmcsdk_epoch_stack(intake->open, head, depth) : NO_INDEX;

    site->allocated.truncated = sample.stop != UNWIND_ROOT ? site->allocated.samples : 0;
    pmcsdk_epoch_add_to_stack(intake->open, stack, &site->allocated);
    pmcsdk_account_note_block(site->address);
    intake->open->lacks_data |= epoch_recover(intake->open);
    return stack;
}

static void add_batch(struct intake *intake, uint64_t now_ms)
{
    struct heap_reading *reading = &heap.reading;
    const uint32_t count = reading->batch != NULL ? reading->batch->sites.count : 0;
    struct arena scratch = {0};
    uint32_t *stacks = count != 0 ? ARENA_NEW(&scratch, uint32_t, count) : NULL;

    if (count != 0)
        pmcsdk_address_map_refresh();
    for (uint32_t i = 0; i < count && stacks != NULL; i++)
        stacks[i] = add_site(intake, reading->batch->sites.entries[i]);
    if (HAS_SUMS(&reading->without_site))
        pmcsdk_epoch_add_to_stack(intake->open, stack_without_site(intake->open, HEAP_ALLOCATED),
                                  &reading->without_site);
    intake->open->lacks_data |= scratch.failed;
    pmcsdk_live_sites_adopt(&heap.sites, reading, intake->open, stacks, now_ms);
    pmcsdk_heap_free_batch(reading->batch);
    reading->batch = NULL;
    pmcsdk_arena_clear(&scratch);
}

/* Each level repeats the sites in every epoch that has it, so they get a sixteenth of the cap. */
static void keep_sites_within_cap(void)
{
    const size_t most_bytes =
        max_u64(LOAD(pmcsdk_capture.memory.limit_bytes, RELAXED) / 16, 256 * KIB);

    if (live_sites_bytes(&heap.sites) >
        min_u64(2 * heap.sites.tidy_bytes + 256 * KIB, most_bytes)) {
        pmcsdk_live_sites_tidy(&heap.sites, &heap.reading);
        if (heap.sites.tidy_bytes > most_bytes / 4 * 3)
            pmcsdk_heap_thin();
    } else if (live_sites_bytes(&heap.sites) < most_bytes / 4) {
        pmcsdk_heap_relax();
    }
}

/* ---- What is live ---- */

static void add_level(struct intake *intake, enum heap_view view, uint64_t now_ms)
{
    const uint32_t site_count = live_site_count(&heap.sites);
    struct arena scratch = {0};
    struct level_row *rows =
        pmcsdk_live_sites_level(&heap.sites, &heap.reading, view == HEAP_PEAK, now_ms, &scratch);
    struct copier copier = {.to = intake->open};
    uint64_t weight = 0;
    size_t count = 0;

    if (site_count != 0) {
        copier = pmcsdk_narrow_copier(intake->open, heap.sites.epoch, &scratch);
        copier.events[stack_at(heap.sites.epoch, 0)->event] = heap.events[view];
    }
    for (uint32_t site = 0; site <= site_count && rows != NULL; site++) {
        if (rows[site].weight == 0)
            continue;
        weight += rows[site].weight;
        rows[count] = rows[site];
        rows[count++].stack = site < site_count ? pmcsdk_copy_stack(&copier, site)
                                                : stack_without_site(intake->open, view);
    }
    if (rows != NULL)
        pmcsdk_epoch_add_level(intake->open, (struct level_key){intake->process, heap.events[view]},
                               intake->now_unix_ns, weight, rows, count);
    intake->open->lacks_data |= epoch_recover(intake->open) || rows == NULL;
    pmcsdk_arena_clear(&scratch);
}

static void add_to_timeline(struct intake *intake)
{
    struct timed_sample point = {.unix_ns = intake->now_unix_ns,
                                 .ticks = intake->now_ticks,
                                 .stack = stack_without_site(intake->open, HEAP_LIVE)};

    for (uint32_t i = 0; i < heap.reading.live_count; i++)
        point.weight += blocks_of(&heap.reading)[i].weight;
    if (point.stack != NO_INDEX)
        pmcsdk_timeline_add(intake->open, &point);
    epoch_recover(intake->open);
}

static bool account_is_due(const struct intake *intake)
{
    const uint64_t since_ns = excess(intake->now_unix_ns, heap.account_unix_ns);

    if (intake->depth != COLLECT_THOROUGH)
        return since_ns >= ACCOUNT_PAUSE * heap.account_cost_ns;
    return heap.account_cost_ns < CHEAP_ACCOUNT_NS ||
           since_ns >= REPORTED_ACCOUNT_PAUSE * heap.account_cost_ns;
}

static void add_account(struct intake *intake)
{
    if (account_is_due(intake)) {
        const uint64_t before_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);

        heap.account = pmcsdk_account_take(&heap.reading);
        heap.account_unix_ns = intake->now_unix_ns;
        heap.account_cost_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    }
    intake_process(intake)->resident = heap.account;
}

/* ---- The producer ---- */

static void warn_if_thinned(struct intake *intake)
{
    if (heap.reading.period > pmcsdk_capture.plan.heap.period)
        pmcsdk_epoch_warn(intake->open,
                          "the table of live blocks filled up, so allocations were sampled more "
                          "thinly than asked; the stated errors allow for that. For smaller ones, "
                          "raise PMCSDK_MEMORY");
}

static void collect(struct intake *intake)
{
    const uint64_t now_ms = intake->now_unix_ns / NS_PER_MS;
    const bool is_checkpoint = now_ms >= heap.checkpoint_due_ms;
    const bool is_seal = intake->depth != COLLECT_ROUND;
    const unsigned news = pmcsdk_heap_news();

    if (!pmcsdk_heap_is_on())
        return;
    intake->is_urgent |= (news & HEAP_GREW_FAST) != 0;
    if (is_seal || news > HEAP_CHANGED || (news != 0 && is_checkpoint)) {
        if (!pmcsdk_heap_read(&heap.reading, is_seal)) {
            intake->open->lacks_data |= is_seal;
            return;
        }
        add_batch(intake, now_ms);
        keep_sites_within_cap();
        warn_if_thinned(intake);
        add_to_timeline(intake);
    }
    if (is_checkpoint) {
        pmcsdk_live_sites_checkpoint(&heap.sites, &heap.reading, now_ms);
        heap.checkpoint_due_ms =
            now_ms + min_u64(max_u64(excess(now_ms, heap.sites.checkpoints.first_ms) / 16,
                                     LEAST_CHECKPOINT_MS),
                             MOST_CHECKPOINT_MS);
    }
    intake->is_pressed |= heap.sites.checkpoints.count < EARLY_CHECKPOINTS;
    if (is_seal) {
        add_level(intake, HEAP_LIVE, now_ms);
        add_level(intake, HEAP_PEAK, now_ms);
        add_account(intake);
    }
}

static void stop(void)
{
    pmcsdk_heap_stop();
    pmcsdk_live_sites_free(&heap.sites);
    pmcsdk_buffer_free(&heap.reading.blocks);
    pmcsdk_account_forget(true);
    memset(&heap, 0, sizeof heap);
}

/* What is live stays so, in a forked child too. */
static void restart(struct intake *intake)
{
    (void)intake;
    if (!pmcsdk_heap_is_on())
        stop();
    pmcsdk_heap_restart();
    memset(&heap.sites.checkpoints, 0, sizeof heap.sites.checkpoints);
    heap.checkpoint_due_ms = heap.account_cost_ns = 0;
}

static void follow_plan(void)
{
    if (pmcsdk_capture.plan.heap.period != 0)
        pmcsdk_heap_start(pmcsdk_capture.plan.heap.period);
    else
        stop();
}

static void lose_site(struct heap_block *block, void *now_ms)
{
    block->site = NO_INDEX;
    block->born_unix_ms = block->born_unix_ms != 0 ? block->born_unix_ms : *(uint64_t *)now_ms;
}

static void abandon_in_child(void)
{
    uint64_t now_ms = sys_clock_ns(CLOCK_REALTIME) / NS_PER_MS;

    memset(&heap, 0, sizeof heap);
    pmcsdk_account_forget(false);
    if (pmcsdk_heap_is_on())
        pmcsdk_heap_revise(lose_site, &now_ms);
}

static size_t kept_bytes(void)
{
    return pmcsdk_heap_bytes() + live_sites_bytes(&heap.sites) + heap.reading.blocks.size;
}

const struct producer pmcsdk_heap_producer = {.add_events = add_events,
                                              .restart = restart,
                                              .collect = collect,
                                              .follow_plan = follow_plan,
                                              .stop = stop,
                                              .abandon_in_child = abandon_in_child,
                                              .kept_bytes = kept_bytes};
