/* Giving a thread its timer, its counter and its samplers, and taking them away. The caller holds
 * the registry's lock. Everything but pmcsdk_arming_report() is signal-safe. */
#pragma once

#include "src/capture/thread.h"

#define NO_COUNTERS_WARNING "using CPU timers in place of perf counters: %s"

/* `filter_allows_counters`: the seccomp filter is known to let perf_event_open through. */
void pmcsdk_arming_begin(bool filter_allows_counters);

/* Starts sampling the thread, on the current signal, if the profiler is running and has one. */
void pmcsdk_arm(struct thread_state *thread);

/* When this returns, the thread's handler is not running and takes no more samples. */
void pmcsdk_disarm(struct thread_state *thread);

/* Opens or closes the thread's counter, as its handler has asked. */
void pmcsdk_adjust_counter(struct thread_state *thread);

/* In a forked child, where the timer is gone and the counter is the parent's. */
void pmcsdk_disown_sources(struct thread_state *thread);

/* Needs no lock. */
unsigned pmcsdk_armed_threads(void);

/* Opens the sampler of one event anew, as the plan now has it. */
void pmcsdk_rearm_event(struct thread_state *thread, unsigned event);

/* Our share of the host's descriptors, for perf events that will send `signo`. Taking fails, with
 * -errno, where opening one would not be safe. */
int pmcsdk_descriptors_take(unsigned count, int signo);
void pmcsdk_descriptors_return(unsigned count);
unsigned pmcsdk_open_descriptors(void);

/* Whether one that was just opened shows that the host has many to spare. */
bool pmcsdk_descriptor_is_low(int fd);

/* Turns the failures since the last call into warnings. Needs no lock. */
void pmcsdk_arming_report(void);
