/* A thread's tree of scopes, its memory, and the generations of its counts.
 *
 * Only its thread adds to a tree, and that may be from a signal handler of the host's. A reset does
 * not touch the counts: it begins a new generation, and each thread restarts its own at its next
 * scope. Until then, the harvest leaves that tree out. */
#pragma once

#include "src/base/arena.h"

#include "src/capture/followed_calls.h"
#include "src/capture/scope_counts.h"
#include "src/capture/scope_globals.h"
#include "src/capture/slow_rules.h"

struct unusual_calls {
    shared_u64 untimed; /* those made while their node was open already, as in recursion */
    shared_u64 abandoned;
    shared_u64 slow;
};

/* What most nodes never need. */
struct scope_extras {
    struct unusual_calls now, harvested;
    struct scope_counts *counts; /* NULL until a call needs them */
};

struct timed_calls {
    uint64_t calls, total_ticks, self_ticks;
};

enum { BATCH_CALLS = 32 };

/* Its size decides how many threads and scopes fit under the memory cap. */
struct scope_node {
    struct pmcsdk_inline_node shared;
    /* The number of the first call whose bucket is still in the batch; it wraps around. The thread
     * and the harvest both take buckets, and whichever advances this has them. */
    uint32_t batch_start;
    uint16_t path;
    uint8_t depth;
    uint8_t slow_rule_1;         /* an index plus one, or 0 */
    struct scope_node *next;     /* of all in the tree */
    struct scope_extras *extras; /* NULL until a call needs them */
    shared_u64 off_cpu_ticks;    /* the thread adds, and the harvest subtracts */
    struct timed_calls harvested;
    /* The buckets of its latest calls, by call number, unless it has been lent a histogram. */
    uint16_t batch[BATCH_CALLS];
};

struct scope_tree {
    struct pmcsdk_inline_tree shared;
    struct scope_node *nodes;
    shared_u64 generation;
    shared_u64 lost_calls, lost_buckets; /* since the last harvest; see struct scope_losses */
    uint64_t generation_start_ticks;     /* steady; a call that began earlier is not counted */
    uint64_t joined_ticks;               /* raw; one that began later is */
    uint64_t clock_ticks, clock_cpu_ns;  /* the last reading of the thread's CPU clock; raw */
    uintptr_t busy_frame;                /* of a slow path in progress */
    uint64_t unshared_cost_ticks;
    unsigned untimed_visits;
    struct stack_bounds *bounds;
    struct thread_counters *counters;
    struct outermost_call slow;
    uint32_t last_slow_id, slow_serial;
    struct last_slow_call last_slow;
    struct followed_calls *followed; /* these two are NULL until they are needed */
    struct thread_labels *labels;
    struct suspensions *suspensions; /* of the task that the thread is running, or NULL */
    struct arena arena;
    char *first_memory;        /* what it was given at its start */
    size_t reserve_used_bytes; /* of the end of that, which is kept for when the cap is reached */
    struct scope_node root;
    uint64_t open_off_cpu_ticks[MAX_SCOPE_DEPTH + 2]; /* of the open calls, by depth */
};

enum { FIRST_SCOPES_BYTES = 16 * 1024 };

/* How full the memory cap may be, for more detail and for what is vital, such as "[other]". */
enum { DETAIL_EIGHTHS = 6, VITAL_EIGHTHS = 7 };

/* `tree` and the FIRST_SCOPES_BYTES of `memory` are zeroed; the first nodes go in `memory`. */
void pmcsdk_scope_tree_init(struct scope_tree *tree, struct stack_bounds *bounds,
                            struct thread_counters *counters, struct budget *budget, void *memory);

/* Unmaps what the tree has mapped. Returns how far it may have written into its first memory. */
size_t pmcsdk_scope_tree_free(struct scope_tree *tree);

/* Zeroed memory for the tree's own thread, or NULL. It is touched here, so that its page faults are
 * in no scope's counts. Past its part of the cap, what `is_vital` has the tree's reserve. */
void *pmcsdk_scope_memory(struct scope_tree *tree, size_t bytes, bool is_vital);

/* Makes them if need be; NULL if there is no room. */
struct thread_labels *pmcsdk_scope_tree_labels(struct scope_tree *tree);

/* Set when a label finds no room; the collector clears it. */
extern bool pmcsdk_labels_were_left_out;

/* Begins a new generation. Follow it with pmcsdk_scope_tree_notify() on every tree. */
void pmcsdk_scope_trees_reset(void);
void pmcsdk_scope_tree_notify(struct scope_tree *tree);

uint64_t pmcsdk_scope_generation(void);

/* For the tree's own thread: it has restarted its counts for `generation`. */
void pmcsdk_scope_tree_join(struct scope_tree *tree, uint64_t generation);

/* Whether the tree's counts belong to this generation. Any thread may then read them. */
bool pmcsdk_scope_tree_is_current(const struct scope_tree *tree);

/* Has scopes measured from now on: with counters on one call in `counters_every`, unless that is 0.
 */
void pmcsdk_scope_trees_open(uint32_t counters_every);
void pmcsdk_scope_trees_close(void);
uint32_t pmcsdk_scope_counters_every(void);

/* The path for a sample whose stack pointer is `sp`. Signal-safe. */
static inline uint32_t scope_tree_path_at(const struct scope_tree *tree, uintptr_t sp)
{
    const struct pmcsdk_inline_node *node = LOAD(tree->shared.current, RELAXED);

    (void)LOAD(tree->nodes, ACQUIRE); /* for another thread: pairs with the making of the node */
    while (place_is_below(tree->bounds, &node->place, sp))
        node = node->parent;
    return ((const struct scope_node *)node)->path;
}

/* Whether a call that PMCSDK_SLOW names is open. For any thread. */
static inline bool scope_tree_is_in_slow_scope(const struct scope_tree *tree)
{
    return LOAD(tree->slow.id, RELAXED) != 0;
}
