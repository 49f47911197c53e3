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

/* Adds a row of a histogram to *sum, if `sum` is given. Returns the calls that it could not add. */
static uint64_t add_row(struct totals *totals, uint64_t **sum, const uint64_t *row,
                        const uint64_t *owed)
{
    uint64_t left_out = 0;

    for (size_t i = 0; row != NULL && i < PMCSDK_INLINE_ROW_BUCKETS; i++) {
        const uint64_t calls = LOAD(row[i], RELAXED) + (&row[i] == owed);

        if (calls != 0 && sum != NULL && *sum == NULL)
            *sum = ARENA_NEW(totals->scopes.arena, uint64_t, PMCSDK_INLINE_ROW_BUCKETS);
        if (sum != NULL && *sum != NULL)
            (*sum)[i] += calls;
        else
            left_out += calls;
    }
    return left_out;
}

/* Detail leaves the last of the memory cap to "[other]". */
static struct table_entry *intern_path(struct totals *totals, uint32_t path)
{
    struct arena *arena = totals->scopes.arena;
    const unsigned eighths = arena->eighths;

    arena->eighths -= arena->budget != NULL && pmcsdk_scope_path_name(path) != OTHER_NAME;
    struct table_entry *entry = pmcsdk_table_intern(&totals->scopes, &path, sizeof path);
    arena->eighths = eighths;
    if (entry != NULL)
        ((struct scope_node *)entry_value(entry))->path = path;
    return entry;
}

/* Where a path is added up: under its own name, or else in the "[other]" beside it or beside one of
 * its ancestors, which sets *is_nested. NULL if there is no room even for that. */
static struct scope_node *sum_for(struct totals *totals, uint32_t path, bool *is_nested)
{
    const uint32_t parent = pmcsdk_scope_path_parent(path);
    struct table_entry *entry = pmcsdk_table_find(&totals->scopes, &path, sizeof path);

    if (entry == NULL && parent != NO_PATH) {
        struct scope_node *above = sum_for(totals, parent, is_nested);

        *is_nested = above == NULL || above->path != parent;
        if (*is_nested)
            return above;
    }
    if (entry == NULL)
        entry = intern_path(totals, path);
    if (entry == NULL)
        entry = intern_path(totals, pmcsdk_scope_path_id(parent, OTHER_NAME));
    return entry != NULL ? entry_value(entry) : NULL;
}

/* The node's thread may be writing it. Each word is whole, and at most one call behind another. */
static void add_node(struct totals *totals, const struct scope_node *node)
{
    const struct pmcsdk_inline_node *from = &node->shared;
    const uint64_t *owed = LOAD(from->owed_bucket, ACQUIRE);
    bool is_nested = false;

    if ((LOAD(from->total_ticks, RELAXED) | LOAD(node->untimed_calls, RELAXED) |
         LOAD(node->abandoned_calls, RELAXED)) == 0 &&
        owed == &node->no_bucket)
        return;
    struct scope_node *sum = sum_for(totals, node->path, &is_nested);
    const bool timed = sum != NULL && !is_nested; /* as in recursion, time counts once */
    uint64_t untimed = LOAD(node->untimed_calls, RELAXED);

    for (size_t i = 0; i < PMCSDK_INLINE_ROWS; i++)
        untimed += add_row(totals, timed ? &sum->shared.rows[i] : NULL,
                           LOAD(from->rows[i], ACQUIRE), owed);
    if (sum == NULL) {
        totals->lost_calls += untimed;
        return;
    }
    sum->untimed_calls += untimed;
    sum->abandoned_calls += LOAD(node->abandoned_calls, RELAXED);
    sum->shared.self_ticks += LOAD(from->self_ticks, RELAXED);
    if (timed) {
        sum->off_cpu_ticks += LOAD(node->off_cpu_ticks, RELAXED);
        sum->shared.total_ticks += LOAD(from->total_ticks, RELAXED);
        sum->shared.max_ticks = max_u64(sum->shared.max_ticks, LOAD(from->max_ticks, RELAXED));
    }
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
