#include "src/profile/totals.h"

#include "src/capture/registry.h"

/* A host that names a thread after each request must not crowd out the scopes. */
enum { MAX_ENDED_NAMES = 1024, MAX_ENDED_SHARES = 16384 };

struct totals pmcsdk_totals_in(struct arena *arena, struct arena *detail)
{
    return (struct totals){.threads = table_in(arena, sizeof(struct thread_totals)),
                           .scopes = table_in(arena, sizeof(struct scope_node)),
                           .shares = table_in(detail, sizeof(struct scope_times))};
}

/* ---- Threads ---- */

static struct group_reading load_reading(const struct shared_reading *shared)
{
    struct group_reading reading = {.enabled_ns = LOAD(shared->enabled_ns, RELAXED),
                                    .running_ns = LOAD(shared->running_ns, RELAXED)};

    for (unsigned i = 0; i < MAX_SCOPE_COUNTERS; i++)
        reading.values[i] = LOAD(shared->values[i], RELAXED);
    return reading;
}

/* What perf does not count is exact, however little the group has run. `ran_ns` stands for that. */
static void split_reading(const struct group_reading *reading, uint64_t calls, uint64_t ran_ns,
                          struct counter_total counters[MAX_SCOPE_COUNTERS])
{
    const struct plan *plan = &pmcsdk_capture.plan;

    for (unsigned i = 0; i < MAX_SCOPE_COUNTERS; i++) {
        if (i >= plan->counter_count || plan->counters[i].refusal != 0)
            counters[i] = (struct counter_total){0, 0, 0, 0};
        else if (plan->counters[i].code.tally != TALLY_PERF)
            counters[i] = (struct counter_total){reading->values[i], ran_ns, ran_ns, calls};
        else
            counters[i] = (struct counter_total){reading->values[i], reading->enabled_ns,
                                                 reading->running_ns, calls};
    }
}

static uint64_t kept_total(const struct thread_event *event)
{
    return LOAD(event->total, RELAXED) - LOAD(event->left_out, RELAXED);
}

struct thread_totals pmcsdk_totals_of(const struct thread_state *thread)
{
    const struct thread_tally *tally = &thread->tally;
    struct thread_totals totals = {
        .count = 1, .cpu_ns = excess(pmcsdk_thread_cpu_ns(thread), tally->cpu_base_ns)};
    struct group_reading counted = load_reading(&thread->counted);

    for (int i = 0; i < MAX_SAMPLED_EVENTS; i++) {
        /* A counter was read a moment ago, and its samples may be newer. */
        const uint64_t total =
            max_u64(at_least_zero(kept_total(&thread->events[i]) - tally->events[i].total_base),
                    tally->events[i].sampled);

        totals.counts[i] = (struct sample_counts){
            .timer_samples = tally->events[i].samples[FROM_TIMER],
            .perf_samples = tally->events[i].samples[FROM_COUNTER],
            .dropped = LOAD(thread->events[i].dropped, RELAXED) - tally->events[i].dropped_base,
            .sampled = tally->events[i].sampled,
            .total = i == pmcsdk_capture.plan.cpu_event ? totals.cpu_ns : total,
        };
    }
    SUBTRACT_SUMS(&counted, &tally->counted_base);
    split_reading(&counted, 0, LOAD(thread->was_counted, RELAXED) ? totals.cpu_ns : 0,
                  totals.counters);
    return totals;
}

void pmcsdk_totals_restart(struct thread_state *thread)
{
    thread->tally = (struct thread_tally){.cpu_base_ns = pmcsdk_thread_cpu_ns(thread),
                                          .counted_base = load_reading(&thread->counted)};
    for (int i = 0; i < MAX_SAMPLED_EVENTS; i++) {
        thread->tally.events[i].dropped_base = LOAD(thread->events[i].dropped, RELAXED);
        thread->tally.events[i].total_base = kept_total(&thread->events[i]);
    }
}

/* Interns a key, but leaves so many eighths of the memory cap to what matters more. */
static struct table_entry *intern_below(struct table *table, const void *key, size_t key_bytes,
                                        unsigned spared_eighths)
{
    struct arena *arena = table->arena;
    const unsigned eighths = arena->eighths;

    arena->eighths -= arena->budget != NULL ? spared_eighths : 0;
    struct table_entry *entry = pmcsdk_table_intern(table, key, key_bytes);
    arena->eighths = eighths;
    return entry;
}

void pmcsdk_totals_add_thread(struct totals *totals, struct thread_key key,
                              const struct thread_totals *thread)
{
    struct table_entry *entry = key.tid == 0 && totals->threads.count >= MAX_ENDED_NAMES
                                    ? pmcsdk_table_find(&totals->threads, &key, sizeof key)
                                    : intern_below(&totals->threads, &key, sizeof key, 1);

    ADD_SUMS(entry != NULL ? (struct thread_totals *)entry_value(entry) : &totals->others, thread);
}

/* ---- Scopes ---- */

/* Adds a row of a histogram to *sum, if `sum` is given, and its calls to *all. Returns those that
 * it could not add. */
static uint64_t add_row(struct totals *totals, uint64_t **sum, const uint64_t *row,
                        const uint64_t *owed, uint64_t *all)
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
        *all += calls;
    }
    return left_out;
}

/* Detail leaves the last of the memory cap to "[other]". */
static struct table_entry *intern_path(struct totals *totals, uint32_t path)
{
    struct table_entry *entry = intern_below(&totals->scopes, &path, sizeof path,
                                             pmcsdk_scope_path_name(path) != OTHER_NAME);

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

static void add_share(struct totals *totals, struct share_key key, const struct scope_times *ticks)
{
    struct table *shares = &totals->shares;
    struct table_entry *entry = shares->arena->budget != NULL && shares->count >= MAX_ENDED_SHARES
                                    ? pmcsdk_table_find(shares, &key, sizeof key)
                                    : pmcsdk_table_intern(shares, &key, sizeof key);

    if (entry != NULL)
        ADD_SUMS((struct scope_times *)entry_value(entry), ticks);
}

/* As with time, what a nested node has counted is in its ancestor's already. */
static void add_counts(struct totals *totals, struct scope_node *sum,
                       const struct scope_counts *counts, bool is_nested)
{
    static const struct group_reading none;
    const uint64_t calls = counts != NULL ? LOAD(counts->calls, RELAXED) : 0;

    if (calls != 0 && sum->counts == NULL)
        sum->counts = ARENA_NEW(totals->scopes.arena, struct scope_counts, 1);
    if (calls == 0 || sum->counts == NULL)
        return;
    const struct group_reading more = is_nested ? none : load_reading(&counts->sum);
    pmcsdk_readings_add(&sum->counts->sum, &more, &none);
    sum->counts->calls += calls;
}

/* The node's thread may be writing it. Each word is whole, and at most one call behind another.
 * `thread` is NULL for a node that is a sum already. */
static void add_node(struct totals *totals, const struct scope_node *node,
                     const struct thread_name *thread)
{
    const struct pmcsdk_inline_node *from = &node->shared;
    const uint64_t *owed = LOAD(from->owed_bucket, ACQUIRE);
    uint64_t untimed = LOAD(node->untimed_calls, RELAXED);
    struct scope_times ticks = {untimed, LOAD(from->total_ticks, RELAXED),
                                LOAD(from->self_ticks, RELAXED), 0};
    bool is_nested = false;

    if ((ticks.total_ns | untimed | LOAD(node->abandoned_calls, RELAXED)) == 0 &&
        owed == &node->no_bucket)
        return;
    struct scope_node *sum = sum_for(totals, node->path, &is_nested);
    const bool timed = sum != NULL && !is_nested; /* as in recursion, time counts once */

    for (size_t i = 0; i < PMCSDK_INLINE_ROWS; i++)
        untimed += add_row(totals, timed ? &sum->shared.rows[i] : NULL,
                           LOAD(from->rows[i], ACQUIRE), owed, &ticks.calls);
    if (sum == NULL) {
        totals->lost_calls += untimed;
        return;
    }
    const uint64_t off_cpu_ticks = timed ? LOAD(node->off_cpu_ticks, RELAXED) : 0;
    ticks.total_ns = timed ? ticks.total_ns : 0;
    ticks.cpu_ns = excess(ticks.total_ns, off_cpu_ticks);
    sum->untimed_calls += untimed;
    sum->abandoned_calls += LOAD(node->abandoned_calls, RELAXED);
    sum->slow_calls += timed ? LOAD(node->slow_calls, RELAXED) : 0;
    sum->shared.self_ticks += ticks.self_ns;
    sum->shared.total_ticks += ticks.total_ns;
    sum->off_cpu_ticks += off_cpu_ticks;
    if (timed)
        sum->shared.max_ticks = max_u64(sum->shared.max_ticks, LOAD(from->max_ticks, RELAXED));
    add_counts(totals, sum, LOAD(node->counts, ACQUIRE), is_nested);
    if (thread != NULL)
        add_share(totals, (struct share_key){*thread, sum->path}, &ticks);
}

void pmcsdk_totals_add_scopes(struct totals *totals, const struct scope_tree *tree,
                              struct thread_name thread)
{
    if (!pmcsdk_scope_tree_is_current(tree))
        return;
    for (const struct scope_node *node = LOAD(tree->nodes, ACQUIRE); node != NULL;
         node = node->next)
        add_node(totals, node, &thread);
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
        add_node(totals, entry_value(more->scopes.entries[i]), NULL);
    for (uint32_t i = 0; i < more->shares.count; i++) {
        struct table_entry *entry = more->shares.entries[i];
        add_share(totals, *(const struct share_key *)entry_key(entry), entry_value(entry));
    }
    ADD_SUMS(&totals->others, &more->others);
    totals->lost_calls += more->lost_calls;
}

struct scope_times pmcsdk_ticks_of(const struct scope_node *sum)
{
    const struct pmcsdk_inline_node *times = &sum->shared;
    struct scope_times ticks = {sum->untimed_calls, times->total_ticks,
                                min_u64(times->self_ticks, times->total_ticks),
                                excess(times->total_ticks, sum->off_cpu_ticks)};

    for (size_t i = 0; i < PMCSDK_INLINE_ROWS; i++)
        add_row(NULL, NULL, times->rows[i], NULL, &ticks.calls);
    return ticks;
}

void pmcsdk_counters_of(const struct scope_node *sum,
                        struct counter_total counters[MAX_SCOPE_COUNTERS])
{
    static const struct scope_counts none;
    const struct scope_counts *counts = sum->counts != NULL ? sum->counts : &none;
    const struct group_reading reading = load_reading(&counts->sum);

    split_reading(&reading, counts->calls, 0, counters);
}
