#include "src/kern_iface/libc.h"

#include <dlfcn.h>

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

any_function *pmcsdk_find_function(void *library, const char *name)
{
    const union {
        void *object;
        any_function *function;
    } symbol = {dlsym(library, name)};

    return symbol.function;
}

static bool is_linked_with_us(any_function *function)
{
    Dl_info ours, theirs;

    return function != NULL && dladdr(functions, &ours) != 0 &&
           dladdr((void *)(uintptr_t)function, &theirs) != 0 && ours.dli_fbase == theirs.dli_fbase;
}

static any_function *look_up(const char *name, any_function *interceptor)
{
    if (is_linked_with_us(interceptor))
        return interceptor;
    any_function *next = pmcsdk_find_function(RTLD_NEXT, name);
    /* Nothing follows us if libc came first in the search order; then nothing calls our
     * wrappers. */
    return next != NULL ? next : pmcsdk_find_function(RTLD_DEFAULT, name);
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

void pmcsdk_libc_resolve(void)
{
    if (LOAD(least_stack, RELAXED) == NULL)
        STORE(least_stack, pmcsdk_find_function(RTLD_DEFAULT, "__pthread_get_minstack"), RELAXED);
    for (int function = 0; function < LIBC_FUNCTIONS; function++)
        pmcsdk_libc_next((enum libc_function)function);
}
