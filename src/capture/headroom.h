/* Our share of the limits that we have in common with the host: descriptors, and pending signals,
 * of which each timer takes one. We take at most a quarter of each, and nothing once half is in
 * use. Everything here is signal-safe. Taking and returning need the registry's lock. */
#pragma once

#include "src/base/util.h"

/* Whether the seccomp filter is known to let perf_event_open through. */
void pmcsdk_headroom_trust_filter(bool is_safe);
bool pmcsdk_headroom_fears_filter(void);

/* For perf events that will send `signo`. Taking fails, with -errno, where opening one would not be
 * safe. */
int pmcsdk_descriptors_take(unsigned count, int signo);
void pmcsdk_descriptors_return(unsigned count);
unsigned pmcsdk_open_descriptors(void);

/* Whether one that was just opened shows that the host has many to spare. */
bool pmcsdk_descriptor_is_low(int fd);

/* Whether we would still hold only a handful with so many more. */
bool pmcsdk_descriptors_are_few(unsigned more);

/* Returns 0 or -EAGAIN. */
int pmcsdk_timer_take(void);
void pmcsdk_timer_return(void);

/* Whether we hold more than our share, as after the host has lowered the limit. */
bool pmcsdk_timers_are_too_many(void);

/* That limit is for all processes of the user, so this asks the kernel what the rest have taken. */
void pmcsdk_timers_count_others(bool only_if_scarce);

/* In a forked child. */
void pmcsdk_headroom_forget(void);
