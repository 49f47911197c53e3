/* Operators new and delete, under their mangled names.
 *
 * No definition follows ours if libstdc++ is linked statically, or is loaded only by a plugin. Each
 * then does what the C++ standard says that the library's does. */
#include "src/allocators/wrapped.h"

#include <dlfcn.h>
#include <stdlib.h>

/* The arguments are words, and one that an operator lacks is not looked at. */
#define DECLARE_NEW(name, symbol)                                                                  \
    WRAPPER void *name(size_t bytes, uintptr_t b, uintptr_t c) __asm__(symbol);
#define DECLARE_DELETE(name, symbol)                                                               \
    WRAPPER void name(void *block, uintptr_t b, uintptr_t c) __asm__(symbol);

NEW_OPERATORS(DECLARE_NEW, one, "nw")
NEW_OPERATORS(DECLARE_NEW, array, "na")
DELETE_OPERATORS(DECLARE_DELETE, one, "dl")
DELETE_OPERATORS(DECLARE_DELETE, array, "da")

/* ---- Without a library's ---- */

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"
#define THROW_BAD_ALLOC "_ZSt17__throw_bad_allocv"

typedef void new_handler(void);

extern new_handler *get_new_handler(void) __asm__(GET_NEW_HANDLER) __attribute__((weak));
extern void throw_bad_alloc(void) __asm__(THROW_BAD_ALLOC) __attribute__((weak));

/* Of the C++ library that some plugin has loaded; or 0. */
static uintptr_t library_function(const char *symbol, int mode)
{
    void *library = dlopen("libc++.so.1", RTLD_LAZY | RTLD_NOLOAD);

    library = library != NULL ? library : dlopen("libstdc++.so.6", RTLD_LAZY | mode);
    return library != NULL ? (uintptr_t)dlsym(library, symbol) : 0;
}

static new_handler *find_new_handler(void)
{
    __typeof__(&get_new_handler) get =
        get_new_handler != NULL ? get_new_handler
                                : (__typeof__(get))library_function(GET_NEW_HANDLER, RTLD_NOLOAD);

    return get != NULL ? get() : NULL;
}

static void *try_allocating(size_t bytes, size_t alignment)
{
    void *block = NULL;

    bytes += bytes == 0;
    if (alignment <= sizeof block)
        return malloc(bytes);
    return posix_memalign(&block, alignment, bytes) == 0 ? block : NULL;
}

static void *plain_new_aligned(size_t bytes, size_t alignment)
{
    for (new_handler *handler;; handler()) {
        void *block = try_allocating(bytes, alignment);

        if (LIKELY(block != NULL))
            return block;
        if ((handler = find_new_handler()) == NULL)
            handler = throw_bad_alloc != NULL ? throw_bad_alloc
                                              : (new_handler *)library_function(THROW_BAD_ALLOC, 0);
        if (handler == NULL)
            abort(); /* without a C++ library nothing could catch it, and the program would end so
                      */
    }
}

static void *plain_new(size_t bytes)
{
    return plain_new_aligned(bytes, 0);
}

/* Ours, whatever the program defines. */
static __typeof__(new_one) own_new __attribute__((alias("_Znw" MANGLED_SIZE)));
static __typeof__(new_one) own_new_aligned
    __attribute__((alias("_Znw" MANGLED_SIZE MANGLED_ALIGNMENT)));
static __typeof__(new_one) own_new_array __attribute__((alias("_Zna" MANGLED_SIZE)));
static __typeof__(new_one) own_new_array_aligned
    __attribute__((alias("_Zna" MANGLED_SIZE MANGLED_ALIGNMENT)));

/* C cannot catch, so these go through the throwing operator only if the program has replaced it. */
static void *plain_new_nothrow(size_t bytes)
{
    return new_one != own_new ? new_one(bytes, 0, 0) : try_allocating(bytes, 0);
}

static void *plain_new_aligned_nothrow(size_t bytes, size_t alignment)
{
    return new_one_aligned != own_new_aligned ? new_one_aligned(bytes, alignment, 0)
                                              : try_allocating(bytes, alignment);
}

static void *plain_new_array_nothrow(size_t bytes)
{
    return new_array != own_new_array ? new_array(bytes, 0, 0) : plain_new_nothrow(bytes);
}

static void *plain_new_array_aligned_nothrow(size_t bytes, size_t alignment)
{
    return new_array_aligned != own_new_array_aligned ? new_array_aligned(bytes, alignment, 0)
                                                      : plain_new_aligned_nothrow(bytes, alignment);
}

static void delete_one_without_size(void *block, size_t bytes, size_t alignment)
{
    (void)bytes;
    delete_one_aligned(block, alignment, 0);
}

static void delete_array_without_size(void *block, size_t bytes, size_t alignment)
{
    (void)bytes;
    delete_array_aligned(block, alignment, 0);
}

/* ---- The wrappers ---- */

#define NEW(name, fallback)                                                                        \
    SLOW_HALF(name, fallback, pmcsdk_allocate_slowly)                                              \
    void *name(size_t bytes, uintptr_t b, uintptr_t c)                                             \
    {                                                                                              \
        return (void *)ALLOCATE(name, bytes, bytes, b, c);                                         \
    }

#define DELETE(name, fallback)                                                                     \
    void name(void *block, uintptr_t b, uintptr_t c)                                               \
    {                                                                                              \
        DEALLOCATE(name, fallback, block, b, c);                                                   \
    }

NEW(new_one, plain_new)
NEW(new_one_nothrow, plain_new_nothrow)
NEW(new_one_aligned, plain_new_aligned)
NEW(new_one_aligned_nothrow, plain_new_aligned_nothrow)
NEW(new_array, new_one)
NEW(new_array_nothrow, plain_new_array_nothrow)
NEW(new_array_aligned, new_one_aligned)
NEW(new_array_aligned_nothrow, plain_new_array_aligned_nothrow)

DELETE(delete_one, free)
DELETE(delete_one_sized, delete_one)
DELETE(delete_one_nothrow, delete_one)
DELETE(delete_one_aligned, free)
DELETE(delete_one_sized_aligned, delete_one_without_size)
DELETE(delete_one_aligned_nothrow, delete_one_aligned)
DELETE(delete_array, delete_one)
DELETE(delete_array_sized, delete_array)
DELETE(delete_array_nothrow, delete_array)
DELETE(delete_array_aligned, delete_one_aligned)
DELETE(delete_array_sized_aligned, delete_array_without_size)
DELETE(delete_array_aligned_nothrow, delete_array_aligned)
