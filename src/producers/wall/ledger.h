/* Shares out one thread's time off the CPU. Plain arithmetic, with no clock or lock of its own.
 *
 * The kernel knows exactly how long a thread ran and how long it waited for a CPU, and so how long
 * it was blocked; but not where. A look knows where, but only at one moment. So each look is a
 * vote, worth the time that it stands for, and a settlement shares the exact amounts among the
 * votes. */
#pragma once

#include "src/producers/inspect/sighting.h"

struct look {
    uint64_t now_ns, ticks, cpu_ns;
    /* The time since the last round, over the chance that this round had of looking. */
    uint64_t reach_ns;
    uint64_t call_age_ns; /* of the sighting's slow call */
};

struct ended_call {
    uint32_t id;
    uint64_t duration_ns, off_cpu_ns;
    uint64_t end_ns;
};

enum { LEDGER_WORDS = 4000 };

struct ledger {
    uint64_t period_ns;
    uint64_t looked_ns, cpu_ns; /* at the last look */
    uint64_t starved_ns; /* of a wait for a CPU that still goes on, and so is not counted yet */
    uint64_t
        late_ns; /* the most by which a look, after a rest, has missed the start of such a wait */
    uint64_t settled_ns, settled_cpu_ns, settled_queued_ns, settled_starved_ns;
    /* Carried from one settlement to the next: the time off the CPU that no sample has yet, and the
     * part of it that was spent waiting for one. Negative if samples have had it in advance. */
    int64_t owed_ns, owed_queued_ns;
    uint32_t
        call; /* the slow call that the thread was last seen in, until it is known to be over */
    uint64_t call_paid_ns;

    /* Until they are handed over. */
    uint64_t elapsed_ns, unplaced_queued_ns, dropped;

    bool is_open;        /* the thread is taken to be still where the last vote has it */
    uint32_t last, used; /* in words */
    uint64_t words[LEDGER_WORDS];
};

/* `queued_ns`, here and below, is the thread's total wait for a CPU, or QUEUED_UNKNOWN. */
void pmcsdk_ledger_begin(struct ledger *ledger, uint64_t period_ns, uint64_t from_ns,
                         uint64_t cpu_ns, uint64_t queued_ns);

/* `seen` is NULL for a thread that is running. Returns whether it is where it was. */
bool pmcsdk_ledger_note(struct ledger *ledger, const struct look *look,
                        const struct sighting *seen);

/* For a thread that has not run since the last look. Returns whether its state is the same. */
bool pmcsdk_ledger_note_still(struct ledger *ledger, const struct look *look,
                              enum sample_state state);

/* SAMPLE_RUNNING unless the ledger is open. */
enum sample_state pmcsdk_ledger_state(const struct ledger *ledger);

/* Moves on without a look, as if the thread were still where it was. */
void pmcsdk_ledger_extend(struct ledger *ledger, uint64_t now_ns, uint64_t cpu_ns);

/* Gives a slow call the rest of its last wait. Does nothing unless it is the ledger's `call`. */
void pmcsdk_ledger_end_call(struct ledger *ledger, const struct ended_call *call);

/* `call_age_ns` is that of the last look. */
bool pmcsdk_ledger_is_due(const struct ledger *ledger, uint64_t call_age_ns);

/* Turns the votes into weights. Without `in_full`, a small amount may be left to grow. */
void pmcsdk_ledger_settle(struct ledger *ledger, uint64_t queued_ns, bool in_full);

/* `sample` lacks its event and its thread's name. */
typedef void ledger_visitor(void *argument, struct sample *sample, const uintptr_t *frames,
                            const char *labels);

/* Visits what was settled, and what belongs to a slow call, and makes room. */
void pmcsdk_ledger_hand_over(struct ledger *ledger, ledger_visitor *visit, void *argument);

static inline bool ledger_is_filling(const struct ledger *ledger)
{
    return ledger->used > LEDGER_WORDS / 2;
}
