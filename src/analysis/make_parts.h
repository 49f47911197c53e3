/* What the files that make a profile share. */
#pragma once

#include "src/analysis/profile.h"
#include "src/model/levels.h"

struct making {
    struct epoch *epoch;
    struct arena *arena;
    struct profile *profile;
    /* By the epoch's indices. At first nonzero for those that a stack or a slow call needs, and
     * then their indices in the profile. */
    uint32_t *locations, *scopes;
    struct label_set *label_sets; /* those that were made already, by the epoch's indices */
    /* What each stack has in the levels of all processes, or NULL; and when each event's was read.
     */
    struct level_row *levels;
    uint64_t level_unix_ms[MAX_PROFILE_EVENTS];
};

/* Each fills in its part of the profile, and replaces the entries of its array above. */
void pmcsdk_make_code(const struct making *making, uint32_t executable);
void pmcsdk_make_scopes(const struct making *making);

/* Also adds their sums to those of the events and counters. */
void pmcsdk_make_threads(const struct making *making);

/* The first notes what they need, before the code is made. */
void pmcsdk_choose_activities(const struct making *making);
void pmcsdk_make_activities(const struct making *making);

/* Without totals, once the code and the scopes are made. */
struct profile_stack pmcsdk_make_stack(const struct making *making, const struct stack_head *head,
                                       const uint32_t *locations, uint32_t depth);

/* Once the rest is made. `extra` may be NULL. */
void pmcsdk_make_warnings(const struct making *making, const struct process_sums *sums,
                          const char *extra);
