/* The allocator's functions that we stand in front of, and the ways through to them.
 *
 * A wrapper that has nothing to do but count ends in a tail call. So it costs a few instructions,
 * and is in none of the host's stacks. */
#pragma once

#include "src/base/allocations.h"

#if __SIZEOF_SIZE_T__ == 8
#define MANGLED_SIZE "m"
#else
#define MANGLED_SIZE "j"
#endif
#define MANGLED_ALIGNMENT "St11align_val_t"
#define MANGLED_NOTHROW "RKSt9nothrow_t"

/* glibc has those up to pvalloc(). The first four come first because looking for the others may
 * call them. */
/* clang-format off */
#define ALLOCATOR_FUNCTIONS(C, CXX)                                                                \
    C(malloc) C(free) C(calloc) C(realloc)                                                         \
    C(reallocarray) C(aligned_alloc) C(posix_memalign) C(memalign) C(valloc) C(pvalloc)            \
    C(free_sized) C(free_aligned_sized)                                                            \
    C(mallocx) C(rallocx) C(xallocx) C(dallocx) C(sdallocx)                                        \
    NEW_OPERATORS(CXX, one, "nw") NEW_OPERATORS(CXX, array, "na")                                  \
    DELETE_OPERATORS(CXX, one, "dl") DELETE_OPERATORS(CXX, array, "da")

#define NEW_OPERATORS(X, kind, new)                                                                \
    X(new_##kind, "_Z" new MANGLED_SIZE)                                                           \
    X(new_##kind##_nothrow, "_Z" new MANGLED_SIZE MANGLED_NOTHROW)                                 \
    X(new_##kind##_aligned, "_Z" new MANGLED_SIZE MANGLED_ALIGNMENT)                               \
    X(new_##kind##_aligned_nothrow, "_Z" new MANGLED_SIZE MANGLED_ALIGNMENT MANGLED_NOTHROW)

#define DELETE_OPERATORS(X, kind, delete)                                                          \
    X(delete_##kind, "_Z" delete "Pv")                                                             \
    X(delete_##kind##_sized, "_Z" delete "Pv" MANGLED_SIZE)                                        \
    X(delete_##kind##_nothrow, "_Z" delete "Pv" MANGLED_NOTHROW)                                   \
    X(delete_##kind##_aligned, "_Z" delete "Pv" MANGLED_ALIGNMENT)                                 \
    X(delete_##kind##_sized_aligned, "_Z" delete "Pv" MANGLED_SIZE MANGLED_ALIGNMENT)              \
    X(delete_##kind##_aligned_nothrow, "_Z" delete "Pv" MANGLED_ALIGNMENT MANGLED_NOTHROW)
/* clang-format on */

#define AS_WRAPPED_C(name) WRAPPED_##name,
#define AS_WRAPPED_CXX(name, symbol) WRAPPED_##name,
enum wrapped_function { ALLOCATOR_FUNCTIONS(AS_WRAPPED_C, AS_WRAPPED_CXX) WRAPPED_COUNT };

/* Weak, so that a program which defines one itself keeps its own. */
#define WRAPPER __attribute__((weak, visibility("default")))

/* Each takes at most four arguments, all of one word or less, which every port passes alike. */
typedef uintptr_t allocator_function(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d);

#define AS_ALLOCATOR_FUNCTION(function) ((allocator_function *)(void (*)(void))(function))

struct wrapped {
    allocator_function *next; /* the definition after ours, once it is looked up; or NULL */
    /* One of these is set by the first call that allocates. An inner function, such as libstdc++'s
     * operator new, gets its blocks from another of our wrappers, which then counts them. */
    allocator_function *counted, *inner;
};

extern struct wrapped pmcsdk_wrapped[WRAPPED_COUNT] __attribute__((visibility("hidden")));

/* The next definition; or if there is none, `fallback`. */
allocator_function *pmcsdk_wrapped_next(enum wrapped_function function,
                                        allocator_function *fallback);

struct allocation {
    enum wrapped_function function;
    allocator_function *fallback;
    size_t bytes;
    void *caller;
    uintptr_t arguments[3];
};

/* For the first call of a function, and for one that may be sampled. Returns what the function
 * does.
 */
uintptr_t pmcsdk_allocate_slowly(const struct allocation *allocation);

/* The same, for a function that moves the block which is its first argument. */
uintptr_t pmcsdk_reallocate_slowly(const struct allocation *allocation);

/* A wrapper's slow half is a function of its own, so that the fast half needs no frame. */
#define SLOW_HALF(name, fallback, way)                                                             \
    static __attribute__((noinline, cold))                                                         \
    uintptr_t name##_slowly(uintptr_t a, uintptr_t b, uintptr_t c, size_t bytes, void *caller)     \
    {                                                                                              \
        return way(&(struct allocation){                                                           \
            WRAPPED_##name, AS_ALLOCATOR_FUNCTION(fallback), bytes, caller, {a, b, c}});           \
    }

typedef uintptr_t slow_half(uintptr_t a, uintptr_t b, uintptr_t c, size_t bytes, void *caller);

/* Inner functions call one another: the nothrow operators, then new[], then new, then those of C;
 * and musl's memalign(), which valloc() calls, is an inner one too. So each kind notes its caller
 * in a place of its own. */
static inline void note_outer_caller(enum wrapped_function function, void *caller)
{
    const unsigned kind = function < WRAPPED_new_one
                              ? function == WRAPPED_valloc || function >= WRAPPED_mallocx
                          : (function - WRAPPED_new_one) % 2 != 0 ? 3
                          : function < WRAPPED_new_array          ? 1
                                                                  : 2;

    pmcsdk_inline_heap_thread_1.outer_callers[kind] = (uintptr_t)caller;
}

static inline __attribute__((always_inline)) uintptr_t allocate(enum wrapped_function function,
                                                                slow_half *slowly, size_t bytes,
                                                                uintptr_t a, uintptr_t b,
                                                                uintptr_t c)
{
    allocator_function *next = LOAD(pmcsdk_wrapped[function].counted, RELAXED);

    if (LIKELY(next != NULL && heap_passes(bytes)))
        return next(a, b, c, 0);
    if ((next = LOAD(pmcsdk_wrapped[function].inner, RELAXED)) == NULL)
        return slowly(a, b, c, bytes, __builtin_return_address(0));
    note_outer_caller(function, __builtin_return_address(0));
    return next(a, b, c, 0);
}

#define ALLOCATE(name, bytes, a, b, c)                                                             \
    allocate(WRAPPED_##name, name##_slowly, bytes, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c))

#define REALLOCATE(name, bytes, block, b, c)                                                       \
    (UNLIKELY(heap_may_hold(block))                                                                \
         ? name##_slowly((uintptr_t)(block), b, c, bytes, __builtin_return_address(0))             \
         : ALLOCATE(name, bytes, block, b, c))

void pmcsdk_release_slowly(void *block, uintptr_t b, uintptr_t c, enum wrapped_function function,
                           allocator_function *fallback);

/* The block is forgotten first, since another thread may have its address as soon as it is free. */
static inline __attribute__((always_inline)) void release(enum wrapped_function function,
                                                          allocator_function *fallback, void *block,
                                                          uintptr_t b, uintptr_t c)
{
    allocator_function *next = LOAD(pmcsdk_wrapped[function].next, RELAXED);

    if (LIKELY(next != NULL && !heap_may_hold(block)))
        next((uintptr_t)block, b, c, 0);
    else
        pmcsdk_release_slowly(block, b, c, function, fallback);
}

#define DEALLOCATE(name, fallback, block, b, c)                                                    \
    release(WRAPPED_##name, AS_ALLOCATOR_FUNCTION(fallback), block, (uintptr_t)(b), (uintptr_t)(c))
