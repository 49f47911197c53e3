/* The ways in which allocations reach us without the wrappers, and whether any does. */
#include "src/capture/heap/reach.h"

#include "src/base/allocations.h"
#include "src/kern_iface/libc.h"

#include <dlfcn.h>
#include <errno.h>
#include <pmcsdk/pmcsdk.h>
#include <stdlib.h>

/* Every sanitizer that has an allocator of its own has this. */
extern int __sanitizer_install_malloc_and_free_hooks(void (*allocated)(void *block, size_t size),
                                                     void (*freed)(void *block))
    __attribute__((weak));

static bool reports_blocks, is_libcs;

void pmcsdk_heap_freed(void *block)
{
    if (heap_may_hold(block))
        pmcsdk_inline_heap_move_1(block, NULL);
}

/* A pool's first block has the address of the memory that it was cut from, and takes its place. */
void pmcsdk_heap_allocated(void *block, size_t size)
{
    if (UNLIKELY(!LOAD(reports_blocks, RELAXED)))
        STORE(reports_blocks, true, RELAXED);
    if (block == NULL)
        return;
    if (heap_may_hold(block))
        pmcsdk_inline_heap_move_1(block, NULL);
    if (!heap_passes(size))
        pmcsdk_inline_heap_note_1(block, size, __builtin_return_address(0));
}

static bool malloc_reaches_us(void)
{
    void *(*volatile const allocate)(size_t) = malloc;
    const uint64_t calls = LOAD(pmcsdk_inline_heap_thread_1.counts.calls, RELAXED);

    FETCH_ADD(pmcsdk_inline_heap_gate_1.generation, 1, RELAXED);
    free(allocate(1));
    return LOAD(pmcsdk_inline_heap_thread_1.counts.calls, RELAXED) != calls;
}

static const char *file_of(const void *code)
{
    Dl_info info;
    return code != NULL && dladdr(code, &info) != 0 && info.dli_fname != NULL ? info.dli_fname : "";
}

static bool is_in_libc(const void *code)
{
    return file_of(code) ==
           file_of(dlsym(RTLD_DEFAULT, LIBC_IS_MUSL ? "_dl_debug_addr" : "gnu_get_libc_version"));
}

bool pmcsdk_heap_is_libcs(void)
{
    return is_libcs;
}

int pmcsdk_heap_check_reach(struct error *error)
{
    /* Every allocator has this, and we do not wrap it. */
    is_libcs = !LIBC_IS_MUSL && is_in_libc(dlsym(RTLD_DEFAULT, "malloc_usable_size"));
    if (malloc_reaches_us() || LOAD(reports_blocks, RELAXED))
        return 0;
    if (__sanitizer_install_malloc_and_free_hooks != NULL &&
        __sanitizer_install_malloc_and_free_hooks(pmcsdk_heap_allocated, pmcsdk_heap_freed) != 0)
        return 0;
    const void *allocator = dlsym(RTLD_DEFAULT, "malloc");

    if (is_in_libc(allocator))
        return pmcsdk_fail(error, ENOTSUP,
                           "the program's allocations do not reach the profiler; link it with "
                           "pmcsdk-heap, or run it under 'pmcsdk record -e heap'");
    return pmcsdk_fail(error, ENOTSUP,
                       "the program's allocations do not reach the profiler, because malloc() is "
                       "that of '%.200s'; link the executable with pmcsdk-heap and a shared "
                       "allocator, or have the allocator call pmcsdk_heap_allocated() and "
                       "pmcsdk_heap_freed()",
                       file_of(allocator));
}
