/* The allocator's functions of C and of glibc. */
#include "src/allocators/wrapped.h"

#include "src/base/which_libc.h"

#include <malloc.h>
#include <stdlib.h>

/* From C23. */
void free_sized(void *block, size_t bytes);
void free_aligned_sized(void *block, size_t alignment, size_t bytes);

/* One that overflows fails, as the largest size would. */
static size_t product_of(size_t count, size_t bytes)
{
    size_t product;
    return __builtin_mul_overflow(count, bytes, &product) ? SIZE_MAX : product;
}

SLOW_HALF(malloc, NULL, pmcsdk_allocate_slowly)
SLOW_HALF(calloc, NULL, pmcsdk_allocate_slowly)
SLOW_HALF(aligned_alloc, NULL, pmcsdk_allocate_slowly)
SLOW_HALF(posix_memalign, NULL, pmcsdk_allocate_slowly)
SLOW_HALF(memalign, NULL, pmcsdk_allocate_slowly)
SLOW_HALF(valloc, NULL, pmcsdk_allocate_slowly)
ONLY_GLIBC(SLOW_HALF(pvalloc, NULL, pmcsdk_allocate_slowly))
SLOW_HALF(realloc, NULL, pmcsdk_reallocate_slowly)
SLOW_HALF(reallocarray, NULL, pmcsdk_reallocate_slowly)

WRAPPER void *malloc(size_t bytes)
{
    return (void *)ALLOCATE(malloc, bytes, bytes, 0, 0);
}

WRAPPER void *calloc(size_t count, size_t bytes)
{
    return (void *)ALLOCATE(calloc, product_of(count, bytes), count, bytes, 0);
}

WRAPPER void *aligned_alloc(size_t alignment, size_t bytes)
{
    return (void *)ALLOCATE(aligned_alloc, bytes, alignment, bytes, 0);
}

WRAPPER int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    return (int)ALLOCATE(posix_memalign, bytes, block, alignment, bytes);
}

WRAPPER void *memalign(size_t alignment, size_t bytes)
{
    return (void *)ALLOCATE(memalign, bytes, alignment, bytes, 0);
}

WRAPPER void *valloc(size_t bytes)
{
    return (void *)ALLOCATE(valloc, bytes, bytes, 0, 0);
}

#if !LIBC_IS_MUSL
WRAPPER void *pvalloc(size_t bytes)
{
    return (void *)ALLOCATE(pvalloc, bytes, bytes, 0, 0);
}
#endif

WRAPPER void *realloc(void *block, size_t bytes)
{
    return (void *)REALLOCATE(realloc, bytes, block, bytes, 0);
}

WRAPPER void *reallocarray(void *block, size_t count, size_t bytes)
{
    return (void *)REALLOCATE(reallocarray, product_of(count, bytes), block, count, bytes);
}

WRAPPER void free(void *block)
{
    DEALLOCATE(free, NULL, block, 0, 0);
}

WRAPPER void free_sized(void *block, size_t bytes)
{
    DEALLOCATE(free_sized, free, block, bytes, 0);
}

WRAPPER void free_aligned_sized(void *block, size_t alignment, size_t bytes)
{
    DEALLOCATE(free_aligned_sized, free, block, alignment, bytes);
}
