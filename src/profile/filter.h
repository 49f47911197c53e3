/* Which part of a log to keep. */
#pragma once

#include "src/profile/label_list.h"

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
    uint64_t until_unix_ns; /* not included; 0 for no end */
};

bool pmcsdk_patterns_match(struct patterns patterns, const char *text);

/* Each key that they name must be there, with one of the values that they give for it. */
bool pmcsdk_patterns_match_labels(struct patterns patterns, const struct label_list *list);

/* Whether one of them is the number `id`, or is any number. */
bool pmcsdk_patterns_have_id(struct patterns patterns, uint64_t id);
bool pmcsdk_patterns_have_ids(struct patterns patterns);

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
