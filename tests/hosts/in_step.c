/* Work that the kernel's tick would misjudge. */
#include "tests/hosts/host.h"

#include <sched.h>
#include <sys/prctl.h>

/* Computes for so long, but not into the last fifth of a period. Ticks fall where one ends. */
static void compute_between_ticks(long us, long period_us)
{
    const int64_t end_us = now_us() + us;

    for (int64_t at_us; (at_us = now_us()) < end_us && at_us % period_us < period_us * 4 / 5;)
        spin(200);
}

DISTINCT static void between_ticks(long period_us)
{
    compute_between_ticks(period_us / 2, period_us);
}

/* It wakes just after each tick, and sleeps again before the next. */
static void *dodge_the_tick(void *period)
{
    const long period_us = (long)period;
    double used_ms = 0;

    prctl(PR_SET_TIMERSLACK, 1);
    while (used_ms < 600) {
        const long nap_us = period_us - (long)(now_us() % period_us) + period_us / 10;

        nanosleep(&(struct timespec){0, nap_us * 1000}, NULL);
        const double start_ms = cpu_ms();
        between_ticks(period_us);
        used_ms += cpu_ms() - start_ms;
    }
    fact("between_ticks", used_ms);
    return NULL;
}

SCENARIO(dodges_the_tick)
{
    start_profiler();
    dodge_the_tick((void *)1000);
}

static int there[2], back[2];
static bool has_finished;

static void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;)
        REQUIRE(write(back[1], &byte, 1) == 1);
    return unused;
}

static void *chatter(void *unused)
{
    char byte = 0;

    while (!is_set(&has_finished)) {
        for (int i = 0; i < 4; i++)
            REQUIRE(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
        usleep(300);
    }
    close(there[1]);
    return unused;
}

/* The process switches too often for every thread to have a counter. */
SCENARIO(dodges_the_tick_in_a_busy_process)
{
    REQUIRE(pipe(there) == 0 && pipe(back) == 0);
    start_profiler();
    const pthread_t threads[] = {launch(echo, NULL), launch(chatter, NULL)};
    dodge_the_tick((void *)1000);
    set_flag(&has_finished);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

DISTINCT static void at_the_tick(void)
{
    spin(200);
}

DISTINCT static void off_the_tick(void)
{
    spin(200);
}

/* Two of these keep one CPU busy, so the tick finds each as often as it should. */
static void *take_turns(void *is_first)
{
    const int from = is_first ? back[0] : there[0], to = is_first ? there[1] : back[1];
    char byte = 0;

    while (read(from, &byte, 1) == 1 && cpu_ms() < 2000) {
        for (const int64_t end_us = now_us() + 170; now_us() < end_us;)
            ((now_us() + 100) % 1000 < 400 ? at_the_tick : off_the_tick)();
        REQUIRE(write(to, &byte, 1) == 1);
    }
    close(to);
    return NULL;
}

SCENARIO(switches_often_and_works_in_step)
{
    cpu_set_t one;

    REQUIRE(pipe(there) == 0 && pipe(back) == 0 && write(back[1], "", 1) == 1);
    start_profiler();
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    const pthread_t other = launch(take_turns, NULL);
    take_turns(&one);
    pthread_join(other, NULL);
}

DISTINCT static void *short_job(void *used_ms)
{
    *(double *)used_ms += work(0.3);
    return NULL;
}

DISTINCT static void *longer_job(void *used_ms)
{
    *(double *)used_ms += work(0.9);
    return NULL;
}

SCENARIO(runs_jobs_shorter_than_a_tick)
{
    double short_ms = 0, longer_ms = 0;

    start_profiler();
    work(20);
    for (int i = 0; i < 1000; i++) {
        pthread_join(launch(short_job, &short_ms), NULL);
        pthread_join(launch(longer_job, &longer_ms), NULL);
    }
    fact("short_job", short_ms);
    fact("longer_job", longer_ms);
}
