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
    /* What each stack has in the levels of all processes, or NULL; and when each event's was read.
     */
    struct level_row *levels;
    uint64_t level_unix_ms[MAX_PROFILE_EVENTS];
};

/* Each fills in its part of the profile, and replaces the entries of its array above. */
void pmcsdk_make_code(const struct making *making, uint32_t executable);
void pmcsdk_make_scopes(const struct making *making);

/* Once the rest is made. `extra` may be NULL. */
void pmcsdk_make_warnings(const struct making *making, const struct process_sums *sums,
                          const char *extra);
