/* The scopes of a diff. A call's CPU time is judged against that of the other scopes. Its elapsed
 * time is judged without what the run's waits for a CPU could explain. */
#include "src/analysis/diff_significance.h"
#include "src/analysis/summary.h"
#include "src/base/table.h"

#include <math.h>
#include <string.h>

enum { LEAST_CALLS = 5, LEAST_CALLS_TO_SCALE_BY = 30, LEAST_CALLS_FOR_P99 = 200 };

/* Interrupts and our own samples lengthen a few calls by this much. With three runs or more, their
 * spread shows that, and no allowance is made. */
#define HICCUP_NS (500.0 * NS_PER_US)

void pmcsdk_match_scopes(struct diff *diff, struct arena *arena)
{
    struct table paths = table_in(arena, 0); /* the row of a parent, then a name */
    struct buffer key = {0};

    diff->scopes =
        ARENA_NEW(arena, struct scope_difference,
                  (size_t)diff->profiles[OLD]->scope_count + diff->profiles[NEW]->scope_count);
    for (int side = OLD; side <= NEW; side++) {
        const struct profile *profile = diff->profiles[side];
        uint32_t *rows = ARENA_NEW(arena, uint32_t, profile->scope_count);

        for (uint32_t i = 0; i < profile->scope_count && !arena->failed; i++, key.size = 0) {
            const uint32_t parent = profile->scopes[i].parent;

            pmcsdk_buffer_printf(&key, "%u %s", parent != NO_INDEX ? rows[parent] : NO_INDEX,
                                 profile->scopes[i].name);
            const struct table_entry *entry =
                pmcsdk_table_intern(&paths, pmcsdk_buffer_string(&key), key.size);
            if (entry == NULL)
                break;
            rows[i] = entry->index;
            if (entry->index == diff->scope_count) {
                key.size = 0;
                pmcsdk_scope_words(&key, profile, i, NO_INDEX);
                diff->scopes[diff->scope_count++] = (struct scope_difference){
                    .path = pmcsdk_arena_text(arena, pmcsdk_buffer_string(&key), key.size),
                    .scopes = {NO_INDEX, NO_INDEX}};
            }
            diff->scopes[entry->index].scopes[side] = i;
        }
    }
    arena->failed |= key.failed;
    pmcsdk_buffer_free(&key);
}

static bool are_one_path(const struct profile *a, uint32_t x, const struct profile *b, uint32_t y)
{
    for (; x != NO_INDEX && y != NO_INDEX; x = a->scopes[x].parent, y = b->scopes[y].parent)
        if (strcmp(a->scopes[x].name, b->scopes[y].name) != 0)
            return false;
    return x == y;
}

/* The scope in one run; a scope without calls, if that run lacks it. */
static const struct profile_scope *
in_run(const struct diff *diff, const struct scope_difference *row, int side, uint32_t index)
{
    static const struct profile_scope none;
    const struct profile *run = diff->sides[side].runs[index];

    if (run == diff->profiles[side] && row->scopes[side] != NO_INDEX)
        return &run->scopes[row->scopes[side]];
    for (uint32_t i = 0; i < run->scope_count; i++)
        if (are_one_path(run, i, diff->profiles[side], row->scopes[side]))
            return &run->scopes[i];
    return &none;
}

static const struct profile_scope *on_side(const struct diff *diff,
                                           const struct scope_difference *row, int side)
{
    static const struct profile_scope none;
    return row->scopes[side] != NO_INDEX ? &diff->profiles[side]->scopes[row->scopes[side]] : &none;
}

bool pmcsdk_scale_by_calls(struct diff *diff)
{
    const struct scope_difference *busiest = NULL;
    uint64_t most_ns = diff->profiles[OLD]->cpu_ns / 2; /* less says little about the work */

    for (const struct scope_difference *row = diff->scopes; row < diff->scopes + diff->scope_count;
         row++) {
        const struct scope_times *before = &on_side(diff, row, OLD)->times;

        if (min_u64(before->calls, on_side(diff, row, NEW)->times.calls) >=
                LEAST_CALLS_TO_SCALE_BY &&
            before->cpu_ns > most_ns) {
            most_ns = before->cpu_ns;
            busiest = row;
        }
    }
    for (int side = OLD; side <= NEW && busiest != NULL; side++)
        for (uint32_t i = 0; i < diff->sides[side].run_count; i++)
            diff->works[side][i] = (double)in_run(diff, busiest, side, i)->times.calls;
    diff->scale_scope = busiest != NULL ? busiest->path : NULL;
    return busiest != NULL;
}

/* ---- What a scope's calls were like ---- */

/* A recursive call is in no histogram. */
static double calls_of(const struct profile_scope *scope)
{
    double calls = 0;

    for (uint32_t i = 0; i < scope->bucket_count; i++)
        calls += (double)scope->buckets[i].calls;
    return calls != 0 ? calls : (double)scope->times.calls;
}

static double mean_ns_of(const struct profile_scope *scope)
{
    return (double)scope->times.total_ns / fmax(calls_of(scope), 1);
}

static double cpu_ns_of(const struct profile_scope *scope)
{
    return (double)scope->times.cpu_ns / fmax(calls_of(scope), 1);
}

static double p99_ns_of(const struct profile_scope *scope)
{
    return scope->bucket_count != 0 ? (double)pmcsdk_percentile_ns(scope, 99) : 0;
}

/* The variance of the logarithm of a call's mean time. The factor stands in for Student's wider
 * tails. */
static double variance_of_mean(const struct profile_scope *scope)
{
    const double calls = calls_of(scope), mean = mean_ns_of(scope);
    double squares = 0;

    for (uint32_t i = 0; i < scope->bucket_count; i++)
        squares +=
            (double)scope->buckets[i].calls * pow((double)scope->buckets[i].ns / mean - 1, 2);
    return calls > 1 ? squares / (calls * (calls - 1)) * pow(1 + 4 / (calls - 1), 2) : 0;
}

/* The most time that the scope's calls can have spent waiting for a CPU. */
static double queued_ns_of(const struct profile *profile, const struct profile_scope *scope)
{
    return (double)min_u64(excess(scope->times.total_ns, scope->times.cpu_ns), profile->queued_ns);
}

/* ---- Judging ---- */

struct judging {
    const struct diff *diff;
    struct run_values speeds;
    bool has_peers;
    double drift, drift_variance;
};

/* Gives the change its values, and returns false if they cannot be judged. */
static bool measure(const struct diff *diff, const struct scope_difference *row,
                    double (*ns_of)(const struct profile_scope *scope), double least_calls,
                    struct change *change, struct run_values *runs)
{
    double fewest = INFINITY;

    for (int side = OLD; side <= NEW; side++) {
        change->values[side] = u64_of(ns_of(on_side(diff, row, side)));
        fewest = fmin(fewest, calls_of(on_side(diff, row, side)));
        runs->counts[side] = diff->sides[side].run_count;
        for (uint32_t i = 0; i < runs->counts[side]; i++)
            runs->values[side][i] = ns_of(in_run(diff, row, side, i));
    }
    change->verdict = TOO_FEW;
    if (change->values[OLD] == 0 || change->values[NEW] == 0)
        return false;
    change->percent = 100 * ((double)change->values[NEW] / (double)change->values[OLD] - 1);
    return fewest >= least_calls;
}

/* The growth that is left when `excuses_ns` is taken off each call of the slower side. */
static double growth_without(const struct change *change, const double excuses_ns[2])
{
    const int slower = change->values[NEW] > change->values[OLD] ? NEW : OLD;
    const double base = (double)change->values[!slower];
    const double size = log(fmax((double)change->values[slower] - excuses_ns[slower], base) / base);

    return slower == NEW ? size : -size;
}

static void judge_excused(struct evidence *evidence, const double excuses_ns[2], double errors,
                          struct change *change)
{
    const double growth = log1p(change->percent / 100);

    evidence->growth = copysign(growth_without(change, excuses_ns), growth);
    pmcsdk_judge(evidence, errors, change);
    if (change->values[NEW] > change->values[OLD])
        change->noise += 100 * excuses_ns[NEW] / (double)change->values[OLD];
    if (change->verdict == WITHIN_NOISE &&
        fabs(growth) > fmax(1, errors * sqrt(evidence->sampling_variance)))
        change->verdict = UNSURE;
}

static void judge_scope(const struct judging *judging, struct scope_difference *row)
{
    const struct diff *diff = judging->diff;
    const struct profile_scope *scopes[] = {on_side(diff, row, OLD), on_side(diff, row, NEW)};
    struct run_values runs;
    struct evidence evidence = {.sampling_variance =
                                    variance_of_mean(scopes[OLD]) + variance_of_mean(scopes[NEW]),
                                .guessed_spread = OWN_SPREAD,
                                .runs = &runs,
                                .speeds = &judging->speeds,
                                .knows_work = true,
                                .has_peers = judging->has_peers,
                                .drift = judging->drift,
                                .drift_variance = judging->drift_variance};
    double queued_ns[2], tail_excuses_ns[2];

    for (int side = OLD; side <= NEW; side++) {
        const uint32_t count = diff->sides[side].run_count;
        const double cpu_share =
            (double)scopes[side]->times.cpu_ns / (double)max_u64(diff->profiles[side]->cpu_ns, 1);

        queued_ns[side] =
            queued_ns_of(diff->profiles[side], scopes[side]) / fmax(calls_of(scopes[side]), 1);
        /* All of that may have fallen on the slowest hundredth. */
        tail_excuses_ns[side] =
            100 * queued_ns[side] * fmin(2 * cpu_share, 1) + (count < 3 ? HICCUP_NS / count : 0);
    }
    if (measure(diff, row, mean_ns_of, LEAST_CALLS, &row->mean, &runs))
        judge_excused(&evidence, queued_ns, diff->errors, &row->mean);
    /* Mere waking takes CPU time, which varies with what ran meanwhile. */
    if (measure(diff, row, cpu_ns_of, LEAST_CALLS, &row->cpu, &runs))
        judge_excused(
            &evidence,
            (double[]){(double)row->mean.values[OLD] / 20, (double)row->mean.values[NEW] / 20},
            diff->errors, &row->cpu);
    evidence = (struct evidence){.guessed_spread = TAIL_SPREAD, .runs = &runs, .knows_work = true};
    if (measure(diff, row, p99_ns_of, LEAST_CALLS_FOR_P99, &row->p99, &runs))
        judge_excused(&evidence, tail_excuses_ns, diff->errors, &row->p99);
}

/* The scope's CPU time without that of its children. */
static double own_cpu_ns(const struct profile *profile, uint32_t scope)
{
    uint64_t ns = profile->scopes[scope].times.cpu_ns;

    for (uint32_t i = scope + 1; i < profile->scope_count && is_within(profile, i, scope); i++)
        ns = excess(ns, profile->scopes[i].parent == scope ? profile->scopes[i].times.cpu_ns : 0);
    return (double)ns;
}

/* A run's speed is what its scopes took, over what they take in all the runs of its side. */
static void find_speeds(struct judging *judging, int side)
{
    const struct diff *diff = judging->diff;

    judging->speeds.counts[side] = diff->sides[side].run_count;
    for (uint32_t i = 0; i < diff->sides[side].run_count; i++) {
        double taken = 0, usual = 0;

        for (const struct scope_difference *row = diff->scopes;
             row < diff->scopes + diff->scope_count; row++) {
            const struct profile_scope *scope = on_side(diff, row, side);

            if (scope->parent == NO_INDEX) {
                taken += (double)in_run(diff, row, side, i)->times.cpu_ns;
                usual += cpu_ns_of(scope) * calls_of(in_run(diff, row, side, i));
            }
        }
        judging->speeds.values[side][i] = usual > 0 ? taken / usual : 0;
    }
}

void pmcsdk_judge_scopes(struct diff *diff, struct arena *arena)
{
    struct judging judging = {.diff = diff};
    struct peer *peers = ARENA_NEW(arena, struct peer, diff->scope_count);
    size_t count = 0;

    for (const struct scope_difference *row = diff->scopes;
         peers != NULL && row < diff->scopes + diff->scope_count; row++) {
        const double calls[] = {calls_of(on_side(diff, row, OLD)),
                                calls_of(on_side(diff, row, NEW))};

        if (fmin(calls[OLD], calls[NEW]) < LEAST_CALLS)
            continue;
        peers[count] = (struct peer){
            own_cpu_ns(diff->profiles[OLD], row->scopes[OLD]),
            own_cpu_ns(diff->profiles[NEW], row->scopes[NEW]) * calls[OLD] / calls[NEW],
            variance_of_mean(on_side(diff, row, OLD)) + variance_of_mean(on_side(diff, row, NEW))};
        count += peers[count].before > 0 && peers[count].after > 0;
    }
    judging.has_peers = pmcsdk_find_drift(peers, count, &judging.drift, &judging.drift_variance);
    find_speeds(&judging, OLD);
    find_speeds(&judging, NEW);
    for (uint32_t i = 0; i < diff->scope_count; i++)
        judge_scope(&judging, &diff->scopes[i]);
}
