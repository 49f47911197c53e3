#include "src/profile/collector.h"

#include "src/capture/deferred.h"
#include "src/capture/registry.h"
#include "src/kern_iface/own_thread.h"
#include "src/unwind/learn.h"

#include <string.h>

/* The tick may miss a thread that lives fewer periods than this altogether. */
enum { SHORT_THREAD_PERIODS = 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct collected collected;

static struct run_times read_times(void)
{
    const uint64_t own_ns = pmcsdk_own_threads_cpu_ns();

    return (struct run_times){sys_clock_ns(CLOCK_MONOTONIC),
                              excess(sys_clock_ns(CLOCK_PROCESS_CPUTIME_ID), own_ns), own_ns};
}

static struct run_times times_since_reset(void)
{
    const struct run_times now = read_times(), base = collected.base;

    return (struct run_times){now.wall_ns - base.wall_ns, excess(now.host_cpu_ns, base.host_cpu_ns),
                              excess(now.own_cpu_ns, base.own_cpu_ns)};
}

/* ---- Samples ---- */

static void add_sample(struct thread_state *thread, const struct sample *sample,
                       const uintptr_t *addresses)
{
    struct location frames[MAX_FRAMES + 1];
    size_t depth = sample->depth;

    pmcsdk_address_map_locate(addresses, depth, sample->ticks, frames);
    if (sample->stop != UNWIND_ROOT) {
        frames[depth++] = (struct location){.address = MARK_TRUNCATED};
        collected.truncated++;
    }
    pmcsdk_store_add(&collected.store, (struct stack_key){sample->thread_name, sample->scope_path},
                     frames, depth, (struct stack_totals){1, (int64_t)sample->weight_ns});
    thread->tally.samples[sample->source]++;
    thread->tally.sampled_ns += sample->weight_ns;
}

static void finish_unwinding(void *argument)
{
    struct deferred_sample *deferred = argument;
    struct stack_view view = {.start = deferred->copy_start,
                              .bytes = deferred->copy_bytes,
                              .shift = (uintptr_t)deferred->copy - deferred->copy_start};

    deferred->sample.stop = (uint8_t)pmcsdk_unwind_slowly(
        &pmcsdk_rules, &view, &deferred->registers, deferred->sample.ticks, &deferred->stack);
    deferred->sample.depth = (uint16_t)deferred->stack.depth;
}

static void drain_deferred(bool keep)
{
    for (uint64_t slots = pmcsdk_deferred_take(); slots != 0; slots &= slots - 1) {
        const unsigned slot = (unsigned)__builtin_ctzll(slots);
        struct deferred_sample *deferred = pmcsdk_deferred_slot(slot);

        if (keep) {
            pmcsdk_address_map_pinned(finish_unwinding, deferred);
            add_sample(deferred->thread, &deferred->sample, deferred->stack.frames);
        }
        pmcsdk_deferred_free(slot);
    }
}

/* The map must be refreshed after the samples were taken, so the end of each ring is fixed
 * first. */
static void drain_rings(bool keep)
{
    struct thread_state *first = EXCHANGE(pmcsdk_capture.pending, NULL, SEQ_CST);

    for (struct thread_state *thread = first; thread != NULL;
         thread = thread->tally.next_to_drain) {
        thread->tally.next_to_drain = thread->next_pending;
        (void)EXCHANGE(thread->pending, false, SEQ_CST); /* pairs with the handler's */
        thread->tally.drain_end = ring_end(&thread->ring);
    }
    pmcsdk_address_map_refresh();

    for (struct thread_state *thread = first; thread != NULL;
         thread = thread->tally.next_to_drain) {
        const struct sample *sample;

        for (; (sample = ring_front(&thread->ring, thread->tally.drain_end)) != NULL;
             ring_pop(&thread->ring))
            if (keep)
                add_sample(thread, sample, (const uintptr_t *)(sample + 1));
    }
}

/* ---- Threads ---- */

/* Without this, a server that makes a thread for each request would all but vanish. A thread that
 * did get a sample has more weight than it used, so the remainders are added with their signs. */
static void charge_remainder(const struct thread_state *thread, const struct sample_counts *counts,
                             uint64_t ticks)
{
    const uintptr_t routine = (uintptr_t)thread->start_routine;
    struct location frames[2] = {{.address = MARK_UNSAMPLED}};

    if (routine == 0 || counts->cpu_ns >= SHORT_THREAD_PERIODS * pmcsdk_capture.period_ns)
        return;
    pmcsdk_address_map_locate(&routine, 1, ticks, &frames[1]);
    pmcsdk_store_add(&collected.store, (struct stack_key){pmcsdk_thread_last_name(thread), NO_PATH},
                     frames, 2,
                     (struct stack_totals){0, (int64_t)(counts->cpu_ns - counts->sampled_ns)});
}

static void add_thread(struct totals *totals, const struct thread_state *thread,
                       const struct sample_counts *counts, bool has_ended)
{
    struct thread_key key = {pmcsdk_thread_last_name(thread),
                             has_ended ? 0 : (uint32_t)thread->tid};
    /* Such a one was never created, or a scan caught it as it began or ended, and it has a twin. */
    const bool is_phantom =
        has_ended && !LOAD(thread->reports_exit, RELAXED) && counts->cpu_ns < NS_PER_MS;

    if (!has_ended)
        pmcsdk_proc_thread_name(thread->tid, key.name.text);
    if (!is_phantom || samples_in(counts) != 0)
        pmcsdk_totals_add_thread(totals, key, &(struct thread_totals){!is_phantom, *counts});
    pmcsdk_totals_add_scopes(totals, &thread->scopes);
}

/* A thread that had ended before we began has queued its last sample, so it can be freed after. */
static void drain(bool keep)
{
    struct thread_state *ended = pmcsdk_threads_take_ended();
    const uint64_t ticks = pmcsdk_inline_ticks();

    drain_deferred(keep);
    drain_rings(keep);
    for (struct thread_state *next; ended != NULL; ended = next) {
        next = ended->next_ended;
        if (keep) {
            const struct sample_counts counts = pmcsdk_counts_of(ended);

            add_thread(&collected.ended, ended, &counts, true);
            charge_remainder(ended, &counts, ticks);
        }
        pmcsdk_threads_free(ended);
    }
}

/* Those that have ended since the last drain are among them. */
static void add_live_threads(struct totals *totals)
{
    uint32_t cursor = 0;

    for (const struct thread_state *thread; (thread = pmcsdk_threads_next(&cursor)) != NULL;) {
        const struct sample_counts counts = pmcsdk_counts_of(thread);
        const bool has_ended = LOAD(thread->life, ACQUIRE) == THREAD_ENDED ||
                               sys_clock_ns(thread_cpu_clock(thread->tid)) == 0;

        add_thread(totals, thread, &counts, has_ended);
    }
}

/* ---- The calls ---- */

void pmcsdk_collector_reset(bool start)
{
    uint32_t cursor = 0;

    pthread_mutex_lock(&lock);
    if (collected.origin.ns == 0)
        collected.origin = pmcsdk_now();
    pmcsdk_scope_trees_calibrate(pmcsdk_ns_per_tick(collected.origin));
    drain(false);
    pmcsdk_store_reset(&collected.store, &pmcsdk_capture.memory);
    collected.ended = pmcsdk_totals_in(&collected.store.essential);
    collected.truncated = 0;
    collected.running |= start;

    pmcsdk_scope_trees_reset();
    for (struct thread_state *thread; (thread = pmcsdk_threads_next(&cursor)) != NULL;) {
        thread->tally = (struct thread_tally){.cpu_base_ns = pmcsdk_thread_cpu_ns(thread),
                                              .dropped_base = LOAD(thread->dropped, RELAXED)};
        pmcsdk_scope_tree_notify(&thread->scopes);
    }
    collected.start_unix_ns = sys_clock_ns(CLOCK_REALTIME);
    collected.base = read_times();
    collected.final = (struct run_times){0, 0, 0};
    pthread_mutex_unlock(&lock);
}

void pmcsdk_collector_drain(void)
{
    pthread_mutex_lock(&lock);
    drain(collected.running);
    pmcsdk_scope_trees_calibrate(pmcsdk_ns_per_tick(collected.origin));
    pthread_mutex_unlock(&lock);
}

void pmcsdk_collector_stop(void)
{
    pthread_mutex_lock(&lock);
    if (collected.running) {
        collected.final = times_since_reset();
        drain(true);
        add_live_threads(&collected.ended);
        collected.running = false;
    }
    pthread_mutex_unlock(&lock);
}

void pmcsdk_collector_read(struct arena *arena,
                           void (*read)(const struct collected *collected, const struct totals *all,
                                        struct run_times times, void *argument),
                           void *argument)
{
    struct totals all = pmcsdk_totals_in(arena);

    pthread_mutex_lock(&lock);
    const struct run_times times = collected.running ? times_since_reset() : collected.final;
    drain(collected.running);
    pmcsdk_totals_add(&all, &collected.ended);
    if (collected.running)
        add_live_threads(&all);
    read(&collected, &all, times, argument);
    pthread_mutex_unlock(&lock);
}

void pmcsdk_collector_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

void pmcsdk_collector_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

void pmcsdk_collector_forget(bool was_locked)
{
    if (was_locked) {
        pthread_mutex_unlock(&lock);
    } else {
        lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        memset(&collected.store, 0, sizeof collected.store);
        pmcsdk_capture.memory.used_bytes =
            this_thread() != NULL ? this_thread()->scopes.arena.mapped_bytes : 0;
    }
    collected.running = false;
}
