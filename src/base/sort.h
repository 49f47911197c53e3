/* Sorting that stays out of the host's allocator. qsort() calls malloc(), which after a crash may
 * be locked or corrupt. */
#pragma once

#include <stddef.h>

/* As qsort(). `items` may be NULL if there are none. */
void pmcsdk_sort(void *items, size_t count, size_t item_bytes,
                 int (*compare)(const void *a, const void *b));
