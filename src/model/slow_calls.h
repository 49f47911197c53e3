/* The slow calls of an epoch. Of each scope's name it keeps the slowest and the latest. Those of a
 * merge are always among those of its parts, so nothing else need be kept. */
#pragma once

#include "src/model/epoch.h"

enum { SLOW_CALLS_SHOWN = 10 };

enum { MAX_CALL_PARTS = 32, MAX_CALL_STACKS = 128 };

/* The log has these values. */
enum {
    SLOW_WAS_SUSPENDED = 1, /* as a task: it may have used other threads */
    SLOW_LACKS_PARTS = 2,   /* it had more descendants than a call can follow */
    SLOW_LACKS_SAMPLES = 4, /* it outlasted the recent samples, or had too many stacks */
};

/* The calls of one descendant that ended during a slow call. */
struct slow_part {
    uint32_t scope;
    uint64_t calls, total_ns;
};

struct slow_stack {
    uint32_t stack, samples;
    uint64_t weight;
    /* If that is the stack of a lock's holder: the call's own stack meanwhile, plus one, and the
     * holder's id. Otherwise zeros. */
    uint32_t waiter_1, holder;
};

/* One call that took longer than its scope's threshold. */
struct slow_record {
    uint64_t start_unix_ns, total_ns, cpu_ns;
    uint32_t scope, process;
    uint32_t thread; /* a text: the name of the one that it ended on */
    uint32_t pid, tid, flags;
    uint32_t part_count, stack_count, label_bytes;
    const struct slow_part *parts;
    const struct slow_stack *stacks;
    const char *labels; /* as text, so that the ids of calls that go leave nothing behind */
};

struct kept_call {
    struct slow_record record;
    struct growing storage; /* of its arrays */
};

/* A row of `slow_names`, whose key is a text. */
struct slow_name {
    uint64_t threshold_ns; /* the least, if logs differ */
    bool was_seen;         /* a scope has had this name, here or in an earlier epoch */
    uint32_t count;
    struct kept_call *calls[2 * SLOW_CALLS_SHOWN + 1];
};

void pmcsdk_epoch_slow_rule(struct epoch *epoch, const char *name, uint64_t threshold_ns,
                            bool was_seen);

/* By its text; NULL if there is none. */
struct slow_name *pmcsdk_epoch_slow_name(const struct epoch *epoch, uint32_t name);

/* Sets `was_seen` for the names of the epoch's own scopes. */
void pmcsdk_epoch_note_seen_names(struct epoch *epoch);

/* Copies it. It may push out another, or not stay itself. */
bool pmcsdk_epoch_add_slow_call(struct epoch *epoch, const struct slow_record *call);

/* For sorting. The order does not depend on how the calls arrived. */
int pmcsdk_slowest_first(const struct slow_record *x, const struct slow_record *y);

static inline struct slow_name *slow_name_at(const struct epoch *epoch, uint32_t index)
{
    return ROW_AT(epoch->slow_names, struct slow_name, index);
}

static inline const char *slow_text_at(const struct epoch *epoch, uint32_t index)
{
    return text_at(epoch, *KEY_AT(epoch->slow_names, uint32_t, index));
}

struct call_cursor {
    uint32_t name, call;
};

/* Each kept call in turn, from a cursor of zeros; then NULL. */
static inline const struct slow_record *next_slow_call(const struct epoch *epoch,
                                                       struct call_cursor *at)
{
    for (; at->name < epoch->slow_names.count; at->name++, at->call = 0)
        if (at->call < slow_name_at(epoch, at->name)->count)
            return &slow_name_at(epoch, at->name)->calls[at->call++]->record;
    return NULL;
}
