/* The kernel's ways of signalling a thread each time it has used so much CPU. */
#pragma once

#include "src/kern_iface/sys.h"

/* One thread's timer or counter. */
struct source {
    bool open;
    int handle, former_handle; /* both outlast their closing, to recognize a late signal */
    uint64_t id;               /* proves that a descriptor is still the one that we opened */
};

/* Every operation is signal-safe; those that can fail return 0 or -errno. */
struct source_ops {
    const char *name;

    /* The source is silent until it is started. */
    int (*open)(struct source *source, pid_t tid, int signo, uint64_t period_ns);
    int (*start)(const struct source *source, uint64_t first_ns, uint64_t period_ns);
    void (*close)(struct source *source);

    /* How many periods the signal stands for; 0 if it did not come from this source. */
    uint64_t (*periods_in)(const struct source *source, const siginfo_t *info);
};

/* A POSIX timer on the thread's CPU clock. It needs no permission and adds nothing to a context
 * switch, but fires only on the kernel's tick. */
extern const struct source_ops pmcsdk_cpu_timer_source;

/* The value that its signals carry, which tells them from those of the host's timers. */
enum { CPU_TIMER_COOKIE = 0x706d6373, NUDGE_COOKIE };

/* Opens such a timer whose signals stand for no time. */
int pmcsdk_nudge_timer_open(struct source *source, pid_t tid, int signo);

static inline bool is_nudge(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_int == NUDGE_COOKIE;
}

/* perf_event's task clock, in user mode only, so that it never interrupts a system call. It fires
 * at any rate, but adds a microsecond or two to each context switch. */
extern const struct source_ops pmcsdk_perf_clock_source;

/* Changes the period of a counter whose signal is being handled. */
void pmcsdk_perf_clock_set_period(const struct source *source, uint64_t period_ns);

/* False if the host has closed its descriptor. */
bool pmcsdk_perf_clock_is_ours(const struct source *source);

/* Ends its signals, and leaves it open. */
void pmcsdk_perf_clock_silence(const struct source *source);

/* Closes a forked child's copy of a counter, and leaves the parent's running. */
void pmcsdk_perf_clock_abandon(struct source *source);
