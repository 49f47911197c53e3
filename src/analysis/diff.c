/* The functions of a diff. Two runs rarely do the same amount of work, so the old ones are scaled
 * first. */
#include "src/analysis/diff_significance.h"
#include "src/base/buffer.h"
#include "src/base/table.h"

#include <math.h>
#include <string.h>

enum { LEAST_BUSY_SAMPLES = 10 };

/* The chance that a comparison of equal programs shows any change at all. */
#define FALSE_ALARMS 0.01

enum extent { SELF, TOTAL };

/* The weights of the functions in one profile. They are indexed by row: a function has the same row
 * in every profile of the diff. */
struct weights {
    uint64_t *of[2]; /* SELF and TOTAL */
    uint64_t whole;
    double quantum; /* as `quanta` in struct diff */
};

struct weighing {
    struct diff *diff;
    struct arena *arena;
    struct table names;
    struct weights sides[2], runs[2][MAX_RUNS];
    struct run_values wholes; /* for each unit of work */
    bool has_peers;
};

/* ---- Weighing ---- */

static bool has_module(const struct profile *profile, const struct profile_module *module)
{
    for (uint32_t i = 0; i < profile->module_count; i++)
        if (module->file.build_id[0] != '\0' &&
            strcmp(profile->modules[i].file.build_id, module->file.build_id) == 0)
            return true;
    return false;
}

/* A function without a name is known by its address, which means nothing in another build. */
static void spell_function(const struct profile *profile, const struct profile *other,
                           uint32_t index, struct buffer *name)
{
    const struct profile_function *function = &profile->functions[index];

    name->size = 0;
    if (function->is_named || function->module == NO_INDEX ||
        has_module(other, &profile->modules[function->module]))
        pmcsdk_buffer_text(name, function->name);
    else
        pmcsdk_buffer_printf(name, "[unnamed in %s]",
                             function->module == 0
                                 ? "the program"
                                 : base_name(profile->modules[function->module].file.path));
}

/* Returns the row of each of the profile's functions, which are matched by name. */
static uint32_t *match_functions(struct weighing *weighing, const struct profile *profile, int side)
{
    uint32_t *rows = ARENA_NEW(weighing->arena, uint32_t, profile->function_count);
    struct buffer name = {0};

    for (uint32_t i = 0; i < profile->function_count && !weighing->arena->failed; i++) {
        spell_function(profile, weighing->diff->profiles[!side], i, &name);
        const struct table_entry *entry =
            pmcsdk_table_intern(&weighing->names, pmcsdk_buffer_string(&name), name.size);

        rows[i] = entry != NULL ? entry->index : 0;
    }
    weighing->arena->failed |= name.failed;
    pmcsdk_buffer_free(&name);
    return rows;
}

uint32_t pmcsdk_event_named(const struct profile *profile, const char *name)
{
    for (uint32_t i = 0; i < profile->event_count && name != NULL; i++)
        if (strcmp(profile->events[i].name, name) == 0)
            return i;
    return NO_INDEX;
}

static struct weights weigh(struct weighing *weighing, const struct profile *profile,
                            const uint32_t *rows)
{
    const uint32_t event = pmcsdk_event_named(profile, weighing->diff->event),
                   count = weighing->names.count;
    struct weights weights = {
        {ARENA_NEW(weighing->arena, uint64_t, count), ARENA_NEW(weighing->arena, uint64_t, count)},
        0,
        0};
    uint32_t *last_seen_in = ARENA_NEW(weighing->arena, uint32_t, count);

    for (uint32_t i = 0; i < profile->stack_count && !weighing->arena->failed; i++) {
        const struct profile_stack *stack = &profile->stacks[i];
        const uint64_t weight = stack->totals.weight;

        if (stack->event != event)
            continue;
        weights.whole += weight;
        weights.quantum +=
            (double)weight * (double)weight / (double)max_u64(stack->totals.samples, 1);
        weights.of[SELF][rows[leaf_of(profile, stack)->function]] += weight;
        for (uint32_t l = 0; l < stack->depth; l++) {
            const struct profile_location *location = &profile->locations[stack->locations[l]];

            for (uint32_t f = 0; f < location->frame_count; f++) {
                const uint32_t row = rows[location->frames[f].function];

                weights.of[TOTAL][row] += last_seen_in[row] != i + 1 ? weight : 0;
                last_seen_in[row] = i + 1;
            }
        }
    }
    weights.quantum /= fmax((double)weights.whole, 1);
    return weights;
}

/* Every name has its row before anything is weighed. */
static void weigh_all(struct weighing *weighing)
{
    struct diff *diff = weighing->diff;
    uint32_t *rows[2][MAX_RUNS] = {{NULL}};

    for (int side = OLD; side <= NEW; side++)
        diff->rows[side] = match_functions(weighing, diff->profiles[side], side);
    for (int side = OLD; side <= NEW; side++)
        for (uint32_t i = 0; i < diff->sides[side].run_count; i++)
            rows[side][i] = match_functions(weighing, diff->sides[side].runs[i], side);
    for (int side = OLD; side <= NEW; side++) {
        weighing->sides[side] = weigh(weighing, diff->profiles[side], diff->rows[side]);
        diff->quanta[side] = weighing->sides[side].quantum;
        for (uint32_t i = 0; i < diff->sides[side].run_count; i++)
            weighing->runs[side][i] = weigh(weighing, diff->sides[side].runs[i], rows[side][i]);
    }
}

/* ---- The scale ---- */

static const struct profile_event *event_of(const struct diff *diff, int side)
{
    return diff->events[side] != NO_INDEX ? &diff->profiles[side]->events[diff->events[side]]
                                          : NULL;
}

/* What is live does not grow with the work that was done, unless it leaks. */
static bool grows_with_work(const struct diff *diff)
{
    return event_of(diff, NEW) == NULL || combine_of(event_of(diff, NEW)->measure) == COMBINE_SUM;
}

static void find_work(struct diff *diff)
{
    double sums[2] = {0, 0};

    for (int side = OLD; side <= NEW; side++)
        for (uint32_t i = 0; i < diff->sides[side].run_count; i++)
            diff->works[side][i] = 1;
    if (diff->unfiltered != NULL) {
        memcpy(diff->works, diff->unfiltered->works, sizeof diff->works);
        diff->basis = diff->unfiltered->basis;
        diff->scale_scope = diff->unfiltered->scale_scope;
        diff->scale = diff->unfiltered->scale;
        return;
    }
    if (!diff->same_work && grows_with_work(diff))
        diff->basis = pmcsdk_scale_by_calls(diff) ? SCALE_BY_CALLS : SCALE_BY_FUNCTIONS;
    for (int side = OLD; side <= NEW; side++)
        for (uint32_t i = 0; i < diff->sides[side].run_count; i++)
            sums[side] += diff->works[side][i];
    diff->scale = sums[NEW] / sums[OLD];
}

/* Where nothing counts the work, the steadiest functions are taken to have done the same. */
static void find_drift(struct weighing *weighing)
{
    struct diff *diff = weighing->diff;
    const struct weights *sides = weighing->sides;
    struct peer *peers = ARENA_NEW(weighing->arena, struct peer, diff->function_count);
    size_t count = 0;

    for (uint32_t i = 0; i < diff->function_count && peers != NULL; i++) {
        const double before = (double)sides[OLD].of[SELF][i],
                     after = (double)sides[NEW].of[SELF][i];

        if (before > LEAST_BUSY_SAMPLES * diff->quanta[OLD] &&
            after > LEAST_BUSY_SAMPLES * diff->quanta[NEW])
            peers[count++] = (struct peer){before * diff->scale, after,
                                           diff->quanta[OLD] / before + diff->quanta[NEW] / after};
    }
    if (count == 0 && peers != NULL && diff->function_count != 0 && sides[OLD].whole != 0 &&
        sides[NEW].whole != 0)
        peers[count++] =
            (struct peer){(double)sides[OLD].whole * diff->scale, (double)sides[NEW].whole,
                          diff->quanta[OLD] / (double)sides[OLD].whole +
                              diff->quanta[NEW] / (double)sides[NEW].whole};
    weighing->has_peers = pmcsdk_find_drift(peers, count, &diff->drift, &diff->drift_variance);
    if (diff->unfiltered != NULL) {
        diff->drift = diff->unfiltered->drift;
        diff->drift_variance = diff->unfiltered->drift_variance;
    } else if (diff->basis == SCALE_BY_FUNCTIONS &&
               fabs(diff->drift) > 2 * sqrt(diff->drift_variance)) {
        diff->scale *= exp(diff->drift);
        diff->drift = 0;
    }
}

/* ---- Verdicts ---- */

static bool rests_on_the_tick(const struct diff *diff, int side)
{
    return event_of(diff, side) != NULL &&
           may_follow_the_tick(diff->profiles[side], event_of(diff, side));
}

/* Bytes do not depend on how fast the machine is. */
static bool follows_speed(const struct diff *diff)
{
    return diff->basis == SCALE_BY_FUNCTIONS || event_of(diff, NEW) == NULL ||
           event_of(diff, NEW)->unit != UNIT_BYTES;
}

/* NO_INDEX stands for the whole. */
static double weight_in(const struct weights *weights, uint32_t row, enum extent extent)
{
    return (double)(row != NO_INDEX ? weights->of[extent][row] : weights->whole);
}

/* Half a sample keeps a run without any from vanishing. */
static void weigh_runs(const struct weighing *weighing, uint32_t row, enum extent extent,
                       struct run_values *runs)
{
    const struct diff *diff = weighing->diff;

    for (int side = OLD; side <= NEW; side++) {
        runs->counts[side] = diff->sides[side].run_count;
        for (uint32_t i = 0; i < runs->counts[side]; i++)
            runs->values[side][i] =
                (weight_in(&weighing->runs[side][i], row, extent) + diff->quanta[side] / 2) /
                fmax(diff->works[side][i], 1);
    }
}

static struct change judge_weights(const struct weighing *weighing, uint32_t row,
                                   enum extent extent)
{
    const struct diff *diff = weighing->diff;
    const double before = diff->scale * weight_in(&weighing->sides[OLD], row, extent);
    const double after = weight_in(&weighing->sides[NEW], row, extent);
    const double new_runs = diff->sides[NEW].run_count;
    const double quantum = (diff->scale * diff->quanta[OLD] + diff->quanta[NEW]) / 2;
    struct change change = {{u64_of(before / new_runs), u64_of(after / new_runs)},
                            .is_unbounded =
                                rests_on_the_tick(diff, OLD) || rests_on_the_tick(diff, NEW),
                            .verdict = TOO_FEW};

    if (weighing->sides[OLD].whole == 0 || weighing->sides[NEW].whole == 0)
        return change;
    const double growth = log((after + quantum / 2) / (before + quantum / 2));
    /* The variance of `growth` if nothing had changed. The logarithm overstates the change of a
     * count near zero, so the variance is scaled below until the test is that of the plain relative
     * difference. */
    const double variance = 4 * quantum / fmax(before + after, quantum);
    const double relative = 2 * (after - before) / fmax(before + after, quantum);
    struct run_values runs;

    weigh_runs(weighing, row, extent, &runs);
    pmcsdk_judge(
        &(struct evidence){growth,
                           relative != 0 ? variance * fmax(pow(growth / relative, 2), 1) : variance,
                           OWN_SPREAD, &runs, follows_speed(diff) ? &weighing->wholes : NULL,
                           diff->basis != SCALE_BY_FUNCTIONS,
                           follows_speed(diff) && weighing->has_peers && row != NO_INDEX,
                           diff->drift, diff->drift_variance},
        diff->errors, &change);
    change.percent = 100 * (after - before) /
                     (before > 0 ? before : diff->scale * (double)weighing->sides[OLD].whole);
    return change;
}

static double growth_in(const struct change *change)
{
    return (double)change->values[NEW] - (double)change->values[OLD];
}

/* A function that is renamed, or split off, or merged into its caller, grows by what others lose.
 * One that was there before is excused only by those that are gone. */
static void find_moves(struct diff *diff)
{
    struct function_change *row, *end = diff->functions + diff->function_count;
    const double quantum = diff->quanta[NEW] / diff->sides[NEW].run_count;
    double gone = 0, lost = 0, moved = 0;

    for (row = diff->functions; row < end; row++) {
        gone -= row->total.values[NEW] == 0 ? growth_in(&row->self) : 0;
        lost -= row->self.verdict != WITHIN_NOISE && row->total.values[NEW] != 0
                    ? fmin(growth_in(&row->self), 0)
                    : 0;
    }
    for (row = diff->functions; row < end; row++) {
        const bool is_new = row->total.values[OLD] == 0;
        const double growth = growth_in(&row->self), excuse = gone + (is_new ? lost : 0) - moved;
        const double noise =
            diff->errors * sqrt((growth + excuse) * quantum + excuse * excuse * diff->run_variance);

        if (row->self.verdict == GREW && excuse > growth / 2 && growth < excuse + noise &&
            (is_new || row->total.verdict != GREW)) {
            row->self.verdict = MOVED;
            moved += fmin(growth, excuse);
        }
        if (is_new && row->total.verdict == GREW && row->self.verdict != GREW)
            row->total.verdict = MOVED;
    }
    for (row = diff->functions; row < end; row++) {
        if (row->total.values[NEW] == 0 && row->self.verdict == SHRANK && moved > gone / 2)
            row->self.verdict = MOVED;
        if (row->total.values[NEW] == 0 && row->total.verdict == SHRANK &&
            row->self.verdict != SHRANK)
            row->total.verdict = MOVED;
    }
}

/* How many standard errors a change must pass, for all the tests together to keep to FALSE_ALARMS.
 * A function with a handful of samples could never be found to have changed, so it does not count
 * as a test. */
static double errors_for(const struct weighing *weighing)
{
    const struct diff *diff = weighing->diff;
    double tests = 1 + 2.0 * diff->scope_count;

    for (uint32_t i = 0; i < diff->function_count; i++)
        tests += weight_in(&weighing->sides[OLD], i, TOTAL) +
                     weight_in(&weighing->sides[NEW], i, TOTAL) >=
                 5 * (diff->quanta[OLD] + diff->quanta[NEW]);
    const double odds = 2 * log(tests / FALSE_ALARMS);

    return sqrt(odds - log(odds * M_PI / 2));
}

bool pmcsdk_diff(struct diff *diff, struct arena *arena)
{
    struct weighing *weighing = ARENA_NEW(arena, struct weighing, 1);

    if (weighing == NULL)
        return false;
    *weighing = (struct weighing){.diff = diff, .arena = arena, .names = table_in(arena, 0)};
    for (int side = OLD; side <= NEW; side++) {
        diff->profiles[side] = diff->sides[side].profile;
        diff->events[side] = pmcsdk_event_named(diff->profiles[side], diff->event);
    }
    weigh_all(weighing);
    pmcsdk_match_scopes(diff, arena);
    diff->function_count = weighing->names.count;
    diff->functions = ARENA_NEW(arena, struct function_change, diff->function_count);
    if (arena->failed)
        return false;
    find_work(diff);
    find_drift(weighing);
    weigh_runs(weighing, NO_INDEX, TOTAL, &weighing->wholes);
    diff->errors = errors_for(weighing);
    diff->run_variance = pmcsdk_variance_of_means(weighing->wholes.counts, OWN_SPREAD);
    diff->machine_variance =
        follows_speed(diff) ? pmcsdk_variance_of_means(weighing->wholes.counts, MACHINE_SPREAD) : 0;
    diff->least_growth = follows_speed(diff) ? pmcsdk_least_growth(weighing->wholes.counts) : 0;
    diff->whole = judge_weights(weighing, NO_INDEX, TOTAL);
    for (uint32_t i = 0; i < weighing->names.count; i++)
        diff->functions[i] = (struct function_change){entry_key(weighing->names.entries[i]),
                                                      judge_weights(weighing, i, SELF),
                                                      judge_weights(weighing, i, TOTAL)};
    find_moves(diff);
    pmcsdk_judge_scopes(diff, arena);
    return !arena->failed;
}
