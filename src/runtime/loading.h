/* What the library does as it is loaded. */
#pragma once

#include <stdbool.h>

/* Set by the library's constructor. */
extern bool pmcsdk_is_loaded;

/* Whether the wrappers should only pass the call on: on our own threads, and in a copy of the
 * library that was preloaded into a program that has its own. Signal-safe. */
bool pmcsdk_wrappers_stand_by(void);
