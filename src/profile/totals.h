/* Sums over threads, of their CPU time and of their scopes. The store keeps one for the threads
 * that have ended; a snapshot adds the live ones to a copy of it. */
#pragma once

#include "src/base/table.h"
#include "src/capture/thread.h"
#include "src/profile/profile.h"

struct thread_key {
    struct thread_name name;
    uint32_t tid;
};

struct thread_totals {
    uint64_t count;
    struct sample_counts counts;
};

struct totals {
    struct table threads;        /* struct thread_key -> struct thread_totals */
    struct table scopes;         /* a path's id -> struct scope_node, with only its counts in use */
    struct thread_totals others; /* the threads that found no room */
    uint64_t lost_calls;
};

struct totals pmcsdk_totals_in(struct arena *arena);

/* What the thread has done since the last reset. */
struct sample_counts pmcsdk_counts_of(const struct thread_state *thread);

void pmcsdk_totals_add_thread(struct totals *totals, struct thread_key key,
                              const struct thread_totals *thread);
void pmcsdk_totals_add_scopes(struct totals *totals, const struct scope_tree *tree);
void pmcsdk_totals_add(struct totals *totals, const struct totals *more);

void pmcsdk_counts_add(struct sample_counts *sum, const struct sample_counts *more);
