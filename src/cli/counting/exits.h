/* Each thread's own counts, from its birth to its exit.
 *
 * It traces the command, to give each new thread counters of its own before it runs. Inherited
 * counters would be less of an intrusion, but many kernels, Linux 6.1 among them, never write the
 * record with a thread's part of those. */
#pragma once

#include "src/base/table.h"
#include "src/cli/counting/reading.h"

/* All zeros is closed. */
struct exit_watch {
    struct run *run;
    struct arena arena;
    struct table threads;
    struct timed_count totals[MAX_EVENTS]; /* of perf's events, in the threads that have ended */
    uint64_t stops;                        /* the waits that tracing has caused */
    unsigned uncounted;                    /* threads */
    struct error why_uncounted;
};

/* For the command, before its exec. Complains of a failure, and returns false. */
bool exits_attach(struct exit_watch *watch, struct run *run, pid_t pid);

/* Takes one of the things that waitid() has to tell, while a thread that has ended is still there.
 * It must then be reaped. */
void exits_notice(struct exit_watch *watch, const siginfo_t *info);

/* Adds the threads that still run to the totals, and notes in the run what was missed. They are let
 * go when the tool exits. */
void exits_finish(struct exit_watch *watch);
