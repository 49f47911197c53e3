/* What a producer is given: the open epoch, and the means to turn what the host's threads have
 * recorded into its rows. The collector's lock covers all of it. */
#pragma once

#include "src/capture/slow_queue.h"
#include "src/capture/thread.h"
#include "src/capture/unfinished.h"
#include "src/model/epoch.h"
#include "src/modules/address_map.h"

enum collection {
    COLLECT_ROUND,    /* only what would otherwise be lost */
    COLLECT_SEAL,     /* all that happened up to now, since the epoch is about to be sealed */
    COLLECT_IDLE,     /* the same, where no thread has run since the last seal */
    COLLECT_THOROUGH, /* a seal for a report, where an idle thread is worth a look too */
};

enum { GUESS_BITS = 12 };

struct intake {
    struct epoch *open;
    enum collection depth;
    /* The sealed epochs that still have their samples' times, or NULL. They have all the samples
     * since `recent_unix_ns`. */
    struct epoch *recent[2];
    uint64_t recent_unix_ns;

    /* One moment, at the beginning of this collection. `now_ticks` are steady ones. */
    uint64_t now_unix_ns, now_ticks, now_raw_ticks;
    double ns_per_tick;
    /* What had ended by then. All its samples are queued already. */
    struct thread_state *ended;
    struct slow_batch slow_calls;

    /* The open epoch's indices of this process, and of the plan's events and counters. */
    uint32_t process;
    uint32_t events[MAX_SAMPLED_EVENTS], counters[MAX_SCOPE_COUNTERS];
    uint32_t event_count, counter_count;
    struct table modules, scopes;      /* by their ids, as far as they were needed */
    uint64_t threads_cpu_ns;           /* that this collection has added */
    bool is_urgent;                    /* it has seen something that a log should have at once */
    bool is_pressed;                   /* the next collection should come soon */
    uint16_t guesses[1 << GUESS_BITS]; /* a location, by a hash of its address */
    struct module_description description; /* too large for a caller's stack */
};

/* A source of data. Any of its calls may be NULL. */
struct producer {
    /* Adds events of its own to the open epoch, if they come after so many of the plan's. */
    void (*add_events)(struct intake *intake, unsigned place);
    /* Forgets all that has happened so far. There is no open epoch. */
    void (*restart)(struct intake *intake);
    /* Adds what has happened, and nothing that it has added before. */
    void (*collect)(struct intake *intake);
    /* Around a change of the plan or of the slow rules, which follows a seal. */
    void (*leave_plan)(void), (*follow_plan)(void);
    /* After the last collection. */
    void (*stop)(void);
    /* For a thread of its own. The caller holds the life cycle's lock, or is the service thread. */
    void (*resume)(void);
    void (*pause)(void);
    void (*forget_in_child)(void);
    /* As well, if the fork skipped our handlers and may have caught a collection half done. */
    void (*abandon_in_child)(void);
    /* The memory that it keeps from one epoch to the next. */
    size_t (*kept_bytes)(void);
};

static inline struct process *intake_process(const struct intake *intake)
{
    return ROW_AT(intake->open->processes, struct process, intake->process);
}

static inline uint64_t intake_ns_in(const struct intake *intake, uint64_t ticks)
{
    return u64_of((double)ticks * intake->ns_per_tick);
}

/* Counted back from the present, since the rate of ticks is known only on average. */
static inline uint64_t intake_time_of(const struct intake *intake, uint64_t steady_ticks)
{
    return excess(intake->now_unix_ns,
                  intake_ns_in(intake, excess(intake->now_ticks, steady_ticks)));
}

/* ---- The open epoch's rows for our own ids; after a failure, the caller lets the epoch recover
 * ----
 */

uint32_t pmcsdk_intake_module(struct intake *intake, uint64_t id);
uint32_t pmcsdk_intake_scope(struct intake *intake, uint32_t path);

/* For code of the host's, as it was loaded at `ticks`. `count` is at most MAX_FRAMES. */
void pmcsdk_intake_locations(struct intake *intake, const uintptr_t *addresses, size_t count,
                             uint64_t ticks, uint32_t *locations);

/* Unwinds the rest of a stack that was copied at that reading of the cycle counter. */
enum unwind_stop pmcsdk_intake_finish(struct unfinished_stack *unfinished, uint64_t raw_ticks);

/* Puts its stack together in the open epoch's draft, all but the event. NULL if that fails. */
struct stack_head *pmcsdk_intake_draft(struct intake *intake, const struct sample *sample,
                                       const uint64_t *kernel_frames, const uintptr_t *addresses,
                                       const char *labels, size_t *depth);

/* Adds it to its stack, to the timeline and to its thread's tally; or counts it as dropped. */
void pmcsdk_intake_sample(struct intake *intake, struct thread_state *thread,
                          const struct sample *sample, const uint64_t *kernel_frames,
                          const uintptr_t *addresses, const char *labels);

/* The row of a stack that has no labels, with no weight added to it. */
uint32_t pmcsdk_intake_stack(struct intake *intake, const struct sample *sample,
                             const uintptr_t *addresses);

struct lock_wait_facts {
    pid_t holder;
    uint32_t waits;  /* that no earlier sample has found */
    uint32_t waiter; /* a stack, or NO_INDEX */
};

/* As for a sample, at the stack of a lock's holder. It is no part of that thread's own time. */
void pmcsdk_intake_lock_wait(struct intake *intake, const struct sample *sample,
                             const uintptr_t *addresses, const char *labels,
                             struct lock_wait_facts facts);

/* A weight of the plan's event that no sample stands for, under a thread's start routine. */
void pmcsdk_intake_unsampled(struct intake *intake, const struct thread_state *thread,
                             unsigned event, uint64_t weight);

/* One for each of the plan's counters, in the open epoch's order. What perf does not count is
 * exact, however little the group has run; `ran_ns` stands for that. */
void pmcsdk_intake_counts(const struct intake *intake, const struct group_reading *reading,
                          uint64_t calls, uint64_t ran_ns,
                          struct counter_total counts[MAX_PROFILE_COUNTERS]);

/* Each thread that this collection must bring up to date, from a cursor of zeros: those that have
 * ended, and for a seal all the others. Then NULL. */
struct thread_cursor {
    struct thread_state *last_ended;
    uint32_t slot;
};

struct thread_state *pmcsdk_intake_next_thread(const struct intake *intake,
                                               struct thread_cursor *cursor);
