/* The rankings that reports show: functions of a profile alone. Weights are in the event's unit. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/arena.h"
#include "src/base/buffer.h"

enum { PATH_FUNCTIONS = 6 };

struct hot_function {
    uint32_t function;
    uint64_t self;
    uint64_t total; /* a stack counts once, however often the function is in it */
};

struct hot_line {
    struct profile_frame frame;
    uint64_t self;
};

/* The leaf end of a stack, with direct recursion shown once. */
struct hot_path {
    uint32_t functions[PATH_FUNCTIONS];
    uint32_t depth;
    uint64_t weight;
};

/* The path must have room. */
static inline void extend_path(struct hot_path *path, uint32_t caller)
{
    if (path->depth == 0 || path->functions[path->depth - 1] != caller)
        path->functions[path->depth++] = caller;
}

/* A variable, or a whole mapping. */
struct hot_datum {
    const char *variable; /* NULL for a mapping */
    uint32_t module;
    uint64_t weight, samples;
    uint64_t latency; /* of all those samples */
};

/* Of the samples in a scope and its children. */
struct scope_heat {
    uint64_t sampled;
    uint32_t top_function; /* by self weight, or NO_INDEX */
    uint64_t top_weight;
};

/* Of one event. Every list has the hottest first, by self weight. */
struct summary {
    uint64_t total;
    struct hot_function *functions;
    struct hot_line *lines;
    struct hot_path *paths;
    struct hot_datum *variables, *mappings;
    uint32_t function_count, line_count, path_count, variable_count, mapping_count;
    struct scope_heat *scopes; /* by the scope's index */
};

/* False if `arena` ran out. An event that the profile lacks has an empty summary. */
bool pmcsdk_summarize(const struct profile *profile, uint32_t event, struct arena *arena,
                      struct summary *summary);

/* The first that `is_wanted`, or NO_INDEX. */
uint32_t pmcsdk_find_event(const struct profile *profile,
                           bool (*is_wanted)(const struct profile_event *event));

/* The first event with that measure, or NO_INDEX. */
uint32_t pmcsdk_event_measuring(const struct profile *profile, enum measure measure);

/* The event that best says where the time went: elapsed time if that was sampled, and else the
 * first that is not of waits for locks. NO_INDEX if there is none. */
uint32_t pmcsdk_time_event(const struct profile *profile);

/* Never more than the whole, whatever a log has claimed. */
static inline uint64_t slow_weight_of(const struct stack_totals *totals)
{
    return min_u64(totals->slow_weight, totals->weight);
}

static inline uint64_t slow_samples_of(const struct stack_totals *totals)
{
    return min_u64(totals->slow_samples, totals->samples);
}

/* False for the threads of a log of counter readings, which come without a clock or samples. */
bool pmcsdk_thread_was_timed(const struct profile *profile, const struct profile_thread *thread);

/* Whether the threads' figures also hold samples that the profile's filter has left out. */
bool pmcsdk_threads_are_unfiltered(const struct profile *profile);

/* The latency that `percent` of the scope's timed calls did not exceed, to within 3.2%. The scope
 * must have a bucket. */
uint64_t pmcsdk_percentile_ns(const struct profile_scope *scope, unsigned percent);

/* Writes the indices of a scope and its ancestors, outermost first, and returns how many. */
enum { MAX_SCOPE_LINEAGE = 128 };
size_t pmcsdk_scope_lineage(const struct profile *profile, uint32_t scope,
                            uint32_t lineage[MAX_SCOPE_LINEAGE]);

/* Appends their names, with '/' between them. */
void pmcsdk_scope_path(struct buffer *out, const struct profile *profile, uint32_t scope);

/* The same for people, who get SCOPE_JOINT where a name has a '/' of its own; and without `outer`,
 * which may be NO_INDEX, and its ancestors. */
#define SCOPE_JOINT " > "
void pmcsdk_scope_words(struct buffer *out, const struct profile *profile, uint32_t scope,
                        uint32_t outer);

/* Whether `scope` is `outer`, which may be ANY_SCOPE, or lies inside it. */
#define ANY_SCOPE (NO_INDEX - 1)
static inline bool is_within(const struct profile *profile, uint32_t scope, uint32_t outer)
{
    while (scope != NO_INDEX && scope != outer && outer != ANY_SCOPE)
        scope = profile->scopes[scope].parent;
    return scope != NO_INDEX;
}

/* How many of its calls had their counters read. */
uint64_t pmcsdk_counted_calls(const struct profile *profile, const struct profile_scope *scope);

/* A quotient of two counters that people know, such as instructions per cycle. */
struct counter_ratio {
    const char *name; /* for people: "IPC", "cache miss" */
    const char *key;  /* for programs: "ipc", "cache_miss_rate" */
    uint32_t above, below;
    bool is_percentage;
};

/* Finds those that the profile's counters allow, and returns how many. */
enum { MAX_RATIOS = 8 };
size_t pmcsdk_counter_ratios(const struct profile *profile,
                             struct counter_ratio ratios[MAX_RATIOS]);

/* `counters` are a scope's or a thread's. False if either was not counted, or the lower is 0. */
bool pmcsdk_ratio_value(const struct counter_ratio *ratio, const struct counter_total *counters,
                        double *value);
