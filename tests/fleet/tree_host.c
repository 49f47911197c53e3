/* Servers that are trees of processes. Each writes the file "ready" when it has done its work, and
 * stays until there is one called "done". */
#include "tests/hosts/host.h"

#include <dlfcn.h>

static void announce(const char *file)
{
    REQUIRE(close(creat(file, 0666)) == 0);
}

static pid_t spawn(void (*body)(void))
{
    const pid_t child = fork();

    if (child == 0) {
        body();
        _exit(0);
    }
    return child;
}

DISTINCT static void serve(int requests, double ms)
{
    for (int i = 0; i < requests; i++) {
        PMC_SCOPE("request");
        work(ms);
    }
}

static void *serve_on_thread(void *unused)
{
    serve(50, 2);
    return unused;
}

/* As a careful server does, which leaves us no descriptor and no right of its master's. */
static void be_worker(void)
{
    name_thread("worker");
    REQUIRE(close_range(3, ~0U, 0) == 0 && (geteuid() != 0 || setuid(65534) == 0));
    pthread_join(launch(serve_on_thread, NULL), NULL);
    PMC_SCOPE("idle");

    await_file("go");
    serve(10, 2);
    PMC_SCOPE("served");

    await_file("done");
}

static void be_brief(void)
{
    serve(1, 1);
}

SCENARIO(has_workers)
{
    start_profiler();
    const pid_t first = spawn(be_worker), second = spawn(be_worker);

    fact("worker", second);
    serve(7, 1);
    REQUIRE(pmcsdk_dump("early.folded") == 0); /* so that the next are forked from a known thread */
    for (int i = 0; i < 40; i++)
        await_success(spawn(be_brief));
    announce("ready");
    await_success(first);
    waitpid(second, NULL, 0);
}

static void run_plugin_and_stay(void)
{
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    void *run = plugin != NULL ? dlsym(plugin, "run_plugin") : NULL;

    REQUIRE(run != NULL);
    FOR_CPU_MS(200)
        ((void (*)(long))(uintptr_t)run)(1000000);
    announce("ready");
    await_file("done");
}

SCENARIO(has_a_worker_with_a_plugin)
{
    start_profiler();
    await_success(spawn(run_plugin_and_stay));
}

DISTINCT static void keep_blocks(void)
{
    static char pool[100];

    for (size_t i = 0; i < LENGTH(pool); i++)
        pmcsdk_heap_allocated(&pool[i], 1 << 20);
    await_file("go");
}

SCENARIO(has_a_worker_with_a_heap)
{
    pmcsdk_heap_allocated(NULL, 0);
    start_profiler();
    const pid_t worker = spawn(keep_blocks);

    announce("ready");
    await_success(worker);
    await_file("done");
}

static void wait_until_done(void)
{
    name_thread("worker");
    announce("ready");
    for (int turns = 0; access("done", F_OK) != 0; turns++) {
        PMC_SCOPE("nap");

        REQUIRE(turns < 10000);
        usleep(10000);
    }
}

SCENARIO(changes_its_settings)
{
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;

    start_profiler();
    const pid_t worker = spawn(wait_until_done);

    await_file("go");
    options.slow = "nap>1ms";
    options.events = "cpu,wall";
    REQUIRE(pmcsdk_configure(&options) == 0);
    await_success(worker);
}

/* ---- Daemons ---- */

static void be_daemon(void)
{
    serve(5, 1);
    await_success(spawn(be_brief));
    announce("ready");
    await_file("done");
    announce("ended");
    exit(0);
}

SCENARIO(calls_daemon)
{
    start_profiler();
    await_file("go");
    REQUIRE(daemon(1, 1) == 0);
    be_daemon();
}

static void fork_again(void)
{
    REQUIRE(setsid() > 0);
    spawn(be_daemon);
}

SCENARIO(forks_twice)
{
    start_profiler();
    await_file("go");
    await_success(spawn(fork_again));
}
