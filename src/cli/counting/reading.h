/* What `pmcsdk stat` finds out, and hands to each of its outputs. */
#pragma once

#include "src/events/counter_set.h"
#include "src/kern_iface/thread_status.h"
#include "src/log/record.h"

#include <string.h>

struct counts {
    uint32_t known; /* a bit for each event of the list that has a count here */
    struct timed_count of[MAX_EVENTS];
};

_Static_assert(MAX_EVENTS <= 32, "each event needs a bit");

static inline void set_count(struct counts *counts, unsigned event, struct timed_count count)
{
    counts->known |= UINT32_C(1) << event;
    counts->of[event] = count;
}

static inline bool is_known(const struct counts *counts, unsigned event)
{
    return (counts->known >> event & 1) != 0;
}

static inline bool is_counted(const struct counts *counts, unsigned event)
{
    return is_known(counts, event) && pmcsdk_share_of(counts->of[event]) > 0;
}

static inline void set_switch_counts(struct counts *counts, const struct event_list *list,
                                     struct switches switches)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->events[i].kind == EVENT_RUSAGE && list->events[i].refusal == 0)
            set_count(counts, i,
                      (struct timed_count){
                          .value = switches_tally(switches, list->events[i].code.tally)});
}

/* One thread, at its exit or at a context switch. */
struct reading {
    enum log_occasion occasion;
    uint64_t time_ns; /* since the command was started */
    pid_t pid, tid;
    const char *thread;
    bool preempted;
    const struct counts *life;  /* since the thread began; NULL if there are none */
    const struct counts *slice; /* as it leaves a CPU: since it got that; NULL likewise */
};

static inline const char *reading_verb(const struct reading *reading)
{
    if (reading->occasion == LOG_SWITCH_OUT)
        return reading->preempted ? "preempted" : "waits";
    return reading->occasion == LOG_EXIT ? "exits" : "runs";
}

enum { MAX_NOTES = 8 };

/* The command as a whole. */
struct run {
    const struct event_list *list;
    char **command;
    bool with_exits, with_switches;
    uint64_t start_ns, start_unix_ns;
    void (*report)(struct run *run, struct reading *reading);

    pid_t pid;
    int status;
    uint64_t elapsed_ns, user_ns, system_ns;
    struct counts totals;
    unsigned note_count; /* what was missed, besides what the events' own notes say */
    struct error notes[MAX_NOTES];
};

static inline const char *program_of(const struct run *run)
{
    return basename(run->command[0]);
}

/* Room for one more, to fill with pmcsdk_fail(). */
static inline struct error *next_note(struct run *run)
{
    run->note_count += run->note_count < MAX_NOTES;
    return &run->notes[run->note_count - 1];
}
