/* The events that have the same name on every CPU: perf's, hwpmc's aliases, and a few of ours. */
#pragma once

#include "src/events/event.h"

struct generic_event {
    char name[32];
    const char *aliases; /* separated by commas; or NULL */
    const char *description;
    enum tally tally;
    uint32_t type;
    uint64_t config;
    const char *arm_name; /* in the sysfs of an ARM PMU; or NULL */
};

/* By any of its names, in any letter case. */
bool pmcsdk_generic_find(const char *name, struct generic_event *event);

/* Counts up from 0; false past the last. */
bool pmcsdk_generic_at(unsigned index, struct generic_event *event);

/* By its encoding. */
bool pmcsdk_generic_of(uint32_t type, uint64_t config, struct generic_event *event);
