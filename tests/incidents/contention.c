/* Programs that time their own waits, for the `mutex` event and for tasks. */
#include "tests/incidents/parking.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

DISTINCT static void *wait_for_mutex(void *waited_ms)
{
    PMC_SCOPE("request");
    const double start_ms = now_ms();

    pthread_mutex_lock(&mutex);
    *(double *)waited_ms += now_ms() - start_ms;
    pthread_mutex_unlock(&mutex);
    return NULL;
}

DISTINCT static void sleep_with_it(void)
{
    usleep(60000);
}

DISTINCT static void compute_with_it(void)
{
    work(30);
}

DISTINCT static void compute_without_it(void)
{
    work(30);
}

static void hold_against_waiter(void (*hold)(void), double *waited_ms)
{
    PMC_SCOPE("flush");
    PMC_LABEL("tenant", "acme");

    pthread_mutex_lock(&mutex);
    const pthread_t waiter = launch(wait_for_mutex, waited_ms);

    hold();
    pthread_mutex_unlock(&mutex);
    pthread_join(waiter, NULL);
}

SCENARIO(holds_in_two_ways)
{
    double sleeping_ms = 0, computing_ms = 0;

    name_thread("holder");
    start_profiler();
    for (int i = 0; i < 12; i++) {
        hold_against_waiter(sleep_with_it, &sleeping_ms);
        hold_against_waiter(compute_with_it, &computing_ms);
        compute_without_it();
    }
    render_to("out.mutex.pb.gz");
    fact("sleeping_ms", sleeping_ms);
    fact("computing_ms", computing_ms);
}

DISTINCT static void write_journal(void)
{
    usleep(400000);
}

SCENARIO(makes_a_call_slow)
{
    double waited_ms = 0;

    name_thread("holder");
    start_profiler();
    hold_against_waiter(write_journal, &waited_ms);
}

static void await_job(void *condition)
{
    pthread_mutex_lock(&mutex);
    for (;;)
        pthread_cond_wait(condition, &mutex); /* NOLINT(*-spuriously-wake-up-functions) */
}

SCENARIO(has_an_idle_pool)
{
    static pthread_cond_t has_job = PTHREAD_COND_INITIALIZER;

    for (int i = 0; i < 8; i++)
        park("pool", await_job, &has_job);
    start_profiler();
    usleep(300000);
}

/* ---- Tasks ---- */

DISTINCT static void await_reply(struct pmcsdk_task *task)
{
    REQUIRE(pmcsdk_task_suspend(task) == 0);
}

DISTINCT static void decode_reply(void)
{
    work(4);
}

DISTINCT static void run_other_tasks(void)
{
    work(40);
    usleep(100000);
}

SCENARIO(suspends_a_slow_call)
{
    struct pmcsdk_task *task;

    start_profiler();
    REQUIRE(pmcsdk_task_create(&task, 0) == 0 && pmcsdk_task_resume(task) == 0);
    for (int i = 0; i < 4; i++) {
        PMC_SCOPE("request");

        await_reply(task);
        const double start_ms = now_ms();

        run_other_tasks();
        fact("suspended_ms", now_ms() - start_ms);
        REQUIRE(pmcsdk_task_resume(task) == 0);
        decode_reply();
    }
    REQUIRE(pmcsdk_task_destroy(task) == 0);
}
