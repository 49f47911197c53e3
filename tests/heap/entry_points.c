/* Each way to allocate and to free in C. With a period of 1, every block is sampled. */
#include "tests/heap/blocks.h"

#include <malloc.h>

void *mallocx(size_t bytes, int flags);
void *rallocx(void *block, size_t bytes, int flags);
size_t xallocx(void *block, size_t bytes, size_t extra, int flags);
void dallocx(void *block, int flags);
void sdallocx(void *block, size_t bytes, int flags);
void free_sized(void *block, size_t bytes);
void free_aligned_sized(void *block, size_t alignment, size_t bytes);

enum { BYTES = 8192, ALIGNED_TO_256 = 8, ZEROED = 0x40 };

static void *aligned(void *block, size_t alignment)
{
    REQUIRE((uintptr_t)used(block) % alignment == 0);
    return block;
}

static void *zeroed(char *block)
{
    for (size_t i = 0; i < BYTES; i++)
        REQUIRE(((char *)used(block))[i] == 0);
    return block;
}

static inline __attribute__((always_inline)) void *by_posix(void)
{
    void *block = NULL;

    REQUIRE(posix_memalign(&block, 512, BYTES) == 0);
    return block;
}

/* Each keeps one block of BYTES, and frees two. */
#define WAY(name, allocate, release)                                                               \
    DISTINCT static void via_##name(void)                                                          \
    {                                                                                              \
        for (int i = 0; i < 3; i++) {                                                              \
            void *block = used(allocate);                                                          \
                                                                                                   \
            if (i != 1)                                                                            \
                (release);                                                                         \
        }                                                                                          \
    }

WAY(malloc, malloc(BYTES), free(block))
WAY(calloc, zeroed(calloc(BYTES / 8, 8)), free_sized(block, BYTES))
WAY(realloc, realloc(NULL, BYTES), free(block))
WAY(reallocarray, reallocarray(NULL, 8, BYTES / 8), free(block))
WAY(aligned_alloc, aligned(aligned_alloc(256, BYTES), 256), free_aligned_sized(block, 256, BYTES))
WAY(posix_memalign, aligned(by_posix(), 512), free(block))
WAY(memalign, aligned(memalign(1024, BYTES), 1024), free(block))
WAY(valloc, aligned(valloc(BYTES), 4096), free(block))
WAY(mallocx, zeroed(aligned(mallocx(BYTES, ALIGNED_TO_256 | ZEROED), 256)), dallocx(block, 0))
WAY(sdallocx, mallocx(BYTES, 0), sdallocx(block, BYTES, 0))

DISTINCT static void *begins_small(void)
{
    return used(mallocx(100, 0));
}

DISTINCT static void grows_by_realloc(void *block)
{
    used(realloc(block, BYTES));
}

DISTINCT static void grows_by_rallocx(void *block)
{
    REQUIRE(xallocx(block, MIB, 0, 0) < MIB);
    used(rallocx(block, BYTES, 0));
}

SCENARIO(uses_every_entry_point)
{
    start_profiler();
    via_malloc();
    via_calloc();
    via_realloc();
    via_reallocarray();
    via_aligned_alloc();
    via_posix_memalign();
    via_memalign();
    via_valloc();
    via_mallocx();
    via_sdallocx();
    grows_by_realloc(begins_small());
    grows_by_rallocx(begins_small());
}

DISTINCT static void *survives_failure(void)
{
    return used(malloc(BYTES));
}

DISTINCT static void fails(void *block)
{
    volatile size_t huge = SIZE_MAX - (1 << 20), many = SIZE_MAX / 2;
    void *untouched = &block;

    errno = 0;
    REQUIRE(malloc(huge) == NULL && errno == ENOMEM);
    errno = 0;
    REQUIRE(calloc(many, 4) == NULL && errno == ENOMEM);
    REQUIRE(reallocarray(block, many, 4) == NULL);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a failure leaves the block alone */
    REQUIRE(realloc(block, huge) == NULL);
    REQUIRE(posix_memalign(&untouched, 64, huge) == ENOMEM && untouched == &block);
    REQUIRE(posix_memalign(&untouched, 3, 8) == EINVAL);
}

SCENARIO(keeps_errno_and_failures)
{
    start_profiler();
    for (int i = 0; i < 100; i++) {
        errno = EXDEV;
        free(used(realloc(used(malloc(100)), 200)));
        REQUIRE(errno == EXDEV);
    }
    PMC_SCOPE("failing");
    fails(survives_failure());
}

static void *free_it(void *block)
{
    free(block);
    return NULL;
}

DISTINCT static void *is_freed_elsewhere(void)
{
    return used(malloc(BYTES));
}

DISTINCT static void *is_older(void)
{
    return used(malloc(BYTES));
}

DISTINCT static void takes_over(void *old)
{
    used(realloc(old, (size_t)2 * BYTES));
}

SCENARIO(passes_blocks_around)
{
    void *old[] = {is_older(), is_older(), is_older()};

    start_profiler();
    pthread_join(launch(free_it, is_freed_elsewhere()), NULL);
    free(old[0]);
    takes_over(old[1]);
    used(old[2]);
}

DISTINCT static char *gets_a_slab(void)
{
    return used(malloc(100 * KIB));
}

DISTINCT static void cuts_blocks(char *slab)
{
    for (size_t i = 0; i < 100; i++)
        pmcsdk_heap_allocated(slab + i * KIB, KIB);
}

SCENARIO(has_a_pool)
{
    start_profiler();
    char *slab = gets_a_slab();

    cuts_blocks(slab);
    for (size_t i = 0; i < 100; i += 4)
        pmcsdk_heap_freed(slab + i * KIB);
    pmcsdk_heap_allocated(NULL, KIB);
    pmcsdk_heap_freed(NULL);
}

static void *count_in_scopes(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        PMC_SCOPE("outer");
        free(used(calloc(3, 10)));
        PMC_SCOPE("inner");
        free(used(realloc(used(malloc(1000)), 100000)));
    }
    return unused;
}

SCENARIO(counts_in_scopes)
{
    start_profiler();
    const pthread_t other = launch(count_in_scopes, NULL);

    count_in_scopes(NULL);
    pthread_join(other, NULL);
}
