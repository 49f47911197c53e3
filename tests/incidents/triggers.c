/* Hosts that meet a trigger's condition, and stay until its incident is there. */
#include "tests/incidents/parking.h"

#define FIRST_INCIDENT "incident.1.json"

DISTINCT static void warm_cache(void)
{
    PMC_SCOPE("warm");

    work(100);
}

DISTINCT static void hang(void *unused)
{
    PMC_SCOPE("request");
    PMC_LABEL("tenant", "acme");

    (void)unused;
    stay();
}

/* The second hang is within the first one's episode. */
SCENARIO(hangs_in_a_request)
{
    start_profiler();
    warm_cache();
    pmcsdk_mark("cache warm");
    park("worker", hang, NULL);
    await_file(FIRST_INCIDENT);
    park("later", hang, NULL);
    usleep(1500000);
}

SCENARIO(hangs_in_a_task)
{
    static struct pmcsdk_scope call;
    struct pmcsdk_task *task;

    start_profiler();
    REQUIRE(pmcsdk_task_create(&task, 0) == 0 && pmcsdk_task_resume(task) == 0);
    pmcsdk_scope_enter(&call, "request", NULL);
    REQUIRE(pmcsdk_task_suspend(task) == 0);
    await_file(FIRST_INCIDENT);
}

/* One call is always open, and none for long. */
SCENARIO(stays_healthy)
{
    start_profiler();
    for (int i = 0; i < 120; i++) {
        PMC_SCOPE("request");

        usleep(10000);
    }
}

SCENARIO(burns_cpu)
{
    start_profiler();
    while (access(FIRST_INCIDENT, F_OK) != 0)
        work(10);
}

SCENARIO(grows)
{
    enum { BYTES = 200 << 20 };

    start_profiler();
    REQUIRE(mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
                 -1, 0) != MAP_FAILED);
    await_file(FIRST_INCIDENT);
}

SCENARIO(asks_for_incidents)
{
    REQUIRE(pmcsdk_trigger("before the start") == 0);
    start_profiler();
    REQUIRE(pmcsdk_trigger(NULL) == -EINVAL);
    warm_cache();
    REQUIRE(pmcsdk_trigger("queue <b>full</b>\x1b[2J") == 0);
    REQUIRE(pmcsdk_trigger("too soon") == 0);
}

/* A new start forgets the minute, and not the files. */
SCENARIO(asks_after_each_start)
{
    for (int i = 0; i < 12; i++) {
        start_profiler();
        REQUIRE(pmcsdk_trigger("again") == 0 && pmcsdk_stop() == 0);
    }
}

SCENARIO(hangs_in_a_child)
{
    start_profiler();
    const pid_t child = fork();

    if (child == 0) {
        char path[64];

        (void)snprintf(path, sizeof path, "incident.%d.json", getpid());
        park("worker", hang, NULL);
        await_file(path);
        _exit(0);
    }
    await_success(child);
}
