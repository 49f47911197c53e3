/* Hosts whose calls are sometimes slow. A busy machine may make any call slow, so they time their
 * own. */
#include "tests/slow/shared.h"

#include <setjmp.h>

DISTINCT static void usual_path(void)
{
    spin(20000);
}

DISTINCT static void rare_path(void)
{
    work(SAMPLED_MS);
}

static void query(long wait_ms)
{
    PMC_SCOPE("query");
    PMC_LABEL("table", "books");
    if (wait_ms != 0) {
        PMC_SCOPE("lock");
        nap(wait_ms);
    }
}

/* Returns the CPU time that it took inside its scope. */
static double request(const char *id, int queries, long wait_ms)
{
    PMC_SCOPE("request");
    const double before_ms = cpu_ms();
    PMC_LABEL("id", id);

    for (int i = 0; i < queries; i++)
        query(i == 0 ? wait_ms : 0);
    if (wait_ms != 0) {
        PMC_SCOPE("render");
        rare_path();
    } else {
        PMC_SCOPE("cached");
        usual_path();
    }
    return cpu_ms() - before_ms;
}

static void *serve_others(void *stop)
{
    name_thread("other");
    while (!is_set(stop))
        request("usual", 2, 0);
    return NULL;
}

SCENARIO(has_one_slow_request)
{
    bool stop = false;

    start_profiler();
    name_thread("worker");
    const pthread_t other = launch(serve_others, &stop);
    PMC_LABEL("role", "front");
    FOR_CPU_MS(SAMPLED_MS)
        request("usual", 3, 0);

    const double before_ms = now_ms(), before_cpu_ms = cpu_ms();
    const double inner_cpu_ms = request("rare", 7, 150);
    fact("total_ms", now_ms() - before_ms);
    fact("inner_cpu_ms", inner_cpu_ms);
    fact("cpu_ms", cpu_ms() - before_cpu_ms);

    FOR_CPU_MS(SAMPLED_MS)
        request("usual", 3, 0);
    set_flag(&stop);
    pthread_join(other, NULL);
}

SCENARIO(has_a_flood_of_slow_calls)
{
    char id[16];

    start_profiler();
    request("first", 1, 150);
    REQUIRE(pmcsdk_dump("first.folded") == 0);
    for (int i = 0; i < 50000; i++)
        request("flood", 0, 0);
    REQUIRE(pmcsdk_dump("second.folded") == 0);
    for (int i = 0; i < 10; i++) {
        (void)snprintf(id, sizeof id, "last%d", i);
        request(id, 0, 0);
    }
}

static void enter_levels(int level)
{
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    struct pmcsdk_scope scope;

    pmcsdk_scope_enter(&scope, names[level], NULL);
    if (level + 1 < (int)LENGTH(names))
        enter_levels(level + 1);
    else
        rare_path();
    pmcsdk_scope_leave(&scope);
}

SCENARIO(passes_the_limits_of_a_call)
{
    struct pmcsdk_scope child;
    char name[16];

    start_profiler();
    enter_levels(0);
    for (int round = 0; round < 2; round++) {
        PMC_SCOPE("wide");
        for (int i = 0; i < 100; i++) {
            (void)snprintf(name, sizeof name, "child%d", i);
            pmcsdk_scope_enter(&child, name, NULL);
            pmcsdk_scope_leave(&child);
        }
        nap(2);
    }
}

static jmp_buf recovery;

DISTINCT static void serve_or_fail(bool fails)
{
    PMC_SCOPE("request");
    PMC_LABEL("id", fails ? "failed" : "served");
    nap(2);
    if (fails)
        longjmp(recovery, 1);
}

SCENARIO(leaves_slow_calls_unfinished)
{
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;

    REQUIRE(pmcsdk_start(&options) == 0);
    serve_or_fail(false); /* its node exists before any rule names it */
    REQUIRE(pmcsdk_stop() == 0);
    options.slow = "request > 1ms";
    REQUIRE(pmcsdk_start(&options) == 0);
    request("forgotten", 1, 2);
    {
        PMC_SCOPE("request");
        nap(2);
        REQUIRE(pmcsdk_reset() == 0);
    }
    for (volatile int i = 0; i < 10; i++)
        if (setjmp(recovery) == 0)
            serve_or_fail(i < 9);

    const pid_t child = fork();
    if (child == 0) {
        request("child", 1, 2);
        exit(0);
    }
    await_success(child);
}

SCENARIO(is_slow_in_two_windows)
{
    start_profiler();
    request("early", 1, 60);
    REQUIRE(pmcsdk_dump("between.folded") == 0);
    nap(450);
    request("late", 1, 30);
}
