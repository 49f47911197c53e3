/* Names of generated code, from the list that a runtime keeps in /tmp/perf-PID.map. */
#pragma once

#include "src/symbols/lookup.h"

/* The list counts only if it is a plain one of this process's user. */
void pmcsdk_read_perf_map(struct lookup *lookup);
