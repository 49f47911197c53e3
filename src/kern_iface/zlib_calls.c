#include "src/kern_iface/zlib_calls.h"

#include "src/kern_iface/libraries.h"

#include <dlfcn.h>

static struct zlib_calls calls;
static bool is_loaded;

static bool load(void)
{
    void *library = pmcsdk_open_dependency(ZLIB_FILE);
    bool all = library != NULL;

#define FIND(name)                                                                                 \
    calls.name = all ? (__typeof__(calls.name))pmcsdk_find_function(library, #name) : NULL;        \
    all = calls.name != NULL;
    ZLIB_FUNCTIONS(FIND)
    if (!all)
        (void)dlerror(); /* or the host would find it there */
    return all;
}

const struct zlib_calls *pmcsdk_zlib(void)
{
    if (!is_loaded)
        is_loaded = load();
    return is_loaded ? &calls : NULL;
}

static void *allocate(void *arena, unsigned count, unsigned item_bytes)
{
    return pmcsdk_arena_alloc(arena, (size_t)count * item_bytes);
}

static void leave_to_arena(void *arena, void *block)
{
    (void)arena, (void)block;
}

z_stream pmcsdk_zlib_stream(const void *input, size_t bytes, struct arena *arena)
{
    return (z_stream){.next_in = input,
                      .avail_in = (uInt)bytes,
                      .zalloc = allocate,
                      .zfree = leave_to_arena,
                      .opaque = arena};
}
