/* Which changes make `pmcsdk diff --fail-above` fail. */
#include "src/analysis/diff.h"
#include "src/base/sort.h"

#include <string.h>

static void consider(struct comparison *comparison, struct regression regression,
                     uint64_t least_growth)
{
    const struct change *change = regression.change;

    if (change->verdict == GREW && change->percent > comparison->limit_percent &&
        excess(change->values[NEW], change->values[OLD]) >= least_growth)
        comparison->regressions[comparison->regression_count++] = regression;
}

static void consider_event(struct comparison *comparison, const struct diff *diff)
{
    const enum value_unit unit = diff->profiles[NEW]->events[diff->events[NEW]].unit;
    /* A small function's time in the kernel varies wildly, which only several runs can show. */
    const uint64_t least =
        diff->whole.values[OLD] /
        min_u64((diff->sides[OLD].run_count + diff->sides[NEW].run_count) * 25ULL / 2, 100);

    for (const struct function_change *row = diff->functions;
         row < diff->functions + diff->function_count; row++) {
        const uint32_t before = comparison->regression_count;

        consider(comparison,
                 (struct regression){"function", row->name, "self", diff->event, unit, &row->self},
                 least);
        if (comparison->regression_count == before)
            consider(
                comparison,
                (struct regression){"function", row->name, "total", diff->event, unit, &row->total},
                least);
    }
    consider(comparison,
             (struct regression){"whole", diff->event, "total", diff->event, unit, &diff->whole},
             0);
}

static void consider_scope(struct comparison *comparison, const struct scope_difference *row)
{
    const uint32_t before = comparison->regression_count;

    consider(comparison, (struct regression){"scope", row->path, "mean", NULL, UNIT_NS, &row->mean},
             0);
    if (comparison->regression_count == before)
        consider(comparison,
                 (struct regression){"scope", row->path, "cpu", NULL, UNIT_NS, &row->cpu}, 0);
    consider(comparison, (struct regression){"scope", row->path, "p99", NULL, UNIT_NS, &row->p99},
             0);
}

/* Waits follow how long the run was and how many threads were idle, so they count only if no other
 * event is compared. */
static bool is_gated(const struct comparison *comparison, const struct diff *diff)
{
    if (diff->events[NEW] == NO_INDEX)
        return false;
    const struct profile_event *event = &diff->profiles[NEW]->events[diff->events[NEW]];

    return comparison->diff_count == 1 || !(is_elapsed_time(event) || is_of_lock_waits(event));
}

static unsigned rank_of(const struct regression *regression)
{
    return strcmp(regression->measure, "self") == 0 ? 0
           : regression->event == NULL              ? 1
           : strcmp(regression->kind, "whole") == 0 ? 2
                                                    : 3;
}

static int causes_first(const void *a, const void *b)
{
    const struct regression *x = a, *y = b;

    if (rank_of(x) != rank_of(y))
        return compare_u64(rank_of(x), rank_of(y));
    return x->change->percent != y->change->percent
               ? (x->change->percent > y->change->percent ? -1 : 1)
               : strcmp(x->name, y->name);
}

void pmcsdk_find_regressions(struct comparison *comparison, struct arena *arena)
{
    const struct diff *diffs = comparison->diffs;
    size_t most = 2 * (size_t)diffs->scope_count;

    for (uint32_t i = 0; i < comparison->diff_count; i++)
        most += 1 + diffs[i].function_count;
    comparison->regressions = ARENA_NEW(arena, struct regression, most);
    if (comparison->regressions == NULL || comparison->limit_percent < 0)
        return;
    for (uint32_t i = 0; i < comparison->diff_count; i++)
        if (is_gated(comparison, &diffs[i]))
            consider_event(comparison, &diffs[i]);
    for (uint32_t i = 0; i < diffs->scope_count; i++)
        consider_scope(comparison, &diffs->scopes[i]);
    pmcsdk_sort(comparison->regressions, comparison->regression_count,
                sizeof *comparison->regressions, causes_first);
}
