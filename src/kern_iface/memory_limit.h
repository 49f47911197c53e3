/* How much memory the process may have before the kernel kills it. */
#pragma once

#include "src/base/util.h"

/* The least limit of its cgroup and that one's ancestors, by either version of cgroups; or else the
 * machine's memory. `root` is "" but for a test, and stands before the paths of /proc and /sys. */
uint64_t pmcsdk_memory_limit(const char *root);
