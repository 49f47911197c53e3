/* The kernel's records of the context switches of a command that is yet to be started. The events
 * are opened on the tool, where they never run, and the command inherits them. */
#pragma once

#include "src/base/buffer.h"
#include "src/cli/counting/reading.h"

enum { MAX_SLICED = MAX_GROUP_EVENTS - 1 };

/* Something that happened to a thread at one moment. */
struct notice {
    uint64_t time_ns; /* CLOCK_MONOTONIC */
    uint64_t number;  /* in the order of arrival */
    uint32_t type;    /* PERF_RECORD_FORK, _COMM or _SWITCH */
    pid_t pid, tid, parent_tid;
    char name[THREAD_NAME_BYTES];
    bool leaves, preempted, has_slice;
    struct timed_count slice[MAX_SLICED]; /* by place in `sliced` */
};

/* All zeros is closed. */
struct taps {
    struct arena arena;
    struct cpu_tap *cpus;
    unsigned cpu_count;
    int ready_fd;                /* readable when a ring is half full */
    unsigned sliced_count;       /* 0 if switches come without counts */
    unsigned sliced[MAX_SLICED]; /* indexes in the list */
    uint64_t notices, lost;
    bool was_full; /* the kernel tells of a loss only with the next record, if there is one */
};

/* Switches come without counts where those cannot be had, and the run gets a note that says why. */
int taps_open(struct taps *taps, struct run *run, struct error *error);

/* Adds each new struct notice to the buffer. */
void taps_drain(struct taps *taps, struct buffer *notices);

void taps_close(struct taps *taps);
