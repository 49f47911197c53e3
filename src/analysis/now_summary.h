/* The threads and tasks that are doing the same, and the deadlocks among them. */
#pragma once

#include "src/analysis/profile.h"

/* Both are lists of indices of the profile's activities. A group's are in the profile's order, and
 * in a deadlock each waits for the next. */
struct activity_list {
    uint32_t *members;
    uint32_t count;
};

struct now_summary {
    /* Those with the same state, stack, scopes and holder; in the order of their first members. */
    struct activity_list *groups;
    struct activity_list *deadlocks;
    uint32_t group_count, deadlock_count;
    uint32_t *holders;  /* for each activity, the one that it waits for; or NO_INDEX */
    uint32_t *group_of; /* likewise by activity */
    uint64_t in_state[ACTIVITY_STATES];
};

/* Empty if `arena` ran out. */
struct now_summary pmcsdk_summarize_now(const struct profile *profile, struct arena *arena);

/* As reports call them. */
extern const char *const pmcsdk_state_names[ACTIVITY_STATES];
extern const char *const pmcsdk_awaited_names[AWAITED_KINDS];
