/* The stacks, threads and warnings of a finished profile. */
#include "src/profile/builder_parts.h"

#include <stdlib.h>
#include <string.h>

struct counter_total *pmcsdk_finish_counts(struct builder *builder, enum count_owner owner,
                                           uint32_t index)
{
    const uint32_t count = builder->profile.counter_count;
    struct counter_total *totals = ARENA_NEW(builder->arena, struct counter_total, count);

    for (uint32_t i = 0; i < count && totals != NULL; i++) {
        const struct count_key key = {owner, index, i};
        struct table_entry *entry = pmcsdk_table_find(&builder->counts, &key, sizeof key);

        if (entry != NULL)
            totals[i] = *(struct counter_total *)entry_value(entry);
        SETTLE_SUMS(&totals[i]);
    }
    return totals;
}

/* ---- Stacks ---- */

static uint32_t depth_of(const struct table_entry *stack)
{
    return (stack->key_bytes - (uint32_t)sizeof(struct stack_head)) / sizeof(uint32_t);
}

static void choose_stacks(const struct builder *builder, uint32_t *locations, uint32_t *scopes)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < builder->stacks.count; i++) {
        struct table_entry *entry = builder->stacks.entries[i];
        const struct stack_head *head = entry_key(entry);
        struct built_stack *stack = entry_value(entry);

        SETTLE_SUMS(&stack->totals);
        /* A window may have the end of a call, and not all of its samples. */
        stack->totals.slow_samples = min_u64(stack->totals.slow_samples, stack->totals.samples);
        stack->totals.slow_weight = min_u64(stack->totals.slow_weight, stack->totals.weight);
        stack->index = stack->totals.weight != 0 ? count++ : NO_INDEX;
        if (stack->index == NO_INDEX && !stack->is_needed)
            continue;
        for (uint32_t frame = 0; frame < depth_of(entry); frame++)
            locations[((const uint32_t *)(head + 1))[frame]] = 1;
        if (head->datum != NO_INDEX)
            locations[head->datum] = 1;
        if (head->scope != NO_INDEX)
            scopes[head->scope] = 1;
    }
}

/* The remainders of short threads have a weight, but were never sampled. */
static void count_samples(struct profile_event *event, const struct stack_totals *totals)
{
    const uint64_t by_perf = min_u64(totals->perf_samples, totals->samples);

    event->counts.perf_samples += by_perf;
    event->counts.timer_samples += totals->samples - by_perf;
    event->counts.sampled += totals->samples != 0 ? totals->weight : 0;
    event->truncated += totals->truncated;
}

struct profile_stack pmcsdk_finished_stack(const struct builder *builder, uint32_t number)
{
    const struct table_entry *entry = builder->stacks.entries[number];
    struct stack_head *head = (struct stack_head *)entry_key(entry);

    return (struct profile_stack){
        .thread = text_at(builder, head->thread),
        .event = head->event,
        .scope = head->scope,
        .datum = head->datum,
        .depth = depth_of(entry),
        .locations = (uint32_t *)(head + 1),
        .labels = label_set_at(builder, head->labels),
        .totals = built_stack_at(builder, number)->totals,
    };
}

/* The table is not searched again, so each key gets the profile's indices. */
static void add_stacks(const struct builder *builder, struct profile *profile,
                       const uint32_t *locations, const uint32_t *scopes)
{
    for (uint32_t i = 0; i < builder->stacks.count; i++) {
        struct table_entry *entry = builder->stacks.entries[i];
        const struct built_stack *stack = entry_value(entry);
        struct stack_head *head = (struct stack_head *)entry_key(entry);
        uint32_t *frames = (uint32_t *)(head + 1);

        if (stack->index == NO_INDEX && !stack->is_needed)
            continue;
        for (uint32_t frame = 0; frame < depth_of(entry); frame++)
            frames[frame] = locations[frames[frame]];
        head->scope = head->scope != NO_INDEX ? scopes[head->scope] : NO_INDEX;
        head->datum = head->datum != NO_INDEX ? locations[head->datum] : NO_INDEX;
        if (stack->index != NO_INDEX) {
            profile->stacks[profile->stack_count++] = pmcsdk_finished_stack(builder, i);
            count_samples(&profile->events[head->event], &stack->totals);
        }
    }
}

/* ---- Threads ---- */

static int busiest_first(const void *a, const void *b)
{
    const struct profile_thread *x = a, *y = b;

    if (x->cpu_ns != y->cpu_ns)
        return compare_u64(y->cpu_ns, x->cpu_ns);
    return x->tid != y->tid ? compare_u64(x->tid, y->tid) : strcmp(x->name, y->name);
}

static void add_threads(struct builder *builder, struct profile *profile)
{
    for (uint32_t i = 0; i < builder->threads.count; i++) {
        const struct thread_row_key *key = entry_key(builder->threads.entries[i]);
        struct profile_thread thread =
            *(struct profile_thread *)entry_value(builder->threads.entries[i]);

        thread.name = text_at(builder, key->name);
        thread.tid = key->tid;
        thread.count = at_least_zero(thread.count);
        thread.cpu_ns = at_least_zero(thread.cpu_ns);
        SETTLE_SUMS(&thread.counts);
        if (thread.count == 0 && samples_in(&thread.counts[0]) == 0)
            continue;
        thread.counters = pmcsdk_finish_counts(builder, OF_THREAD, i);
        profile->threads[profile->thread_count++] = thread;
    }
    qsort(profile->threads, profile->thread_count, sizeof *profile->threads, busiest_first);
}

/* ---- Warnings ---- */

static void warn_of_the_cap(struct builder *builder, const struct profile *profile)
{
    uint64_t folded = 0;

    for (const struct profile_stack *stack = profile->stacks;
         stack < profile->stacks + profile->stack_count; stack++) {
        const struct profile_location *leaf = &profile->locations[stack->locations[0]];

        if (leaf->module == NO_INDEX && leaf->address == MARK_OTHER)
            folded += stack->totals.samples;
    }
    if (folded != 0)
        pmcsdk_builder_warn(builder,
                            "the memory cap was reached, and the stacks of %llu samples are folded "
                            "into [other]; raise PMCSDK_MEMORY",
                            (unsigned long long)folded);
    if (at_least_zero(builder->lost_calls) != 0)
        pmcsdk_builder_warn(builder,
                            "the memory cap was reached, and %llu calls of scopes are not counted; "
                            "raise PMCSDK_MEMORY",
                            (unsigned long long)builder->lost_calls);
    if (at_least_zero(builder->lost_marks) != 0)
        pmcsdk_builder_warn(builder, "%llu marks came too fast for the log, and are missing",
                            (unsigned long long)builder->lost_marks);
}

static void warn_of_missed_samples(struct builder *builder, const struct profile *profile,
                                   uint32_t index)
{
    const struct profile_event *event = &profile->events[index];

    if (event->counts.dropped != 0)
        pmcsdk_builder_warn(builder,
                            "%llu samples of %s were dropped, because the profiler fell behind; "
                            "lower PMCSDK_HZ, or raise the period",
                            (unsigned long long)event->counts.dropped, event->name);
    for (uint32_t i = 0; i < profile->thread_count && is_cpu_time(event); i++) {
        const struct profile_thread *thread = &profile->threads[i];
        const uint64_t period_ns = event->period != 0 ? event->period : NS_PER_S;
        const struct sample_counts *counts = &thread->counts[index];

        if (counts->total > (2 * period_ns + 50 * NS_PER_MS) * thread->count &&
            counts->sampled < counts->total / 4) {
            pmcsdk_builder_warn(builder,
                                "thread '%s' used %llu ms of CPU and was hardly sampled: it may "
                                "block the sampling signal",
                                thread->name, (unsigned long long)(counts->total / NS_PER_MS));
            break;
        }
    }
}

static int alphabetically(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void add_warnings(struct builder *builder, struct profile *profile)
{
    warn_of_the_cap(builder, profile);
    for (uint32_t i = 0; i < profile->event_count; i++)
        warn_of_missed_samples(builder, profile, i);
    profile->warnings = ARENA_NEW(builder->arena, const char *, builder->warnings.count);
    if (profile->warnings == NULL)
        return;
    for (uint32_t i = 0; i < builder->warnings.count; i++)
        profile->warnings[profile->warning_count++] = entry_key(builder->warnings.entries[i]);
    qsort(profile->warnings, profile->warning_count, sizeof *profile->warnings, alphabetically);
}

void pmcsdk_builder_finish(struct builder *builder, struct profile *profile)
{
    struct arena *arena = builder->arena;
    uint32_t *locations = ARENA_NEW(arena, uint32_t, builder->locations.count);
    uint32_t *scopes = ARENA_NEW(arena, uint32_t, builder->scopes.count);

    *profile = builder->profile;
    profile->duration_ns = excess(builder->end_unix_ns, profile->start_unix_ns);
    profile->stacks = ARENA_NEW(arena, struct profile_stack, builder->stacks.count);
    profile->threads = ARENA_NEW(arena, struct profile_thread, builder->threads.count);
    if (arena->failed)
        return;
    for (uint32_t i = 0; i < profile->event_count; i++)
        SETTLE_SUMS(&profile->events[i].counts);
    for (uint32_t i = 0; i < profile->counter_count; i++)
        SETTLE_SUMS(&profile->counters[i].total);

    pmcsdk_choose_for_slow_calls(builder, scopes);
    choose_stacks(builder, locations, scopes);
    pmcsdk_finish_code(builder, profile, locations);
    pmcsdk_finish_scopes(builder, profile, scopes);
    if (arena->failed)
        return;
    add_stacks(builder, profile, locations, scopes);
    pmcsdk_finish_slow_calls(builder, profile, scopes);
    add_threads(builder, profile);
    add_warnings(builder, profile);
}
