#include "src/analysis/site_summary.h"

#include "src/analysis/summary.h"
#include "src/base/sort.h"
#include "src/base/table.h"

#include <string.h>

const struct profile_frame *pmcsdk_next_frame(struct frame_walk *walk)
{
    if (walk->location == walk->stack->depth)
        return NULL;
    const struct profile_location *location =
        &walk->profile->locations[walk->stack->locations[walk->location]];
    const struct profile_frame *frame = &location->frames[walk->frame];

    if (++walk->frame == location->frame_count) {
        walk->location++;
        walk->frame = 0;
    }
    return frame;
}

static bool begins_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A library without lines is more likely bundled than written by the program's authors. */
static bool is_own_module(const struct profile_module *module)
{
    if (module->file.kind != MODULE_LIBRARY)
        return module->file.kind == MODULE_EXECUTABLE;
    return module->has_lines && module->file.path[0] == '/' &&
           !begins_with(module->file.path, "/usr/") && !begins_with(module->file.path, "/lib") &&
           !begins_with(base_name(module->file.path), "libpmcsdk");
}

bool pmcsdk_is_own_code(const struct profile *profile, const struct profile_frame *frame)
{
    const struct profile_function *function = &profile->functions[frame->function];

    if (function->module == NO_INDEX || !is_own_module(&profile->modules[function->module]))
        return false;
    /* Names that begin with two underscores are the compiler's and its libraries'. */
    if (begins_with(function->name, "pmcsdk_") || begins_with(function->name, "std::") ||
        begins_with(function->name, "__") || strcmp(function->name, "_start") == 0)
        return false;
    /* Beside code with lines, that without is a stub or was linked from someone else's archive. */
    if (frame->file == NULL)
        return !profile->modules[function->module].has_lines;
    return !begins_with(frame->file, "/usr/include/") && !begins_with(frame->file, "/usr/lib/") &&
           !begins_with(frame->file, "/rustc/") && !begins_with(frame->file, "/rust/deps/") &&
           strstr(frame->file, "/include/c++/") == NULL &&
           strstr(frame->file, "src/interpose/") == NULL;
}

struct site pmcsdk_site_of(const struct profile *profile, const struct profile_stack *stack)
{
    struct site site = {leaf_of(profile, stack), NULL, {profile, stack, 0, 0}};

    pmcsdk_next_frame(&site.callers);
    const struct site leaf = site;
    if (ends_in_pseudo_frame(profile, stack, FRAME_RUNNABLE))
        return leaf;
    while (site.frame != NULL && !pmcsdk_is_own_code(profile, site.frame)) {
        site.callee = site.frame;
        site.frame = pmcsdk_next_frame(&site.callers);
    }
    return site.frame != NULL ? site : leaf;
}

struct site_sum {
    struct hot_site hot;
    uint64_t rank;     /* the weight that it is sorted by */
    uint64_t heaviest; /* the most weight that one callee has */
    uint32_t arrival;
};

static int highest_rank_first(const void *a, const void *b)
{
    const struct site_sum *x = entry_value(*(struct table_entry *const *)a);
    const struct site_sum *y = entry_value(*(struct table_entry *const *)b);

    if (x->rank != y->rank)
        return compare_u64(y->rank, x->rank);
    return x->hot.weight != y->hot.weight ? compare_u64(y->hot.weight, x->hot.weight)
                                          : compare_u64(x->arrival, y->arrival);
}

static struct site_sum *sum_at(struct table *sums, const struct profile_frame *frame)
{
    const uint64_t key[] = {frame->function, frame->line,
                            frame->file != NULL ? hash_bytes(frame->file, strlen(frame->file)) : 0};
    struct table_entry *entry = pmcsdk_table_intern(sums, key, sizeof key);

    if (entry == NULL)
        return NULL;
    struct site_sum *sum = entry_value(entry);
    sum->arrival = entry->index;
    return sum;
}

/* Adds `weight` to what the site has spent in its callee, and returns the sum. */
static uint64_t add_to_callee(struct table *callees, const struct site_sum *sum,
                              const struct site *site, uint64_t weight)
{
    const uint32_t key[] = {sum->arrival, site->callee != NULL ? site->callee->function : NO_INDEX};
    struct table_entry *entry = pmcsdk_table_intern(callees, key, sizeof key);

    return entry != NULL ? *(uint64_t *)entry_value(entry) += weight : 0;
}

static void add_stack(struct site_sum *sum, struct table *callees, struct site site,
                      bool by_slow_weight)
{
    const struct profile_stack *stack = site.callers.stack;
    const uint64_t rank = by_slow_weight ? slow_weight_of(&stack->totals) : stack->totals.weight;
    const uint64_t in_callee = add_to_callee(callees, sum, &site, stack->totals.weight);
    struct hot_site *hot = &sum->hot;

    if (hot->weight == 0)
        hot->thread = stack->thread;
    else if (hot->thread != NULL && strcmp(hot->thread, stack->thread) != 0)
        hot->thread = NULL;
    if (hot->weight == 0 || in_callee > sum->heaviest) {
        hot->site = site;
        sum->heaviest = in_callee;
    }
    hot->weight += stack->totals.weight;
    hot->slow_weight += slow_weight_of(&stack->totals);
    sum->rank += rank;
}

struct site_summary pmcsdk_rank_sites(const struct profile *profile, struct site_query query,
                                      struct arena *arena)
{
    struct table sums = table_in(arena, sizeof(struct site_sum));
    struct table callees = table_in(arena, sizeof(uint64_t));
    struct site_summary summary = {0};

    for (uint32_t i = 0; i < query.stack_count && query.event < profile->event_count; i++) {
        const struct profile_stack *stack = &query.stacks[i];
        const bool is_cpu = is_cpu_time(&profile->events[stack->event]);

        if ((stack->event != query.event && !is_cpu) ||
            (query.scope != NO_INDEX && !is_within(profile, stack->scope, query.scope)))
            continue;
        const struct site site = pmcsdk_site_of(profile, stack);
        struct site_sum *sum = sum_at(&sums, site.frame);
        if (sum == NULL)
            return summary;
        sum->hot.cpu_ns += is_cpu ? stack->totals.weight : 0;
        if (stack->event == query.event)
            add_stack(sum, &callees, site, query.by_slow_weight);
    }
    summary.sites = ARENA_NEW(arena, struct hot_site, sums.count);
    if (summary.sites == NULL || sums.count == 0)
        return summary;
    pmcsdk_sort(sums.entries, sums.count, sizeof(struct table_entry *), highest_rank_first);
    for (uint32_t i = 0; i < sums.count; i++) {
        const struct hot_site *hot = &((struct site_sum *)entry_value(sums.entries[i]))->hot;

        if (hot->weight != 0)
            summary.sites[summary.count++] = *hot;
        summary.weight += hot->weight;
        summary.slow_weight += hot->slow_weight;
    }
    return summary;
}
