/* Allocations at awkward moments. */
#include "tests/heap/blocks.h"

#include <dlfcn.h>
#include <locale.h>

static void churn(void)
{
    free(used(realloc(used(calloc(1, 3000)), 9000)));
}

/* Before any constructor. The very first allocation is under the lock of libc's locales. */
static void allocate_early(void)
{
    freelocale(used(newlocale(LC_ALL_MASK, "POSIX", NULL)));
    REQUIRE(setlocale(LC_ALL, "C") != NULL && dlerror() == NULL);
}

static void (*const early)(void) __attribute__((used, section(".preinit_array"))) = allocate_early;

/* After every other destructor. */
__attribute__((destructor(101))) static void allocate_late(void)
{
    churn();
}

static pthread_key_t key;

DISTINCT static void allocates_in_exit(void *block)
{
    static __thread int rounds;

    free(block);
    block = used(malloc(5000));
    if (++rounds < 3)
        pthread_setspecific(key, block);
}

static void *end_awkwardly(void *unused)
{
    REQUIRE(dlsym(RTLD_DEFAULT, "no_such_function") == NULL &&
            strstr(dlerror(), "no_such") != NULL);
    pthread_setspecific(key, used(malloc(5000)));
    return unused;
}

SCENARIO(allocates_at_every_end)
{
    start_profiler();
    REQUIRE(pthread_key_create(&key, allocates_in_exit) == 0);
    for (int i = 0; i < 10; i++)
        pthread_join(launch(end_awkwardly, NULL), NULL);
}

DISTINCT static void *is_inherited(void)
{
    return used(malloc(7000));
}

SCENARIO(leaves_blocks_to_a_child)
{
    start_profiler();
    void *blocks[] = {is_inherited(), is_inherited()};

    REQUIRE(pmcsdk_dump("before.txt") == 0);
    is_inherited();
    const pid_t child = fork();

    if (child == 0) {
        free(blocks[0]);
        _exit(pmcsdk_dump("child.pmclog"));
    }
    await_success(child);
    used(blocks[1]);
}

static pthread_mutex_t hosts_lock = PTHREAD_MUTEX_INITIALIZER;
static bool must_end;

static void take_lock(void)
{
    pthread_mutex_lock(&hosts_lock);
}

static void allocate_and_unlock(void)
{
    churn();
    pthread_mutex_unlock(&hosts_lock);
}

static void *keep_allocating(void *under_lock)
{
    while (!is_set(&must_end)) {
        if (under_lock == NULL) {
            churn();
            continue;
        }
        take_lock();
        allocate_and_unlock();
        sched_yield();
    }
    return NULL;
}

/* The host's handlers are older than ours, so they run inside them. */
SCENARIO(forks_while_others_allocate)
{
    REQUIRE(pthread_atfork(take_lock, allocate_and_unlock, allocate_and_unlock) == 0);
    start_profiler();
    const pthread_t threads[] = {launch(keep_allocating, &hosts_lock),
                                 launch(keep_allocating, NULL)};

    for (int i = 0; i < 40; i++) {
        const pid_t child = fork();

        if (child == 0) {
            alarm(60);
            churn();
            _exit(pmcsdk_dump("child.folded"));
        }
        await_success(child);
    }
    set_flag(&must_end);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

SCENARIO(restarts_while_others_allocate)
{
    const pthread_t threads[] = {launch(keep_allocating, NULL), launch(keep_allocating, NULL)};

    for (int i = 0; i < 20; i++) {
        setenv("PMCSDK_MEMORY", i % 3 == 0 ? "2M" : "64M", 1);
        start_profiler();
        usleep(2000);
        REQUIRE(pmcsdk_reset() == 0 && pmcsdk_stop() == 0);
    }
    start_profiler();
    usleep(2000);
    set_flag(&must_end);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

DISTINCT static void allocates_on_a_fiber(void)
{
    used(malloc(6000));
}

SCENARIO(allocates_on_a_small_fiber)
{
    start_profiler();
    run_on_fiber(allocates_on_a_fiber, 64 * KIB);
}
