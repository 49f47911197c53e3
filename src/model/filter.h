/* Which part of a log to keep. */
#pragma once

#include "src/model/epoch.h"

/* Each is taken as it is, and else as a shell's pattern. With none, everything matches. */
struct patterns {
    const char *const *texts;
    size_t count;
};

/* All zeros keeps everything. */
struct filter {
    struct patterns threads; /* names or ids */
    struct patterns scopes;  /* a name, or the end of a path with '/' between its names */
    struct patterns events;
    struct patterns labels; /* KEY=VALUE, or KEY for any value */
    uint64_t from_unix_ns;
    uint64_t until_unix_ns;    /* not included; 0 for no end */
    const char *words;         /* all that, for a report to quote; NULL if it keeps everything */
    struct patterns processes; /* names */
};

bool pmcsdk_patterns_match(struct patterns patterns, const char *text);

/* Each key that they name must be there, with one of the values that they give for it. */
bool pmcsdk_patterns_match_labels(struct patterns patterns, const struct label_list *list);

/* Whether one of them is the number `id`, or is any number. */
bool pmcsdk_patterns_have_id(struct patterns patterns, uint64_t id);
bool pmcsdk_patterns_have_ids(struct patterns patterns);

/* Whether the scope or one of its ancestors matches. `scratch` is left with any contents. */
bool pmcsdk_filter_keeps_scope(const struct filter *filter, const struct epoch *epoch,
                               uint32_t scope, struct buffer *scratch);

static inline bool filter_chooses_threads(const struct filter *filter)
{
    return filter->threads.count + filter->processes.count != 0;
}

static inline bool filter_keeps_thread(const struct filter *filter, const char *process,
                                       const char *name, uint64_t tid)
{
    return pmcsdk_patterns_match(filter->processes, process) &&
           (pmcsdk_patterns_match(filter->threads, name) ||
            pmcsdk_patterns_have_id(filter->threads, tid));
}

/* Takes out the threads and the scopes that the filter does not keep. The ancestors of a scope stay
 * with it. Samples and slow calls are not touched: the reader of logs leaves those out, since it
 * alone has their times and their threads' ids. Returns false if memory ran out. */
bool pmcsdk_filter_totals(const struct filter *filter, struct epoch *epoch);

static inline bool filter_keeps_time(const struct filter *filter, uint64_t unix_ns)
{
    return unix_ns >= filter->from_unix_ns &&
           (filter->until_unix_ns == 0 || unix_ns < filter->until_unix_ns);
}

/* Scopes are counted by the names of threads, and by nothing finer. */
static inline bool filter_leaves_scopes_uncounted(const struct filter *filter)
{
    return filter->labels.count != 0 || pmcsdk_patterns_have_ids(filter->threads);
}

static inline bool filter_has_window(const struct filter *filter)
{
    return filter->from_unix_ns != 0 || filter->until_unix_ns != 0;
}
