/* A site is where the calling thread is, as when it allocates a block or suspends a task: its
 * stack, its name, its scope and its labels. Finding it takes no lock, and little of the host's
 * stack. */
#pragma once

#include "src/base/allocations.h"
#include "src/capture/thread.h"
#include "src/capture/unfinished.h"

/* Equal sites have equal bytes. `depth` addresses follow it, leaf first, and then the labels. */
struct site_key {
    uint64_t generation; /* of the unwinder's rules, which changes when a module comes or goes */
    struct thread_name thread_name;
    uint32_t scope_path;
    uint32_t serial; /* keeps apart those that are not finished, whose roots may differ */
    uint16_t depth, label_bytes;
    uint32_t stop; /* enum unwind_stop */
};

/* Room in which one thread finds its site. */
struct site_finder {
    unsigned number;
    struct unwind_cursor cursor; /* of the last frame */
    struct stack_bounds *bounds, no_bounds;
    ucontext_t registers;
    struct live_view live;
    struct stack stack;
    struct sample_context context;
    uintptr_t callers[1 + OUTER_CALLERS]; /* where the allocator may have been called */
    struct site_key key;
    char rest_of_key[MAX_FRAMES * sizeof(uintptr_t) + LABEL_BYTES];
};

/* `finder` is NULL if too many threads need one at once, or there is no memory. */
typedef void site_user(struct site_finder *finder, void *argument);

/* For the calling thread, whose allocator, or whose call of ours, returns to `caller`. Every frame
 * that was walked is still on the stack while `use` runs. */
void pmcsdk_site_find(uintptr_t caller, site_user *use, void *argument);

/* In a forked child. */
void pmcsdk_site_finders_forget(void);

/* How many frames at the leaf are ours or the allocator's; all, if the stack stops among those. */
uint32_t pmcsdk_allocator_frames(const struct stack *stack,
                                 const uintptr_t callers[1 + OUTER_CALLERS]);

static inline const uintptr_t *site_frames(const struct site_key *key)
{
    return (const uintptr_t *)(key + 1);
}

static inline const char *site_labels(const struct site_key *key)
{
    return (const char *)(site_frames(key) + key->depth);
}

static inline size_t site_key_bytes(const struct site_key *key)
{
    return (size_t)(site_labels(key) - (const char *)key) + key->label_bytes;
}
