/* How much of this process is in memory, by /proc. */
#pragma once

#include "src/base/util.h"

/* In bytes. They add up to the resident size. */
struct resident_kinds {
    uint64_t anonymous, files, shared;
};

bool pmcsdk_resident_kinds(struct resident_kinds *kinds);

/* Returns a descriptor or -errno. A process that is not dumpable may not open it. */
int pmcsdk_page_map_open(void);

/* The bytes of the resident, anonymous pages that the range touches. Unlike mincore(), this passes
 * any seccomp filter; unlike smaps, it holds up the host's mmap() for only microseconds at a time.
 */
uint64_t pmcsdk_resident_bytes(int page_map, uintptr_t start, uintptr_t end);
