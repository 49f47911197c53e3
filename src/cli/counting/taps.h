/* The kernel's records about the threads of a command that is yet to be started.
 *
 * The events are opened on the tool, where they never run. The command inherits them, so even its
 * first thread is a child to the kernel, which reports the counts of children alone. */
#pragma once

#include "src/cli/counting/reading.h"

/* Something that happened to a thread at one moment. */
struct notice {
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint64_t number;  /* in the order of arrival */
    uint32_t type;    /* PERF_RECORD_FORK, _COMM, _EXIT or _SWITCH */
    pid_t pid, tid, parent_tid;
    char name[THREAD_NAME_BYTES];
    bool leaves, preempted, has_slice;
    struct timed_count slice[MAX_GROUP_EVENTS]; /* by place in `sliced` */
};

struct tap_reader {
    void (*notice)(const struct notice *notice, void *argument);
    /* Follows the thread's exit, once for each event and CPU. */
    void (*last_count)(pid_t tid, unsigned event, struct timed_count count, void *argument);
    void *argument;
};

/* All zeros is closed. */
struct taps {
    struct arena arena;
    struct cpu_tap *cpus;
    struct counter_tap *counters;
    struct perf_handle anchor;
    unsigned cpu_count;
    unsigned counter_count;            /* so many last counts follow each exit */
    unsigned sliced_count;             /* 0 if switches come without counts */
    unsigned sliced[MAX_GROUP_EVENTS]; /* indexes in the list */
    uint64_t notices, lost;
};

/* Opens the set too, in the way that the run needs. Switches come without counts where those cannot
 * be had, and the run gets a note that says why. */
int taps_open(struct taps *taps, struct counter_set *set, struct run *run, struct error *error);

/* Mends the times of counts that were added up over the CPUs. They include one event past the end
 * of the run's list. Does nothing unless the run has exits. */
void taps_mend_times(const struct run *run, struct timed_count counts[MAX_EVENTS]);

void taps_drain(struct taps *taps, const struct tap_reader *reader);
void taps_close(struct taps *taps);
