#pragma once

#include "src/base/error.h"

/* Checks that the program's allocations reach us. Returns 0 or -errno. */
int pmcsdk_heap_check_reach(struct error *error);

/* Whether that has found glibc's allocator in use. */
bool pmcsdk_heap_is_libcs(void);
