#include "src/kern_iface/libc.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Clang links a sanitizer's runtime into the executable, with weak definitions of the functions
 * that it intercepts. If libpmcsdk.a is there too, ours replace them, and must call them. */
#define DECLARE_INTERCEPTOR(name) extern any_function __interceptor_##name __attribute__((weak));
WRAPPED_FUNCTIONS(DECLARE_INTERCEPTOR)

static struct {
    const char *name;
    any_function *interceptor;
    any_function *next;
} functions[LIBC_FUNCTIONS] = {
#define AS_ROW(name) {#name, __interceptor_##name, NULL},
    WRAPPED_FUNCTIONS(AS_ROW)};

extern void __asan_init(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));

bool pmcsdk_under_address_sanitizer(void)
{
    return __asan_init != NULL;
}

bool pmcsdk_under_thread_sanitizer(void)
{
    return __tsan_init != NULL;
}

extern void AnnotateIgnoreWritesBegin(const char *file, int line) __attribute__((weak));
extern void AnnotateIgnoreWritesEnd(const char *file, int line) __attribute__((weak));

/* Despite their names, those cover reads too. */
void pmcsdk_hide_from_thread_sanitizer(bool is_hidden)
{
    if (pmcsdk_under_thread_sanitizer())
        (is_hidden ? AnnotateIgnoreWritesBegin : AnnotateIgnoreWritesEnd)("", 0);
}

static bool are_in_one_object(uintptr_t a, uintptr_t b)
{
    Dl_info first, second;

    return a != 0 && b != 0 && dladdr((void *)a, &first) != 0 && dladdr((void *)b, &second) != 0 &&
           first.dli_fbase == second.dli_fbase;
}

#if LIBC_IS_MUSL
#define newest_version(name, found) (found)
#else
/* Before glibc 2.36, RTLD_NEXT finds the oldest version of a function, and these have old ones that
 * work on other structs. */
static any_function *newest_version(const char *name, any_function *found)
{
    static const struct {
        const char *name, *version;
    } renewed[] = {{"pthread_cond_wait", "GLIBC_2.3.2"},
                   {"pthread_cond_timedwait", "GLIBC_2.3.2"},
                   {"sem_wait", "GLIBC_2.1"}};

    for (size_t i = 0; i < COUNT_OF(renewed); i++) {
        if (strcmp(name, renewed[i].name) != 0)
            continue;
        const uintptr_t newest = (uintptr_t)dlvsym(RTLD_NEXT, name, renewed[i].version);
        if (newest == 0)
            (void)dlerror(); /* or the host would find it there */
        if (newest != (uintptr_t)found && are_in_one_object(newest, (uintptr_t)found))
            return (any_function *)newest;
    }
    return found;
}
#endif

any_function *pmcsdk_libc_find_next(const char *name)
{
    any_function *next = pmcsdk_find_function(RTLD_NEXT, name);

    /* Nothing follows us if libc came first in the search order; then nothing calls our
     * wrappers. */
    return next != NULL ? newest_version(name, next) : pmcsdk_find_function(RTLD_DEFAULT, name);
}

static any_function *look_up(const char *name, any_function *interceptor)
{
    return are_in_one_object((uintptr_t)interceptor, (uintptr_t)functions)
               ? interceptor
               : pmcsdk_libc_find_next(name);
}

any_function *pmcsdk_libc_next(enum libc_function function)
{
    any_function *next = LOAD(functions[function].next, RELAXED);

    if (UNLIKELY(next == NULL)) {
        next = look_up(functions[function].name, functions[function].interceptor);
        STORE(functions[function].next, next, RELAXED);
    }
    return next;
}

static any_function *least_stack;

size_t pmcsdk_libc_least_stack_bytes(const pthread_attr_t *attributes)
{
    any_function *ask = LOAD(least_stack, RELAXED);
    return ask != NULL ? ((size_t(*)(const pthread_attr_t *))ask)(attributes) : 0;
}

/* Linux says so from 5.14 on. Before that, no x86 needed more than a page. */
size_t pmcsdk_signal_frame_bytes(void)
{
#ifdef _SC_MINSIGSTKSZ
    return max_u64(getauxval(AT_MINSIGSTKSZ), (size_t)sysconf(_SC_MINSIGSTKSZ));
#else
    const size_t said = getauxval(AT_MINSIGSTKSZ);
    return max_u64(said != 0 ? said : MIN_PAGE_BYTES, MINSIGSTKSZ);
#endif
}

static bool is_wrapped;

bool pmcsdk_libc_is_wrapped(void)
{
    return LOAD(is_wrapped, RELAXED);
}

void pmcsdk_libc_check_wrapping(void)
{
    const bool is_static = getauxval(AT_BASE) == 0;

    STORE(is_wrapped,
          is_static || are_in_one_object((uintptr_t)dlsym(RTLD_DEFAULT, "pthread_create"),
                                         (uintptr_t)functions),
          RELAXED);
}

void pmcsdk_libc_resolve(void)
{
    if (!LIBC_IS_MUSL && LOAD(least_stack, RELAXED) == NULL)
        STORE(least_stack, pmcsdk_find_function(RTLD_DEFAULT, "__pthread_get_minstack"), RELAXED);
    for (int function = 0; function < LIBC_FUNCTIONS; function++)
        pmcsdk_libc_next((enum libc_function)function);
}
