/* Stacks with no room to spare. */
#include "tests/hosts/host.h"

#include <alloca.h>
#include <limits.h>
#include <sys/auxv.h>

enum { SMALL = 16 * 1024, PAINT = 0xa5 };

/* A kernel that does not say needs no more than libc's constant. */
static size_t least_altstack_bytes(void)
{
    const size_t said = getauxval(AT_MINSIGSTKSZ), constant = LEAST_ALTSTACK_BYTES;
    return said > constant ? said : constant;
}

/* Leaves about 512 bytes above `bottom`. */
DISTINCT static void at_the_brink(const char *bottom)
{
    volatile char *rest = alloca((size_t)((char *)__builtin_frame_address(0) - bottom) - 512);

    rest[0] = 1;
    work(150);
}

DISTINCT static void *small_thread(void *unused)
{
    pthread_attr_t attributes;
    void *bottom;
    size_t size;

    REQUIRE(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    at_the_brink(bottom);
    REQUIRE(pmcsdk_dump("from_a_small_stack.txt") == 0 && pmcsdk_dump("wrong.extension") != 0);
    return unused;
}

static void *start_from_a_small_stack(void *unused)
{
    start_profiler();
    REQUIRE(pmcsdk_stop() == 0);
    return unused;
}

DISTINCT static void small_fiber(void)
{
    const uintptr_t top = ((uintptr_t)__builtin_frame_address(0) | 4095) + 1;
    at_the_brink((char *)top - SMALL);
}

SCENARIO(has_small_stacks)
{
    pthread_attr_t attributes;
    pthread_t thread;

    work(1); /* lazy binding needs stack too */
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, SMALL) == 0 ||
            pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    REQUIRE(pthread_create(&thread, &attributes, start_from_a_small_stack, NULL) == 0);
    pthread_join(thread, NULL);
    start_profiler();
    REQUIRE(pthread_create(&thread, &attributes, small_thread, NULL) == 0);
    pthread_join(thread, NULL);
    run_on_fiber(small_fiber, SMALL);
}

static stack_t guarded_altstack(size_t bytes)
{
    const size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, page + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(mprotect(memory, page, PROT_NONE) == 0);
    return (stack_t){.ss_sp = memset(memory + page, PAINT, bytes), .ss_size = bytes};
}

static void *volatile handler_frame;

DISTINCT static void spins_on_the_altstack(int signo)
{
    handler_frame = __builtin_frame_address(0);
    spin(signo == SIGUSR1 ? 20000000 : 0);
}

static void handle_on_altstack(int signo)
{
    const struct sigaction action = {.sa_handler = spins_on_the_altstack, .sa_flags = SA_ONSTACK};
    REQUIRE(sigaction(signo, &action, NULL) == 0);
}

DISTINCT static void *with_altstack_of(void *bytes)
{
    const stack_t mine = guarded_altstack((size_t)bytes);
    stack_t seen;

    REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    if (sigaltstack(&mine, NULL) != 0)
        return NULL; /* this kernel allows none so small */
    REQUIRE(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == mine.ss_sp &&
            seen.ss_size == mine.ss_size);
    work(60);
    REQUIRE(raise(SIGUSR1) == 0);
    if (mine.ss_size >= least_altstack_bytes() + 2048)
        REQUIRE((size_t)((char *)handler_frame - (char *)mine.ss_sp) < mine.ss_size);
    REQUIRE(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    run_on_fiber(small_fiber, SMALL);
    return NULL;
}

SCENARIO(has_small_altstacks)
{
    const size_t least = least_altstack_bytes(), sizes[] = {2048, least + 1024, least + 2048, 8192};

    work(1);
    handle_on_altstack(SIGUSR1);
    start_profiler();
    for (size_t i = 0; i < LENGTH(sizes); i++)
        pthread_join(launch(with_altstack_of, (void *)sizes[i]), NULL);
}

enum { ROOMY = 64 * 1024 };

static char *altstack_bottom;

DISTINCT static void fills_the_altstack(int signo)
{
    REQUIRE(kill(getpid(), signo == SIGUSR1 ? SIGUSR2 : 0) == 0); /* which asks for a dump */
    at_the_brink(altstack_bottom);
}

static void check_own_mask(int signo)
{
    struct sigaction seen;

    REQUIRE(sigaction(signo, NULL, &seen) == 0 && !sigismember(&seen.sa_mask, SIGURG) &&
            !sigismember(&seen.sa_mask, SIGUSR2));
}

/* One handler comes before the start, and one after; and then we must move to another signal. */
SCENARIO(fills_its_altstack)
{
    const struct sigaction action = {.sa_handler = fills_the_altstack, .sa_flags = SA_ONSTACK};
    const stack_t altstack = guarded_altstack(ROOMY);

    work(1);
    altstack_bottom = altstack.ss_sp;
    REQUIRE(kill(getpid(), 0) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    REQUIRE(sigaltstack(&altstack, NULL) == 0);
    start_profiler();
    REQUIRE(sigaction(SIGALRM, &action, NULL) == 0);
    REQUIRE(raise(SIGUSR1) == 0 && raise(SIGALRM) == 0);
    check_own_mask(SIGUSR1);
    check_own_mask(SIGALRM);
    handle_on_altstack(SIGURG);
    REQUIRE(raise(SIGALRM) == 0);
    work(50);
}

static size_t used_of(stack_t altstack)
{
    size_t clean = 0;

    while (((unsigned char *)altstack.ss_sp)[clean] == PAINT)
        clean++;
    return altstack.ss_size - clean;
}

DISTINCT static void briefly(void)
{
    work(100);
}

/* How much deeper our handler goes than an empty one, over its cold, warm and fiber paths. */
SCENARIO(measures_the_handler)
{
    const stack_t altstack = guarded_altstack(64 << 10);

    REQUIRE(sigaltstack(&altstack, NULL) == 0);
    handle_on_altstack(SIGALRM);
    REQUIRE(raise(SIGALRM) == 0);
    const size_t empty = used_of(altstack);
    start_profiler();
    briefly();
    run_on_fiber(briefly, 64 << 10);
    fact("handler_bytes", (double)(used_of(altstack) - empty));
}
