/* Two runs rarely do the same amount of work, so the old one is scaled first. A function has
 * changed only if its weight and its share of the whole have both moved, the same way, by more than
 * chance would: the weight alone follows the speed of the machine, and the share alone rises
 * whenever something else gets faster. */
#include "src/analysis/diff.h"

#include "src/analysis/summary.h"
#include "src/base/table.h"

#include <math.h>
#include <string.h>

enum { LEAST_CALLS = 5, LEAST_CALLS_TO_SCALE_BY = 30, LEAST_BUSY_SAMPLES = 20 };

/* The chance that a comparison of equal programs shows any change at all. */
#define FALSE_ALARMS 0.002

struct comparison {
    struct diff *diff;
    struct arena *arena;
    struct table functions; /* their names */
    double totals[2];
};

/* ---- Functions ---- */

static bool has_module(const struct profile *profile, const struct profile_module *module)
{
    for (uint32_t i = 0; i < profile->module_count; i++)
        if (module->file.build_id[0] != '\0' &&
            strcmp(profile->modules[i].file.build_id, module->file.build_id) == 0)
            return true;
    return false;
}

/* A function without a name is known by its address, which means nothing in another build. */
static void spell_function(const struct diff *diff, int side, uint32_t index, struct buffer *name)
{
    const struct profile *profile = diff->profiles[side];
    const struct profile_function *function = &profile->functions[index];

    name->size = 0;
    if (function->is_named || function->module == NO_INDEX ||
        has_module(diff->profiles[!side], &profile->modules[function->module]))
        pmcsdk_buffer_text(name, function->name);
    else
        pmcsdk_buffer_printf(name, "[unnamed in %s]",
                             function->module == 0
                                 ? "the program"
                                 : base_name(profile->modules[function->module].file.path));
}

static void match_functions(struct comparison *comparison, int side)
{
    const struct profile *profile = comparison->diff->profiles[side];
    uint32_t *rows = ARENA_NEW(comparison->arena, uint32_t, profile->function_count);
    struct buffer name = {0};

    for (uint32_t i = 0; i < profile->function_count && !comparison->arena->failed; i++) {
        spell_function(comparison->diff, side, i, &name);
        struct table_entry *entry =
            pmcsdk_table_intern(&comparison->functions, pmcsdk_buffer_string(&name), name.size);
        if (entry != NULL)
            rows[i] = entry->index;
    }
    comparison->arena->failed |= name.failed;
    comparison->diff->rows[side] = rows;
    pmcsdk_buffer_free(&name);
}

static void add_stack(struct diff *diff, int side, uint32_t index, uint32_t *last_seen_in)
{
    const struct profile *profile = diff->profiles[side];
    const struct profile_stack *stack = &profile->stacks[index];
    const uint32_t *rows = diff->rows[side];

    diff->whole.values[side] += stack->totals.weight;
    diff->functions[rows[leaf_of(profile, stack)->function]].self.values[side] +=
        stack->totals.weight;
    for (uint32_t l = 0; l < stack->depth; l++) {
        const struct profile_location *location = &profile->locations[stack->locations[l]];

        for (uint32_t f = 0; f < location->frame_count; f++) {
            const uint32_t row = rows[location->frames[f].function];

            if (last_seen_in[row] != index + 1)
                diff->functions[row].total.values[side] += stack->totals.weight;
            last_seen_in[row] = index + 1;
        }
    }
}

static void weigh_functions(struct comparison *comparison, int side)
{
    struct diff *diff = comparison->diff;
    const struct profile *profile = diff->profiles[side];
    uint32_t *last_seen_in = ARENA_NEW(comparison->arena, uint32_t, diff->function_count);
    double squares = 0;

    for (uint32_t i = 0; i < profile->stack_count && last_seen_in != NULL; i++) {
        const struct stack_totals *totals = &profile->stacks[i].totals;

        if (profile->stacks[i].event != diff->events[side])
            continue;
        add_stack(diff, side, i, last_seen_in);
        squares +=
            (double)totals->weight * (double)totals->weight / (double)max_u64(totals->samples, 1);
    }
    comparison->totals[side] = (double)diff->whole.values[side];
    comparison->diff->quanta[side] = squares / fmax(comparison->totals[side], 1);
}

/* ---- The scale ---- */

static bool scale_by_calls(struct diff *diff)
{
    uint64_t most_ns = 0;

    for (const struct scope_difference *change = diff->scopes;
         change < diff->scopes + diff->scope_count; change++) {
        if (change->scopes[OLD] == NO_INDEX || change->scopes[NEW] == NO_INDEX)
            continue;
        const struct scope_times *before = &diff->profiles[OLD]->scopes[change->scopes[OLD]].times;
        const struct scope_times *after = &diff->profiles[NEW]->scopes[change->scopes[NEW]].times;

        /* A scope that has little of the CPU time says little about the work. */
        if (min_u64(before->calls, after->calls) >= LEAST_CALLS_TO_SCALE_BY &&
            before->cpu_ns > max_u64(most_ns, diff->profiles[OLD]->cpu_ns / 2)) {
            most_ns = before->cpu_ns;
            diff->scale = (double)after->calls / (double)before->calls;
            diff->scale_scope = change->path;
        }
    }
    return most_ns != 0;
}

/* The logarithm of a busy function's growth, and its variance; false if it is not busy in both. */
static bool growth_of(const struct comparison *comparison, const uint64_t weights[2],
                      double *growth, double *variance)
{
    *variance = 0;
    for (int side = OLD; side <= NEW; side++) {
        if ((double)weights[side] <= fmax(LEAST_BUSY_SAMPLES * comparison->diff->quanta[side],
                                          comparison->totals[side] / 50))
            return false;
        *variance += comparison->diff->quanta[side] / (double)weights[side];
    }
    *growth = log((double)weights[NEW] / (double)weights[OLD]);
    return true;
}

/* The busy function that has changed least is taken to have done the same work, and so are all that
 * agree with it. */
static void scale_by_functions(struct comparison *comparison)
{
    struct diff *diff = comparison->diff;
    const struct function_change *row, *end = diff->functions + diff->function_count;
    double anchor = INFINITY, anchor_variance = 0, growth, variance;
    uint64_t steady[2] = {0, 0};

    for (row = diff->functions; row < end; row++) {
        if (growth_of(comparison, row->self.values, &growth, &variance) &&
            fabs(growth) < fabs(anchor)) {
            anchor = growth;
            anchor_variance = variance;
        }
    }
    for (row = diff->functions; row < end; row++) {
        if (growth_of(comparison, row->self.values, &growth, &variance) &&
            fabs(growth - anchor) <= 2.5 * sqrt(variance + anchor_variance)) {
            steady[OLD] += row->self.values[OLD];
            steady[NEW] += row->self.values[NEW];
        }
    }
    if (steady[OLD] != 0 && growth_of(comparison, steady, &growth, &variance) &&
        fabs(growth) > 2 * sqrt(variance))
        diff->scale = exp(growth);
}

/* ---- Verdicts ---- */

static enum verdict verdict_on(double difference, double noise)
{
    return difference > noise ? GREW : difference < -noise ? SHRANK : WITHIN_NOISE;
}

static enum verdict verdict_on_share(const struct comparison *comparison, const double weights[2])
{
    const double *totals = comparison->totals;
    const double samples[] = {totals[OLD] / comparison->diff->quanta[OLD],
                              totals[NEW] / comparison->diff->quanta[NEW]};
    const double shares[] = {weights[OLD] / totals[OLD], weights[NEW] / totals[NEW]};
    const double pooled =
        (shares[OLD] * samples[OLD] + shares[NEW] * samples[NEW]) / (samples[OLD] + samples[NEW]);
    const double spread = 1 / samples[OLD] + 1 / samples[NEW];

    /* Half a sample on each side makes up for taking small counts as if they were normal. */
    return verdict_on(shares[NEW] - shares[OLD],
                      comparison->diff->errors * sqrt(fmax(pooled * (1 - pooled), 0) * spread) +
                          spread / 2);
}

static bool rests_on_the_tick(const struct diff *diff, int side)
{
    const struct profile *profile = diff->profiles[side];

    return diff->events[side] != NO_INDEX &&
           may_follow_the_tick(profile, &profile->events[diff->events[side]]);
}

static void judge_weights(const struct comparison *comparison, struct change *change, bool by_share)
{
    const double scale = comparison->diff->scale, *quanta = comparison->diff->quanta;
    const double weights[] = {(double)change->values[OLD], (double)change->values[NEW]};
    const double before = scale * weights[OLD], difference = weights[NEW] - before;
    const double common = (weights[OLD] + weights[NEW]) / (1 + scale) * scale;
    const double noise =
        comparison->diff->errors * sqrt(common * (scale * quanta[OLD] + quanta[NEW]));
    const double base = before > 0 ? before : scale * comparison->totals[OLD];

    change->values[OLD] = u64_of(before);
    change->is_unbounded =
        rests_on_the_tick(comparison->diff, OLD) || rests_on_the_tick(comparison->diff, NEW);
    change->verdict = TOO_FEW;
    if (comparison->totals[OLD] == 0 || comparison->totals[NEW] == 0)
        return;
    change->percent = 100 * difference / base;
    change->noise = 100 * noise / base;
    change->verdict = verdict_on(difference, noise);
    if (by_share && verdict_on_share(comparison, weights) != change->verdict)
        change->verdict = WITHIN_NOISE;
}

/* Of the mean of the calls in its histogram. Returns how many those are. */
static double mean_of(const struct profile_scope *scope, uint64_t *mean_ns, double *variance)
{
    double calls = 0, squares = 0;

    for (uint32_t i = 0; i < scope->bucket_count; i++)
        calls += (double)scope->buckets[i].calls;
    const double mean =
        (double)scope->times.total_ns / fmax(calls != 0 ? calls : (double)scope->times.calls, 1);
    for (uint32_t i = 0; i < scope->bucket_count; i++)
        squares += (double)scope->buckets[i].calls * pow((double)scope->buckets[i].ns - mean, 2);
    *mean_ns = u64_of(mean);
    *variance = squares / fmax(calls * (calls - 1), 1);
    return calls;
}

/* Calls that follow one another share the state of the machine, so however many there are, the mean
 * of one run is taken to be no surer than this. */
#define LEAST_NOISE_OF_A_MEAN 0.05

static void judge_scope(const struct comparison *comparison, struct scope_difference *change)
{
    double calls[2] = {0, 0}, variances[2] = {0, 0};
    struct change *mean = &change->mean;

    for (int side = OLD; side <= NEW; side++)
        if (change->scopes[side] != NO_INDEX)
            calls[side] = mean_of(&comparison->diff->profiles[side]->scopes[change->scopes[side]],
                                  &mean->values[side], &variances[side]);
    const double fewest = fmin(calls[OLD], calls[NEW]), before = (double)mean->values[OLD];

    mean->verdict = TOO_FEW;
    if (before == 0 || mean->values[NEW] == 0)
        return;
    mean->percent = 100 * ((double)mean->values[NEW] - before) / before;
    if (fewest < LEAST_CALLS)
        return;
    /* The factor stands in for the wider tails of Student's distribution. */
    mean->noise = 100 * fmax(comparison->diff->errors * (1 + 4 / (fewest - 1)) *
                                 sqrt(variances[OLD] + variances[NEW]) / before,
                             LEAST_NOISE_OF_A_MEAN);
    mean->verdict = verdict_on(mean->percent, mean->noise);
}

/* ---- The whole ---- */

static void match_scopes(struct diff *diff, struct arena *arena)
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
                pmcsdk_scope_path(&key, profile, i);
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

static void judge(struct comparison *comparison)
{
    struct diff *diff = comparison->diff;
    double tests = 1 + diff->scope_count;

    /* A function with a handful of samples could never be found to have changed. */
    for (uint32_t i = 0; i < diff->function_count; i++) {
        const uint64_t *weights = diff->functions[i].total.values;
        tests += 2 * ((double)weights[OLD] + (double)weights[NEW] >=
                      5 * (comparison->diff->quanta[OLD] + comparison->diff->quanta[NEW]));
    }
    const double odds = 2 * log(tests / FALSE_ALARMS);
    comparison->diff->errors = sqrt(odds - log(odds * M_PI / 2));

    judge_weights(comparison, &diff->whole, false);
    for (uint32_t i = 0; i < diff->function_count; i++) {
        judge_weights(comparison, &diff->functions[i].self, diff->basis != SCALE_SAME_WORK);
        judge_weights(comparison, &diff->functions[i].total, diff->basis != SCALE_SAME_WORK);
    }
    for (uint32_t i = 0; i < diff->scope_count; i++)
        judge_scope(comparison, &diff->scopes[i]);
}

bool pmcsdk_diff(const struct profile *old_profile, const struct profile *new_profile,
                 const uint32_t events[2], bool same_work, struct arena *arena, struct diff *diff)
{
    struct comparison comparison = {.diff = diff, .arena = arena, .functions = table_in(arena, 0)};

    *diff = (struct diff){
        .profiles = {old_profile, new_profile}, .events = {events[OLD], events[NEW]}, .scale = 1};
    match_functions(&comparison, OLD);
    match_functions(&comparison, NEW);
    match_scopes(diff, arena);
    diff->function_count = comparison.functions.count;
    diff->functions = ARENA_NEW(arena, struct function_change, diff->function_count);
    if (arena->failed)
        return false;
    for (uint32_t i = 0; i < diff->function_count; i++)
        diff->functions[i].name = entry_key(comparison.functions.entries[i]);
    weigh_functions(&comparison, OLD);
    weigh_functions(&comparison, NEW);

    /* What is live does not grow with the work that was done, unless it leaks. */
    if (!same_work && (events[NEW] == NO_INDEX ||
                       combine_of(new_profile->events[events[NEW]].measure) == COMBINE_SUM))
        diff->basis = scale_by_calls(diff) ? SCALE_BY_CALLS : SCALE_BY_FUNCTIONS;
    if (diff->basis == SCALE_BY_FUNCTIONS)
        scale_by_functions(&comparison);
    judge(&comparison);
    return !arena->failed;
}
