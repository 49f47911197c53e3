/* The threads that the observer and the collector share. One lock covers all of it.
 *
 * A thread's state may be read under that lock while the registry has an id at its index: the
 * collector takes the lock between a thread's end and freeing it. */
#pragma once

#include "src/kern_iface/chunks.h"
#include "src/kern_iface/clock.h"
#include "src/producers/intake.h"
#include "src/producers/wall/contention.h"
#include "src/producers/wall/ledger.h"
#include "src/producers/wall/pace.h"

#include <pthread.h>

struct account {
    struct thread_name name;
    uint64_t named_ns;
    uint64_t ran_ns;       /* when its clock was last found to have moved */
    uint64_t waited_ticks; /* when it was last seen waiting */
    struct lock_waiter waiter;
    struct ledger ledger;
};

/* What a round reads of every thread. */
struct observed {
    struct thread_state *thread; /* NULL until it is first looked at */
    struct account *account;     /* likewise */
    struct rest rest;
    uint64_t looked_ticks;   /* raw */
    struct thread_file file; /* only the observer can close it */
    pid_t tid;               /* that the file is for */
    bool has_samples;
    bool is_in_call; /* off the CPU in a slow call, whose samples are due as soon as it runs */
};

struct observed_list {
    pthread_mutex_t lock;
    uint64_t from_ns;      /* the last reset */
    struct chunks threads; /* by their indices */
};

extern struct observed_list pmcsdk_observed;

static const struct chunk_shape observed_shape = {sizeof(struct observed), 64};

/* NULL if the observer has not come so far. */
static inline struct observed *observed_at(uint32_t index)
{
    return chunks_find(&pmcsdk_observed.threads, observed_shape, index);
}

/* ---- For the collector, whose lock comes before the one above ---- */

/* Adds the samples that are due, and their time to their threads' totals. Those are the samples of
 * every slow call and every thread that had ended, and at a seal those of the waits that go on. */
void pmcsdk_accounts_collect(struct intake *intake);

/* Together they forget all time up to now. The observer keeps off in between. */
void pmcsdk_accounts_close(void);
void pmcsdk_accounts_open(void);

/* In a forked child. */
void pmcsdk_accounts_forget(void);

/* ---- For both ---- */

/* For warnings. */
static inline const char *observed_event(void)
{
    return pmcsdk_capture.plan.wall_event >= 0 ? "wall" : "mutex";
}

/* NULL if there is no memory. A forked child does not inherit it. */
struct account *pmcsdk_account_new(void);

/* Finishes the ledger's slow call, if that has ended. */
void pmcsdk_observed_end_call(const struct observed *observed);

/* ---- On the observer's thread ---- */

/* Opens the files of new threads, and closes those of ended ones. */
void pmcsdk_observed_open_files(struct inspector *inspector);

/* Looks at the threads that are due. `round` lasts from one call to the next. */
void pmcsdk_observed_look(struct inspector *inspector, struct round *round);
