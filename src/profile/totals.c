#include "src/profile/totals.h"

#include "src/capture/registry.h"

/* A host that names a thread after each request must not crowd out the scopes. */
enum { MAX_ENDED_NAMES = 1024 };

struct totals pmcsdk_totals_in(struct arena *arena)
{
    return (struct totals){.threads = table_in(arena, sizeof(struct thread_totals)),
                           .scopes = table_in(arena, sizeof(struct scope_node))};
}

struct sample_counts pmcsdk_counts_of(const struct thread_state *thread)
{
    return (struct sample_counts){
        .timer_samples = thread->tally.samples[FROM_TIMER],
        .perf_samples = thread->tally.samples[FROM_COUNTER],
        .dropped = LOAD(thread->dropped, RELAXED) - thread->tally.dropped_base,
        .sampled_ns = thread->tally.sampled_ns,
        .cpu_ns = excess(pmcsdk_thread_cpu_ns(thread), thread->tally.cpu_base_ns),
    };
}

void pmcsdk_counts_add(struct sample_counts *sum, const struct sample_counts *more)
{
    sum->timer_samples += more->timer_samples;
    sum->perf_samples += more->perf_samples;
    sum->dropped += more->dropped;
    sum->sampled_ns += more->sampled_ns;
    sum->cpu_ns += more->cpu_ns;
}

static void add_thread(struct thread_totals *sum, const struct thread_totals *more)
{
    sum->count += more->count;
    pmcsdk_counts_add(&sum->counts, &more->counts);
}

void pmcsdk_totals_add_thread(struct totals *totals, struct thread_key key,
                              const struct thread_totals *thread)
{
    struct table_entry *entry = key.tid == 0 && totals->threads.count >= MAX_ENDED_NAMES
                                    ? pmcsdk_table_find(&totals->threads, &key, sizeof key)
                                    : pmcsdk_table_intern(&totals->threads, &key, sizeof key);

    add_thread(entry != NULL ? entry_value(entry) : &totals->others, thread);
}

/* Returns how many calls the row holds. They are added to *sum, if that is or can be made a row. */
static uint64_t add_row(struct arena *arena, uint64_t **sum, const uint64_t *row,
                        const uint64_t *owed)
{
    uint64_t calls = 0;

    for (size_t i = 0; row != NULL && i < PMCSDK_INLINE_ROW_BUCKETS; i++) {
        const uint64_t count = LOAD(row[i], RELAXED) + (&row[i] == owed);

        if (count != 0 && *sum == NULL && arena != NULL && calls == 0)
            *sum = ARENA_NEW(arena, uint64_t, PMCSDK_INLINE_ROW_BUCKETS);
        if (*sum != NULL)
            (*sum)[i] += count;
        calls += count;
    }
    return calls;
}

/* The node's thread may be writing it. Each word is whole, and at most one call behind another. */
static void add_node(struct totals *totals, const struct scope_node *node)
{
    const struct pmcsdk_inline_node *from = &node->shared;
    const uint64_t *owed = LOAD(from->owed_bucket, ACQUIRE);
    struct scope_node lost = {.path = NO_PATH};

    if ((LOAD(from->total_ticks, RELAXED) | LOAD(node->untimed_calls, RELAXED) |
         LOAD(node->abandoned_calls, RELAXED)) == 0 &&
        LOAD(from->rows[0], RELAXED) == NULL)
        return;
    struct table_entry *entry =
        pmcsdk_table_intern(&totals->scopes, &node->path, sizeof node->path);
    struct scope_node *sum = entry != NULL ? entry_value(entry) : &lost;

    sum->path = node->path;
    sum->untimed_calls += LOAD(node->untimed_calls, RELAXED);
    sum->abandoned_calls += LOAD(node->abandoned_calls, RELAXED);
    sum->shared.self_ticks += LOAD(from->self_ticks, RELAXED);
    sum->off_cpu_ticks += LOAD(node->off_cpu_ticks, RELAXED);
    sum->shared.total_ticks += LOAD(from->total_ticks, RELAXED);
    sum->shared.max_ticks = max_u64(sum->shared.max_ticks, LOAD(from->max_ticks, RELAXED));
    for (size_t i = 0; i < PMCSDK_INLINE_ROWS; i++) {
        const uint64_t calls = add_row(entry != NULL ? totals->scopes.arena : NULL,
                                       &sum->shared.rows[i], LOAD(from->rows[i], ACQUIRE), owed);
        if (sum->shared.rows[i] == NULL)
            sum->untimed_calls += calls;
    }
    totals->lost_calls += lost.untimed_calls;
}

void pmcsdk_totals_add_scopes(struct totals *totals, const struct scope_tree *tree)
{
    if (!pmcsdk_scope_tree_is_current(tree))
        return;
    for (const struct scope_node *node = LOAD(tree->nodes, ACQUIRE); node != NULL;
         node = node->next)
        add_node(totals, node);
    totals->lost_calls += LOAD(tree->lost_calls, RELAXED);
}

void pmcsdk_totals_add(struct totals *totals, const struct totals *more)
{
    for (uint32_t i = 0; i < more->threads.count; i++) {
        struct table_entry *entry = more->threads.entries[i];
        pmcsdk_totals_add_thread(totals, *(const struct thread_key *)entry_key(entry),
                                 entry_value(entry));
    }
    for (uint32_t i = 0; i < more->scopes.count; i++)
        add_node(totals, entry_value(more->scopes.entries[i]));
    add_thread(&totals->others, &more->others);
    totals->lost_calls += more->lost_calls;
}
