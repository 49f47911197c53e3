/* The rankings that reports show: functions of a profile alone. */
#pragma once

#include "src/base/arena.h"
#include "src/profile/profile.h"

enum { PATH_FUNCTIONS = 6 };

struct hot_function {
    uint32_t function;
    uint64_t self_ns;
    uint64_t total_ns; /* a stack counts once, however often the function is in it */
};

struct hot_line {
    struct profile_frame frame;
    uint64_t self_ns;
};

/* The leaf end of a stack, with direct recursion shown once. */
struct hot_path {
    uint32_t functions[PATH_FUNCTIONS];
    uint32_t depth;
    uint64_t ns;
};

/* Of the samples in a scope and its children. */
struct scope_heat {
    uint64_t sampled_ns;
    uint32_t top_function; /* by self time, or NO_INDEX */
    uint64_t top_ns;
};

/* Every list has the hottest first, by self time. */
struct summary {
    uint64_t total_ns;
    struct hot_function *functions;
    struct hot_line *lines;
    struct hot_path *paths;
    uint32_t function_count, line_count, path_count;
    struct scope_heat *scopes; /* by the scope's index */
};

/* False if `arena` ran out. */
bool pmcsdk_summarize(const struct profile *profile, struct arena *arena, struct summary *summary);

/* The latency that `percent` of the scope's timed calls did not exceed, to within 3.2%. The scope
 * must have a bucket. */
uint64_t pmcsdk_percentile_ns(const struct profile_scope *scope, unsigned percent);

/* Writes the indices of a scope and its ancestors, outermost first, and returns how many. */
enum { MAX_SCOPE_LINEAGE = 128 };
size_t pmcsdk_scope_lineage(const struct profile *profile, uint32_t scope,
                            uint32_t lineage[MAX_SCOPE_LINEAGE]);
