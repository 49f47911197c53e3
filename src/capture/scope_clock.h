/* The readings of a thread's CPU clock at the boundaries of its scopes, which show its time off the
 * CPU. A reading is also when the thread takes up a reset or new slow rules. All of it is for the
 * tree's own thread, in a slow path. */
#pragma once

#include "src/capture/scope_nodes.h"

/* Whether a boundary at `now` needs no reading. The inline paths ask the same. */
static inline bool is_between_readings(const struct scope_tree *tree, uint64_t now)
{
    return now < LOAD(tree->shared.deadline_ticks, RELAXED) && now >= tree->clock_ticks;
}

/* To every open call. */
static inline void charge_off_cpu(struct scope_tree *tree, uint64_t ticks)
{
    for (unsigned depth = ticks != 0 ? current_node(tree)->depth : 0; depth > 0; depth--)
        tree->open_off_cpu_ticks[depth] += ticks;
}

/* If a reading is due, charges the time that the thread has not run since the last one to the
 * stretch between the last boundary and `now`. Returns how long it was then kept off the CPU by the
 * reading itself, which is a likely place to be preempted; that belongs after the boundary. */
uint64_t pmcsdk_scope_clock_read(struct scope_tree *tree, uint64_t now);

/* Brings the tree's generation and its time off the CPU up to date, at a boundary that is no
 * scope's. Returns the time. */
uint64_t pmcsdk_scope_tree_boundary(struct scope_tree *tree);
