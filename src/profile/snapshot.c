#include "src/profile/snapshot.h"

#include "src/base/warnings.h"
#include "src/profile/collector.h"
#include "src/profile/naming.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WARNINGS = WARN_KINDS + 8 };

struct builder {
    struct profile *profile;
    struct arena *arena;
    struct location *locations;
    struct table scope_indices; /* a path's id; its entry's index is the scope's */
    struct table thread_names;
    uint64_t folded_ns, lost_calls;
};

/* ---- Scopes ---- */

/* Adds the ancestors first. A scope that is still open has no counts, but has samples or
 * children. */
static uint32_t scope_index(struct builder *builder, uint32_t path)
{
    if (path == NO_PATH)
        return NO_INDEX;
    const struct table_entry *known =
        pmcsdk_table_find(&builder->scope_indices, &path, sizeof path);
    if (known != NULL)
        return known->index;

    const uint32_t parent = scope_index(builder, pmcsdk_scope_path_parent(path));
    struct table_entry *entry = pmcsdk_table_intern(&builder->scope_indices, &path, sizeof path);
    if (entry == NULL)
        return NO_INDEX;
    *(struct profile_scope *)entry_value(entry) = (struct profile_scope){
        .name = pmcsdk_scope_name(pmcsdk_scope_path_name(path)), .parent = parent};
    return entry->index;
}

static uint64_t ns_in(double ticks, double ns_per_tick)
{
    return (uint64_t)(ticks * ns_per_tick + 0.5);
}

/* The inverse of pmcsdk_inline_bucket(). */
static double bucket_middle_ticks(size_t row, size_t column)
{
    const double width = (double)(UINT64_C(1) << row) / PMCSDK_INLINE_ROW_BUCKETS;
    return (double)(PMCSDK_INLINE_ROW_BUCKETS + column) * width +
           (width > 1 ? (width - 1) / 2 : 0) - 1;
}

static void fill_scope(struct builder *builder, struct profile_scope *scope,
                       const struct scope_node *sum, double ns_per_tick)
{
    const struct pmcsdk_inline_node *times = &sum->shared;
    size_t rows = 0;

    scope->calls = sum->untimed_calls;
    scope->abandoned = sum->abandoned_calls;
    scope->total_ns = ns_in((double)times->total_ticks, ns_per_tick);
    scope->self_ns = ns_in((double)min_u64(times->self_ticks, times->total_ticks), ns_per_tick);
    scope->cpu_ns = ns_in((double)excess(times->total_ticks, sum->off_cpu_ticks), ns_per_tick);
    scope->max_ns = ns_in((double)times->max_ticks, ns_per_tick);

    for (size_t row = 0; row < PMCSDK_INLINE_ROWS; row++)
        rows += times->rows[row] != NULL;
    scope->buckets =
        ARENA_NEW(builder->arena, struct latency_bucket, rows * PMCSDK_INLINE_ROW_BUCKETS);
    for (size_t row = 0; row < PMCSDK_INLINE_ROWS && scope->buckets != NULL; row++) {
        for (size_t i = 0; times->rows[row] != NULL && i < PMCSDK_INLINE_ROW_BUCKETS; i++) {
            if (times->rows[row][i] == 0)
                continue;
            scope->calls += times->rows[row][i];
            scope->buckets[scope->bucket_count++] = (struct latency_bucket){
                ns_in(bucket_middle_ticks(row, i), ns_per_tick), times->rows[row][i]};
        }
    }
}

static void copy_scopes(struct builder *builder, const struct totals *all, double ns_per_tick)
{
    struct profile *profile = builder->profile;
    const struct table *indices = &builder->scope_indices;

    for (uint32_t i = 0; i < all->scopes.count; i++) {
        const struct scope_node *sum = entry_value(all->scopes.entries[i]);
        const uint32_t index = scope_index(builder, sum->path);

        if (index != NO_INDEX)
            fill_scope(builder, entry_value(indices->entries[index]), sum, ns_per_tick);
    }
    profile->scopes = ARENA_NEW(builder->arena, struct profile_scope, indices->count);
    for (uint32_t i = 0; i < indices->count && profile->scopes != NULL; i++)
        profile->scopes[profile->scope_count++] =
            *(struct profile_scope *)entry_value(indices->entries[i]);
    builder->lost_calls = all->lost_calls;
}

/* ---- Threads ---- */

static const char *thread_name(struct builder *builder, const struct thread_name *name)
{
    const struct table_entry *entry = pmcsdk_table_intern(&builder->thread_names, name->text,
                                                          strnlen(name->text, sizeof name->text));

    return entry != NULL ? entry_key(entry) : "";
}

static int busiest_first(const void *a, const void *b)
{
    const struct profile_thread *x = a, *y = b;
    const int order = compare_u64(y->counts.cpu_ns, x->counts.cpu_ns);

    return order != 0 ? order : compare_u64(x->tid, y->tid);
}

static void add_thread(struct profile *profile, const char *name, uint32_t tid,
                       const struct thread_totals *totals)
{
    profile->threads[profile->thread_count++] =
        (struct profile_thread){name, tid, totals->count, totals->counts};
    pmcsdk_counts_add(&profile->counts, &totals->counts);
}

static void copy_threads(struct builder *builder, const struct totals *all)
{
    struct profile *profile = builder->profile;

    profile->threads = ARENA_NEW(builder->arena, struct profile_thread, all->threads.count + 1);
    if (profile->threads == NULL)
        return;
    for (uint32_t i = 0; i < all->threads.count; i++) {
        struct table_entry *entry = all->threads.entries[i];
        const struct thread_key *key = entry_key(entry);

        add_thread(profile, thread_name(builder, &key->name), key->tid, entry_value(entry));
    }
    if (all->others.count != 0)
        add_thread(profile, "[other]", 0, &all->others);
}

/* ---- Stacks ---- */

static void add_stack(struct builder *builder, const struct stack_key *key,
                      const struct stack_totals *totals, const uint32_t *locations, size_t depth)
{
    struct profile *profile = builder->profile;
    uint32_t *copy = totals->weight_ns > 0 ? ARENA_NEW(builder->arena, uint32_t, depth) : NULL;

    if (copy == NULL)
        return;
    profile->stacks[profile->stack_count++] = (struct profile_stack){
        .thread = thread_name(builder, &key->thread),
        .scope = scope_index(builder, key->scope_path),
        .depth = (uint32_t)depth,
        .locations = memcpy(copy, locations, depth * sizeof *copy),
        .samples = totals->samples,
        .weight_ns = (uint64_t)totals->weight_ns,
    };
}

static void copy_stacks(struct builder *builder, const struct store *store)
{
    static const struct stack_key nobody = {{"[other]"}, NO_PATH};
    struct profile *profile = builder->profile;
    const uint32_t other = store->locations.count;

    builder->locations = ARENA_NEW(builder->arena, struct location, other + 1);
    profile->stacks = ARENA_NEW(builder->arena, struct profile_stack,
                                (size_t)store->stacks.count + store->frameless.count + 1);
    if (builder->locations == NULL || profile->stacks == NULL)
        return;
    for (uint32_t i = 0; i < other; i++)
        builder->locations[i] = *(const struct location *)entry_key(store->locations.entries[i]);
    builder->locations[other] = (struct location){.address = MARK_OTHER};

    for (uint32_t i = 0; i < store->stacks.count; i++) {
        struct table_entry *entry = store->stacks.entries[i];
        const struct stack_key *key = entry_key(entry);

        add_stack(builder, key, entry_value(entry), (const uint32_t *)(key + 1),
                  (entry->key_bytes - sizeof *key) / sizeof(uint32_t));
    }
    const uint32_t with_frames = profile->stack_count;
    for (uint32_t i = 0; i < store->frameless.count; i++)
        add_stack(builder, entry_key(store->frameless.entries[i]),
                  entry_value(store->frameless.entries[i]), &other, 1);
    add_stack(builder, &nobody, &store->rest, &other, 1);
    for (uint32_t i = with_frames; i < profile->stack_count; i++)
        builder->folded_ns += profile->stacks[i].weight_ns;
    profile->location_count = other + (profile->stack_count > with_frames);
}

static void copy(const struct collected *collected, const struct totals *all,
                 struct run_times times, void *argument)
{
    struct builder *builder = argument;
    struct profile *profile = builder->profile;

    copy_stacks(builder, &collected->store);
    copy_scopes(builder, all, pmcsdk_ns_per_tick(collected->origin));
    copy_threads(builder, all);
    profile->start_unix_ns = collected->start_unix_ns;
    profile->duration_ns = times.wall_ns;
    profile->period_ns = pmcsdk_capture.period_ns;
    profile->truncated = collected->truncated;
    profile->profiler_cpu_ns = times.own_cpu_ns;
    /* The process's clock also has the threads that came and went unseen. */
    profile->counts.cpu_ns = max_u64(profile->counts.cpu_ns, times.host_cpu_ns);
}

/* ---- Warnings ---- */

PRINTF_LIKE(2) static void warn(struct builder *builder, const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    builder->profile->warnings[builder->profile->warning_count++] =
        pmcsdk_arena_text(builder->arena, text, strlen(text));
}

static void add_warnings(struct builder *builder)
{
    const struct profile *profile = builder->profile;

    for (int kind = 0; kind < WARN_KINDS; kind++)
        if (pmcsdk_warning((enum warning)kind) != NULL)
            warn(builder, "%s", pmcsdk_warning((enum warning)kind));
    if (builder->folded_ns != 0)
        warn(builder,
             "the memory cap was reached, and %.2f s of stacks are folded into [other]; "
             "raise PMCSDK_MEMORY",
             (double)builder->folded_ns / 1e9);
    if (builder->lost_calls != 0)
        warn(builder,
             "the memory cap was reached, and %llu calls of scopes are not counted; raise "
             "PMCSDK_MEMORY",
             (unsigned long long)builder->lost_calls);
    if (profile->counts.dropped != 0)
        warn(builder,
             "%llu samples were dropped, because the profiler's thread fell behind; lower "
             "PMCSDK_HZ",
             (unsigned long long)profile->counts.dropped);
    if (profile->scope_count != 0 && !pmcsdk_arch_ticks_are_steady())
        warn(builder,
             "this CPU's cycle counter has no steady rate, so scope times are approximate");

    for (uint32_t i = 0; i < profile->thread_count; i++) {
        const struct profile_thread *thread = &profile->threads[i];
        const uint64_t certain_ns = (2 * profile->period_ns + 50 * NS_PER_MS) * thread->count;

        if (thread->counts.cpu_ns > certain_ns &&
            thread->counts.sampled_ns < thread->counts.cpu_ns / 4) {
            warn(builder,
                 "thread '%s' used %.2f s of CPU and was hardly sampled: it may block the "
                 "sampling signal",
                 thread->name, (double)thread->counts.cpu_ns / 1e9);
            break;
        }
    }
}

bool pmcsdk_snapshot(struct profile *profile, struct arena *arena)
{
    struct builder builder = {
        .profile = profile,
        .arena = arena,
        .scope_indices = table_in(arena, sizeof(struct profile_scope)),
        .thread_names = table_in(arena, 0),
    };
    bool any_mangled = false;

    *profile = (struct profile){.pid = (uint32_t)sys_getpid(),
                                .warnings = ARENA_NEW(arena, const char *, MAX_WARNINGS)};
    pmcsdk_collector_read(arena, copy, &builder);
    if (arena->failed)
        return false;
    qsort(profile->threads, profile->thread_count, sizeof *profile->threads, busiest_first);
    add_warnings(&builder);
    pmcsdk_name_locations(profile, builder.locations, arena);
    for (uint32_t i = 0; i < profile->function_count && !arena->failed; i++)
        any_mangled |= pmcsdk_is_mangled(profile->functions[i].linker_name);
    return any_mangled;
}

void pmcsdk_snapshot_demangle(struct profile *profile, demangler *demangle, struct arena *arena)
{
    for (uint32_t i = 0; i < profile->function_count; i++)
        profile->functions[i].name =
            pmcsdk_demangle(demangle, profile->functions[i].linker_name, arena);
}
