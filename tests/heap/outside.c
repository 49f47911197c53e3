/* A program that a user might build: outside [PLUGIN]. It keeps one block, and runs the code of
 * operators.cc if that is linked in or is the plugin. With SERVES it then leaks until it is
 * killed; with OWN_MALLOC it has an allocator of its own, which REPORTS may report. */
#include <dlfcn.h>
#include <pmcsdk/pmcsdk.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern void use_every_operator(void) __attribute__((weak));
extern void fail_to_allocate(void) __attribute__((weak));

#ifdef OWN_MALLOC
static _Alignas(64) char memory[64 << 20];
static size_t taken;

void *malloc(size_t bytes)
{
    char *block = memory + __atomic_fetch_add(&taken, bytes / 64 * 64 + 64, __ATOMIC_RELAXED);

#ifdef REPORTS
    pmcsdk_heap_allocated(block, bytes);
#endif
    return block;
}

void *calloc(size_t count, size_t bytes)
{
    return malloc(count * bytes);
}

void *realloc(void *old, size_t bytes)
{
    return old != NULL ? memmove(malloc(bytes), old, bytes) : malloc(bytes);
}

void free(void *block)
{
    pmcsdk_heap_freed(block);
}
#endif

static void *volatile kept;

__attribute__((noinline)) static void keeps(void)
{
    kept = malloc(100000);
}

#ifdef SERVES
__attribute__((noinline)) static void leaks(void)
{
    kept = malloc(50000);
}

static void serve(void)
{
    for (;; usleep(5000))
        leaks();
}
#endif

static void call(void *plugin, const char *name, void (*linked)(void))
{
    void (*function)(void) =
        plugin != NULL ? (void (*)(void))(uintptr_t)dlsym(plugin, name) : linked;

    if (function != NULL)
        function();
}

int main(int count, char **arguments)
{
    void *plugin = count > 1 ? dlopen(arguments[1], RTLD_NOW) : NULL;

    if ((count > 1 && plugin == NULL) || pmcsdk_start(NULL) != 0) {
        puts(pmcsdk_last_error());
        return 1;
    }
    keeps();
    call(plugin, "use_every_operator", use_every_operator);
    if (getenv("NEVER_FAILS") == NULL)
        call(plugin, "fail_to_allocate", fail_to_allocate);
    printf("jemalloc %d\n", dlsym(RTLD_DEFAULT, "mallctl") != NULL);
#ifdef SERVES
    serve();
#endif
    return 0;
}
