/* Hosts that hold the dynamic loader's lock, or change its lists while we read them. */
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <link.h>
#include <linux/seccomp.h>

static bool is_in_callback, may_leave;

static int stay_in_callback(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    set_flag(&is_in_callback);
    await_flag(&may_leave);
    return 1;
}

static void *hold_loader(void *unused)
{
    dl_iterate_phdr(stay_in_callback, NULL);
    return unused;
}

/* New code, and a round of the service thread's, so that it has cause to look at what is loaded. */
DISTINCT static void beside_the_callback(void)
{
    work(50);
    usleep(150000);
}

/* The callback waits for this thread, as it would for a lock that this thread holds. */
SCENARIO(forks_stops_and_exits_beside_a_callback)
{
    start_profiler();
    launch(hold_loader, NULL);
    await_flag(&is_in_callback);
    beside_the_callback();
    fork_once();
    REQUIRE(pmcsdk_stop() == 0 && rename("out.folded", "stopped.folded") == 0);
    start_profiler();
    beside_the_callback();
}

static int fork_in_callback(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    beside_the_callback();
    fork_once();
    return 1;
}

SCENARIO(forks_inside_a_callback)
{
    start_profiler();
    dl_iterate_phdr(fork_in_callback, NULL);
}

static void run_plugin_of(void *plugin, double ms)
{
    REQUIRE(plugin != NULL);
    void (*const run)(long) = (void (*)(long))(uintptr_t)dlsym(plugin, "run_plugin");

    FOR_CPU_MS(ms)
        run(50000);
}

#ifdef __GLIBC__
SCENARIO(loads_into_a_namespace)
{
    start_profiler();
    run_plugin_of(dlmopen(LM_ID_NEWLM, sibling_path("apple.so"), RTLD_NOW), 100);
}
#endif

static void *churn(void *path)
{
    FOR_CPU_MS(200) {
        void *plugin = dlopen(path, RTLD_NOW);

        run_plugin_of(plugin, 0.1);
        REQUIRE(dlclose(plugin) == 0);
    }
    return NULL;
}

/* Under a filter, the kernel is not asked to copy memory for us. */
SCENARIO(unloads_on_two_threads_under_a_filter)
{
    char *apple = strdup(sibling_path("apple.so")), *melon = strdup(sibling_path("melon.so"));

    start_profiler();
    filter_perf_and_peeking(SECCOMP_RET_KILL_PROCESS);
    const pthread_t other = launch(churn, apple);
    churn(melon);
    pthread_join(other, NULL);
    free(apple);
    free(melon);
}
