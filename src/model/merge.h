/* Copying from one epoch to another. A row is copied when something first needs it, so what nothing
 * refers to any more is left behind. */
#pragma once

#include "src/model/epoch.h"

/* It has failed if `to` has. */
struct copier {
    const struct epoch *from;
    struct epoch *to;
    bool skips_names, skips_levels, skips_stacks_of_calls;
    uint64_t identity; /* unless it is 0, every process becomes this one */
    uint32_t events[MAX_PROFILE_EVENTS], counters[MAX_PROFILE_COUNTERS];
    /* By the index in `from`: the one in `to` plus one, or 0. All NULL if it remembers nothing. */
    uint32_t *modules, *locations, *scopes, *stacks;
};

/* Copies the counters, and the events that `to` admits. With `scratch` it remembers what it has
 * copied, which pays for more than a few rows. */
struct copier pmcsdk_copier(struct epoch *to, const struct epoch *from, struct arena *scratch);

/* The same, but it adds no event to `to`. */
struct copier pmcsdk_narrow_copier(struct epoch *to, const struct epoch *from,
                                   struct arena *scratch);

/* ---- Whole epochs; these return false if memory ran out ---- */

/* Makes room for a merge, and changes no sum. */
bool pmcsdk_merge_prepare(struct copier *copier);

/* Adds all but the timeline. After pmcsdk_merge_prepare(), only slow calls and `now` can fail to
 * fit. */
bool pmcsdk_merge_add(struct copier *copier);

/* Both of those. If it fails, `to` has the sums that it had, and has recovered. */
bool pmcsdk_epoch_merge(struct epoch *to, const struct epoch *from);

/* A copy without the timeline; or NULL. */
struct epoch *pmcsdk_epoch_copy(const struct epoch *from);

/* A copy of nothing but the levels; or NULL. */
struct epoch *pmcsdk_epoch_copy_levels(const struct epoch *from);

/* Makes the live bytes of `to` say how they have changed since `before`. A stack that has shrunk
 * then has a weight below zero. */
bool pmcsdk_epoch_subtract_levels(struct epoch *to, const struct epoch *before);

/* Adds nothing but what the threads were doing at one moment. */
bool pmcsdk_epoch_merge_nows(struct epoch *to, const struct epoch *from);

/* Adds the timeline from that position on, and no totals. */
bool pmcsdk_copy_timeline(struct copier *copier, size_t first);

/* ---- Single rows, without their sums; these take and return an index, which may be NO_INDEX ----
 */

uint32_t pmcsdk_copy_text(struct copier *copier, uint32_t text);
uint32_t pmcsdk_copy_module(struct copier *copier, uint32_t module);
uint32_t pmcsdk_copy_location(struct copier *copier, uint32_t location);
uint32_t pmcsdk_copy_scope(struct copier *copier, uint32_t scope);
uint32_t pmcsdk_copy_stack(struct copier *copier, uint32_t stack);

/* The frames of that stack, under a head whose indices are those of `to`. */
uint32_t pmcsdk_copy_frames(struct copier *copier, uint32_t stack, struct stack_head head);

/* ---- The steps of a merge, for one that changes rows on the way ---- */

/* The processes, the warnings, and the rules for slow calls. It comes first. */
void pmcsdk_merge_processes(struct copier *copier);

void pmcsdk_merge_warnings(struct epoch *to, const struct epoch *from);

/* Adds a scope's sums, histogram and counters to a scope of `to`. */
void pmcsdk_merge_scope(struct copier *copier, uint32_t scope, uint32_t to_scope);

/* `thread` was read from `from`, and is added under `name`, a text of `to`. */
void pmcsdk_merge_thread(struct copier *copier, const struct thread_sums *thread, uint32_t name);

/* `stack_in_to` gives the stack that a row goes to. */
typedef uint32_t stack_mapper(struct copier *copier, uint32_t stack);
void pmcsdk_merge_levels(struct copier *copier, stack_mapper *stack_in_to);

/* Both with their own stacks and scopes. */
void pmcsdk_merge_slow_calls(struct copier *copier);
void pmcsdk_merge_nows(struct copier *copier);
