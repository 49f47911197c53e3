/* Chrome's trace events: a timeline for each thread. It is written as the moments come, and `out`
 * may be emptied between any two calls, so that a long log need not fit in memory. */
#pragma once

#include "src/analysis/profile.h"
#include "src/base/table.h"
#include "src/export/json_writer.h"

struct lane;

struct trace {
    const struct profile *profile;
    struct json json;
    struct table processes, threads;
    struct lane *lanes;
    uint64_t lanes_taken;
    uint32_t sliced_event; /* the first that measures time, other than `wall` */
    struct buffer path;
    uint64_t samples;
    bool has_levels;
};

void pmcsdk_trace_begin(struct trace *trace, const struct profile *profile, struct arena *scratch,
                        struct buffer *out);

/* A thread's moments must come in order. */
void pmcsdk_trace_add(struct trace *trace, const struct moment *moment);

void pmcsdk_trace_end(struct trace *trace);
