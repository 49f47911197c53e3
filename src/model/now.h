/* What each thread and each suspended task of a process was doing at one moment. Of two such
 * moments of one process, a merge keeps the later. */
#pragma once

#include "src/model/epoch.h"

/* The log has these values. */
enum activity_state {
    ACTIVITY_RUNNING,
    ACTIVITY_RUNNABLE, /* waiting for a CPU */
    ACTIVITY_BLOCKED,
    ACTIVITY_CRASHED,
    ACTIVITY_SUSPENDED, /* a task */
    ACTIVITY_STATES
};

/* The log has these too. */
enum {
    IS_DEADLOCKED = 1,  /* it is in a cycle of threads that wait for one another, with no timeout */
    HOLDER_IS_GONE = 2, /* what it waits for names a thread that this process does not have */
};

#define OPEN_TIME_UNKNOWN UINT64_MAX

/* A call of a scope that has not ended. */
struct open_call {
    const char *name;
    uint64_t open_ns; /* unknown in a scope that a task has only inherited */
};

struct activity_facts {
    uint32_t tid;   /* 0 for tasks */
    uint32_t count; /* more than one for tasks that were too many to keep apart */
    enum activity_state state;
    enum awaited awaited;
    uint32_t holder; /* the thread that it waits for; 0 if that is unknown */
    uint32_t flags;
    uint64_t stack_age_ns; /* 0 unless the stack is that of its last sample */
};

struct activity {
    struct activity_facts facts;
    uint32_t thread, labels; /* as in struct stack_head */
    uint32_t depth, call_count;
    const uint32_t *locations;     /* leaf first; at least one */
    const struct open_call *calls; /* outermost first */
    struct activity *next;
};

/* A row of `nows`. */
struct now {
    uint32_t pid;
    uint64_t unix_ns;
    const char *reason; /* of the incident that it belongs to, or NULL */
    struct activity *first, *last;
};

/* Empties the process's row for that moment. NULL if it has a later one, or there is no memory. */
struct now *pmcsdk_now_begin(struct epoch *epoch, uint32_t pid, uint64_t unix_ns,
                             const char *reason);

/* Returns its copy, or NULL. `now` may be NULL. */
struct activity *pmcsdk_now_add(struct epoch *epoch, struct now *now,
                                const struct activity *activity);

static inline const struct now *now_at(const struct epoch *epoch, uint32_t index)
{
    return ROW_AT(epoch->nows, struct now, index);
}

/* Each activity of each process, from a cursor of zeros; then NULL. */
struct now_cursor {
    uint32_t next_row;
    const struct now *now;
    const struct activity *activity;
};

static inline const struct activity *next_activity(const struct epoch *epoch, struct now_cursor *at)
{
    at->activity = at->activity != NULL ? at->activity->next : NULL;
    while (at->activity == NULL && at->next_row < epoch->nows.count) {
        at->now = now_at(epoch, at->next_row++);
        at->activity = at->now->first;
    }
    return at->activity;
}
