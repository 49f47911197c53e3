/* Whether this process may use perf counters, and how many. */
#pragma once

#include "src/base/error.h"

/* Tries a counter that is closed again at once. Returns 0, or a failure that gives the cause and
 * the remedy. A seccomp filter may kill the caller for trying, so under one this fails untried;
 * with `insist`, it tries in a throwaway child. */
int pmcsdk_perf_check(bool insist, struct error *error);

/* Describes why opening a counter gave `result`, and returns it. */
int pmcsdk_perf_explain(int result, struct error *error);

/* Whether the host has descriptors to spare when we hold `counters`, the newest on `fd`. We take at
 * most a quarter of its limit, and none once half of it is in use. */
bool pmcsdk_perf_leaves_headroom(unsigned counters, int fd);

/* Reads the kernel's setting kernel.perf_event_NAME. */
bool pmcsdk_perf_setting(const char *name, long *value);

/* False where kernel.perf_user_access forbids reading counters in user mode, as on arm64. */
bool pmcsdk_perf_allows_user_reads(void);
