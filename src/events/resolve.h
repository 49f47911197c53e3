/* What an event's name means on this machine. */
#pragma once

#include "src/events/syntax.h"

#define NO_HARDWARE_COUNTERS                                                                       \
    "this machine has no hardware counters, like most virtual ones; run 'pmcsdk doctor'"

/* Sets the type and the codes of each of the event's attributes. The spelling has lost our own
 * terms. Its parts that are modifiers move to `modifiers`, and its name gets its usual case.
 * -ENODEV if it is a right name for some other machine, and -ENOENT if it may be one. */
int pmcsdk_resolve(struct spelling *spelling, struct event *event, struct error *error);
