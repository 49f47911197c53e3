/* jemalloc's own functions. Some libraries call them whenever they are defined, so on another
 * allocator each falls back on the standard ones. */
#include "src/allocators/wrapped.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void *mallocx(size_t bytes, int flags);
void *rallocx(void *block, size_t bytes, int flags);
size_t xallocx(void *block, size_t bytes, size_t extra, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t bytes, int flags);

/* Of the flags, by jemalloc(3). */
enum { LOG_OF_ALIGNMENT = 0x3f, ZEROED = 0x40 };

static void *plain_mallocx(size_t bytes, int flags)
{
    void *block = memalign((size_t)1 << (flags & LOG_OF_ALIGNMENT), bytes);
    return block != NULL && (flags & ZEROED) != 0 ? memset(block, 0, malloc_usable_size(block))
                                                  : block;
}

static void *plain_rallocx(void *block, size_t bytes, int flags)
{
    void *moved = plain_mallocx(bytes, flags);

    if (moved != NULL) {
        memcpy(moved, block, min_u64(bytes, malloc_usable_size(block)));
        free(block);
    }
    return moved;
}

SLOW_HALF(mallocx, plain_mallocx, pmcsdk_allocate_slowly)
SLOW_HALF(rallocx, plain_rallocx, pmcsdk_reallocate_slowly)

WRAPPER void *mallocx(size_t bytes, int flags)
{
    return (void *)ALLOCATE(mallocx, bytes, bytes, flags, 0);
}

WRAPPER void *rallocx(void *block, size_t bytes, int flags)
{
    return (void *)REALLOCATE(rallocx, bytes, block, bytes, (uintptr_t)flags);
}

/* It resizes in place, if it can, which counts as a new allocation. */
WRAPPER size_t xallocx(void *block, size_t bytes, size_t extra, int flags)
{
    allocator_function *fallback = AS_ALLOCATOR_FUNCTION(malloc_usable_size);
    allocator_function *next = pmcsdk_wrapped_next(WRAPPED_xallocx, fallback);
    const uint64_t calls = pmcsdk_inline_heap_thread_1.counts.calls;
    const size_t real_bytes = next((uintptr_t)block, bytes, extra, (uintptr_t)flags);

    if (next != fallback && real_bytes >= bytes &&
        pmcsdk_inline_heap_thread_1.counts.calls == calls) {
        pmcsdk_inline_heap_move_1(block, NULL);
        pmcsdk_inline_heap_note_1(block, bytes + min_u64(extra, real_bytes - bytes),
                                  __builtin_return_address(0));
    }
    return real_bytes;
}

WRAPPER void dallocx(void *block, int flags)
{
    DEALLOCATE(dallocx, free, block, flags, 0);
}

WRAPPER void sdallocx(void *block, size_t bytes, int flags)
{
    DEALLOCATE(sdallocx, free, block, bytes, flags);
}
