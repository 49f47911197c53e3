/* More than fits. */
#include "tests/hosts/host.h"

#include <pmcsdk/render.h>

static void wander(uint64_t route, int levels);

DISTINCT static void turn_left(uint64_t route, int levels)
{
    wander(route, levels);
}

DISTINCT static void turn_right(uint64_t route, int levels)
{
    wander(route, levels);
}

DISTINCT static void wander(uint64_t route, int levels)
{
    if (levels == 0)
        spin(20000);
    else
        (route % 2 != 0 ? turn_left : turn_right)(route >> 1 | route << 63, levels - 1);
}

static double wander_for(double ms)
{
    static uint64_t route;
    const double start = cpu_ms();

    FOR_CPU_MS(ms)
        wander(route += UINT64_C(0x9e3779b97f4a7c15), 100);
    return cpu_ms() - start;
}

SCENARIO(has_endless_stacks)
{
    start_profiler();
    PMC_SCOPE("wandering");
    fact("cpu_ms", wander_for(700));
    const double before = resident_kib();
    fact("cpu_ms", wander_for(700));
    fact("growth_kib", resident_kib() - before);
}

static void *invent_scopes(void *unused)
{
    PMC_SCOPE("inventing");
    for (int i = 0; i < 40000; i++) {
        struct pmcsdk_scope scope;
        char name[32];

        (void)snprintf(name, sizeof name, "request %d", i);
        pmcsdk_scope_enter(&scope, name, NULL);
        spin(1000);
        pmcsdk_scope_leave(&scope);
    }
    return unused;
}

static struct pmcsdk_window *open_window(void)
{
    struct pmcsdk_window *window;

    REQUIRE(pmcsdk_window_open(&window) == 0);
    return window;
}

SCENARIO(has_endless_scopes)
{
    start_profiler();
    const double before = resident_kib();
    pthread_join(launch(invent_scopes, NULL), NULL);
    invent_scopes(NULL);
    pmcsdk_window_close(open_window()); /* which seals */
    fact("growth_kib", most_resident_kib() - before);
}

static void *take_a_new_name(void *number)
{
    char name[16];

    (void)snprintf(name, sizeof name, "job %d", (int)(intptr_t)number);
    name_thread(name);
    return NULL;
}

SCENARIO(has_endless_thread_names)
{
    start_profiler();
    for (intptr_t i = 0; i < 3000; i++)
        pthread_join(launch(take_a_new_name, (void *)i), NULL);
}
