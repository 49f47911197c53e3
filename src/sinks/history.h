/* Where sealed epochs go in memory: into the total, into each open window, into the last seconds,
 * and for their timelines into the recent ones. All of that stays within the room that the
 * collector gives it.
 *
 * One lock covers it, which comes before the collector's. */
#pragma once

#include "src/model/merge.h"

/* How many have come since the reset. Marks count as samples too. */
struct timeline_position {
    uint64_t samples, marks;
};

/* Workers are the other processes of the tree. */
enum whose { OF_PROCESS, OF_TREE, OF_WORKERS };

/* A merge of the epochs since some seal. All zeros begins with the profile. It must not move
 * afterwards, and only one thread at a time may use it. */
struct window {
    enum whose whose;
    /* Its epochs begin as a copy of this, and so admit the same events; if NULL, the own ones. */
    const struct epoch *pattern;

    /* Its user's, and NULL until a take. It stays until it is released, so that a window that could
     * not be written becomes part of the next. */
    struct epoch *taken;
    bool is_from_start;    /* `taken` goes back to the start of the profile */
    bool was_cut;          /* and that is later than the window's own, because of a reset */
    uint64_t missed_marks; /* that its timeline lacks, because the recent epochs had let them go */

    uint64_t generation; /* of the history, if the window is in its list */
    struct timeline_position first, end;
    struct window *next;
    struct epoch *epoch;     /* what has come since the last take, or NULL */
    size_t least_fold_bytes; /* if a fold could not make it much smaller */
    struct copier copier;
};

enum detail {
    WITH_STACKS,
    WITH_TIMELINE,  /* as well, and in order, as far back as the recent epochs reach */
    WITHOUT_STACKS, /* only for the total */
};

/* ---- For any thread; seal first, to have all up to now ---- */

/* A copy, which the caller frees; NULL if there is no memory. */
struct epoch *pmcsdk_history_total(enum whose whose, enum detail detail);

/* Adds a worker's epoch. False, changing no sum, if there is no memory. */
bool pmcsdk_history_add_worker(const struct epoch *sums);

/* A copy of the last half minute, with its timeline and the total's levels. */
struct epoch *pmcsdk_history_last_seconds(void);

/* Has it begin with the next epoch. */
void pmcsdk_window_begin(struct window *window);

/* Moves what has come into `taken`. False, losing nothing, if there is no memory. */
bool pmcsdk_window_take(struct window *window, enum detail detail);

/* Frees `taken`, so that the window begins where that ended. */
void pmcsdk_window_release(struct window *window);

/* Frees all, and leaves it all zeros. */
void pmcsdk_window_end(struct window *window);

/* Rises at each reset. */
uint64_t pmcsdk_history_generation(void);

/* ---- For the collector, which holds the lock between these two ---- */

void pmcsdk_history_hold(void);
void pmcsdk_history_let_go(void);

/* In place of the first, for a caller that must not wait. */
bool pmcsdk_history_try_hold(void);

/* What the history may use. A fold briefly needs half as much again as `merged_bytes`. */
struct history_room {
    size_t merged_bytes;                 /* of the total and all windows together */
    size_t recent_bytes, recent_samples; /* of each of the two recent epochs */
    size_t last_seconds_bytes;
};

/* Folds the largest until all fit. */
void pmcsdk_history_fit(struct history_room room);

/* False, changing no sum, if there is no memory. */
bool pmcsdk_history_add(const struct epoch *sealed, struct history_room room);

/* Either may be NULL. Returns the time since which they have every sample. */
uint64_t pmcsdk_history_recent(struct epoch *recent[2]);

size_t pmcsdk_history_bytes(void);

/* Forgets everything. Each window then begins with the new profile. */
void pmcsdk_history_reset(void);

/* In a forked child, in place of letting go. Unless `was_held`, the epochs may be half changed, and
 * their memory is left alone. */
void pmcsdk_history_forget(bool was_held);
