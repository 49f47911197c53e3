#include "src/allocators/wrapped.h"

#include "src/base/which_libc.h"

#include <dlfcn.h>
#include <errno.h>

struct wrapped pmcsdk_wrapped[WRAPPED_COUNT];

/* What a linker is told to look for, so that it takes the wrappers from their archive. */
SHARED_WITH_WRAPPERS extern const char pmcsdk_heap_wrappers;
const char pmcsdk_heap_wrappers = 1;

/* ---- Finding the next definitions ---- */

static unsigned looked_up_count;
static THREAD_LOCAL bool is_looking;

/* The first allocation may come under any of libc's locks, where even dlerror() is not safe. So a
 * last dlsym() that succeeds takes away the error of any that has not. */
static void look_up_to(unsigned end)
{
#define AS_C_SYMBOL(name) #name,
#define AS_CXX_SYMBOL(name, symbol) symbol,
    static const char *const symbols[] = {ALLOCATOR_FUNCTIONS(AS_C_SYMBOL, AS_CXX_SYMBOL)};
    const unsigned first = LOAD(looked_up_count, ACQUIRE);

    if (first >= end || is_looking)
        return;
    const int host_errno = errno;

    is_looking = true;
    for (unsigned i = first; i < end; i++)
        STORE(pmcsdk_wrapped[i].next, (allocator_function *)(uintptr_t)dlsym(RTLD_NEXT, symbols[i]),
              RELAXED);
    (void)dlsym(RTLD_NEXT, "malloc");
    is_looking = false;
    STORE(looked_up_count, end, RELEASE);
    errno = host_errno;
}

/* All at once, and before the program has threads: a later library's operator delete must not get
 * the blocks of an earlier operator new, and dlsym() takes a lock that a free() must not wait for.
 */
__attribute__((constructor)) static void look_up_all(void)
{
    look_up_to(WRAPPED_COUNT);
    if (LIBC_IS_MUSL)
        (void)dlerror(); /* musl keeps an error until it is read */
}

/* dlsym() can do without what it allocates before it has found malloc(). */
static uintptr_t fail(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    return 0;
}

allocator_function *pmcsdk_wrapped_next(enum wrapped_function function,
                                        allocator_function *fallback)
{
    allocator_function **next = &pmcsdk_wrapped[function].next;

    look_up_to(function <= WRAPPED_pvalloc ? WRAPPED_pvalloc + 1 : WRAPPED_COUNT);
    if (LOAD(*next, RELAXED) == NULL && fallback != NULL && !is_looking)
        STORE(*next, fallback, RELAXED);
    return LOAD(*next, RELAXED) != NULL ? LOAD(*next, RELAXED) : fail;
}

/* ---- The slow halves ---- */

static uintptr_t block_of(const struct allocation *allocation, uintptr_t result)
{
    if (allocation->function != WRAPPED_posix_memalign)
        return result;
    return (int)result == 0 ? *(const uintptr_t *)allocation->arguments[0] : 0;
}

/* A generation that is out of date sends any inner wrapper to pmcsdk_inline_heap_note_1(), which
 * then tells where its block is. */
uintptr_t pmcsdk_allocate_slowly(const struct allocation *allocation)
{
    allocator_function *next = pmcsdk_wrapped_next(allocation->function, allocation->fallback);
    struct wrapped *wrapped = &pmcsdk_wrapped[allocation->function];
    struct heap_thread *self = &pmcsdk_inline_heap_thread_1;
    const bool is_counted = LOAD(wrapped->counted, RELAXED) != NULL;
    const uintptr_t *arguments = allocation->arguments;

    if (!is_counted) {
        self->generation = ~LOAD(pmcsdk_inline_heap_gate_1.generation, RELAXED);
        self->noted_block = self->noted_bytes = 0;
        note_outer_caller(allocation->function, allocation->caller);
    }
    const uintptr_t result = next(arguments[0], arguments[1], arguments[2], 0);
    const uintptr_t block = block_of(allocation, result);
    const bool is_inner = !is_counted && block - self->noted_block < max_u64(self->noted_bytes, 1);

    if (!is_counted && block != 0)
        STORE(*(is_inner ? &wrapped->inner : &wrapped->counted), next, RELAXED);
    if (!is_inner)
        pmcsdk_inline_heap_note_1((void *)block, allocation->bytes, allocation->caller);
    return result;
}

/* Until the outcome is known, the old block goes by an address that no other can have. */
uintptr_t pmcsdk_reallocate_slowly(const struct allocation *allocation)
{
    const void *old = (const void *)allocation->arguments[0];
    const bool was_sampled = heap_may_hold(old) && pmcsdk_inline_heap_move_1(old, allocation);
    const uintptr_t block = pmcsdk_allocate_slowly(allocation);

    if (was_sampled)
        pmcsdk_inline_heap_move_1(allocation, block == 0 && allocation->bytes != 0 ? old : NULL);
    return block;
}

void pmcsdk_release_slowly(void *block, uintptr_t b, uintptr_t c, enum wrapped_function function,
                           allocator_function *fallback)
{
    if (heap_may_hold(block))
        pmcsdk_inline_heap_move_1(block, NULL);
    pmcsdk_wrapped_next(function, fallback)((uintptr_t)block, b, c, 0);
}
