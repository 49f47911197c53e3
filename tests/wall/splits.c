/* Threads whose time is split in known ways. Each prints what it measured of itself. */
#include "tests/wall/times.h"

#include <sched.h>

/* ---- A thread's own account ---- */

struct clocks {
    double elapsed_ms, cpu_ms, queued_ms;
};

static double read_queued_ms(void)
{
    static __thread int fd;
    char text[80] = "0 0";

    if (fd == 0)
        fd = open("/proc/thread-self/schedstat", O_RDONLY);
    REQUIRE(fd < 0 || pread(fd, text, sizeof text - 1, 0) > 0);
    return strtod(strchr(text, ' '), NULL) / 1e6;
}

/* If the thread lost its CPU between two of the readings, that wait would count as blocked time in
 * one lap and be taken from the next. So it reads them again. */
static struct clocks read_clocks(void)
{
    struct clocks clocks;

    do {
        clocks.queued_ms = read_queued_ms();
        clocks.cpu_ms = cpu_ms();
        clocks.elapsed_ms = now_ms();
    } while (read_queued_ms() != clocks.queued_ms);
    return clocks;
}

/* The time since `*last` in which the thread was blocked. */
static double lap(struct clocks *last)
{
    const struct clocks before = *last;

    *last = read_clocks();
    return (last->elapsed_ms - before.elapsed_ms) - (last->cpu_ms - before.cpu_ms) -
           (last->queued_ms - before.queued_ms);
}

static void tell_all_since(struct clocks start)
{
    const struct clocks end = read_clocks();

    fact("elapsed_ms", end.elapsed_ms - start.elapsed_ms);
    fact("cpu_ms", end.cpu_ms - start.cpu_ms);
    fact("queued_ms", end.queued_ms - start.queued_ms);
    fact("interruptions", 0); /* so that the sum exists if nap() has printed none */
}

DISTINCT static void computes(double ms)
{
    work(ms);
}

DISTINCT static void first_wait(double ms)
{
    nap(ms);
}

DISTINCT static void second_wait(double ms)
{
    nap(ms);
}

struct cycle {
    double first_ms, compute_ms, second_ms, for_ms;
};

DISTINCT static void *cycles(void *argument)
{
    const struct cycle *cycle = argument;
    const struct clocks start = read_clocks();
    double first_ms = 0, second_ms = 0, stolen_ms = 0;

    for (struct clocks last = start; last.elapsed_ms - start.elapsed_ms < cycle->for_ms;) {
        first_wait(cycle->first_ms);
        first_ms += lap(&last);
        computes(cycle->compute_ms);
        stolen_ms += lap(&last); /* by a hypervisor: no clock of the kernel's has that time */
        if (cycle->second_ms != 0) {
            second_wait(cycle->second_ms);
            second_ms += lap(&last);
        }
    }
    fact("first_ms", first_ms);
    fact("second_ms", second_ms);
    fact("stolen_ms", stolen_ms);
    tell_all_since(start);
    return NULL;
}

static void run_cycles(int threads, struct cycle cycle)
{
    pthread_t handles[8];

    for (int i = 0; i < threads; i++)
        REQUIRE(pthread_setname_np(handles[i] = launch(cycles, &cycle), "cycler") == 0);
    for (int i = 0; i < threads; i++)
        pthread_join(handles[i], NULL);
}

SCENARIO(sleeps_and_computes)
{
    start_profiler();
    run_cycles(1, (struct cycle){.first_ms = 30, .compute_ms = 20, .for_ms = 5000});
}

SCENARIO(sleeps_and_computes_quickly)
{
    start_profiler();
    run_cycles(1, (struct cycle){.first_ms = 0.6, .compute_ms = 0.4, .for_ms = 1200});
}

static void move_to_cpu(int cpu)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
}

static int next_cpu(const cpu_set_t *set, int after)
{
    for (int cpu = after + 1;; cpu++) {
        REQUIRE(cpu < CPU_SETSIZE);
        if (CPU_ISSET(cpu, set))
            return cpu;
    }
}

/* The profiler's threads get another CPU than these. On a busy CPU that they shared, the one that
 * looks would tend to get its turn just when one of these has begun a wait, be it short or long. */
SCENARIO(wakes_often)
{
    cpu_set_t allowed;

    REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    const int first = next_cpu(&allowed, -1);
    move_to_cpu(first);
    start_profiler();
    move_to_cpu(next_cpu(&allowed, first));
    run_cycles(4, (struct cycle){.first_ms = 0.75, .second_ms = 0.25, .for_ms = 6000});
}

/* ---- More threads than CPUs ---- */

DISTINCT static void *competes(void *unused)
{
    const struct clocks start = read_clocks();

    name_thread("cycler");
    first_wait(20);
    computes(150);
    tell_all_since(start);
    return unused;
}

SCENARIO(shares_one_cpu)
{
    pthread_t threads[3];

    start_profiler();
    move_to_cpu(sched_getcpu());
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = launch(competes, NULL);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

/* ---- Idle threads ---- */

static sem_t begun;

DISTINCT static void *idles(void *unused)
{
    name_thread("idler");
    sem_post(&begun);
    for (;;)
        pause();
    return unused;
}

void launch_idlers(int count)
{
    pthread_attr_t small;
    pthread_t thread;

    REQUIRE(sem_init(&begun, 0, 0) == 0 && pthread_attr_init(&small) == 0 &&
            pthread_attr_setstacksize(&small, 256 << 10) == 0);
    for (int i = 0; i < count; i++)
        REQUIRE(pthread_create(&thread, &small, idles, NULL) == 0);
    for (int i = 0; i < count; i++)
        while (sem_wait(&begun) != 0)
            continue;
}

DISTINCT static void *serves_one_request(void *unused)
{
    name_thread("server");
    first_wait(600);
    const double start_ms = now_ms();
    {
        PMC_SCOPE("request");
        PMC_LABEL("tenant", "acme");
        second_wait(150);
    }
    fact("request_ms", now_ms() - start_ms);
    first_wait(300);
    return unused;
}

SCENARIO(has_a_slow_call_among_idlers)
{
    start_profiler();
    launch_idlers(300);
    pthread_join(launch(serves_one_request, NULL), NULL);
}

DISTINCT static void *gets_busy(void *unused)
{
    name_thread("cycler");
    struct clocks last = read_clocks();
    first_wait(600);
    fact("first_ms", lap(&last));
    return cycles(&(struct cycle){.compute_ms = 15, .second_ms = 15, .for_ms = 600}), unused;
}

SCENARIO(gets_busy_among_idlers)
{
    start_profiler();
    launch_idlers(100);
    pthread_join(launch(gets_busy, NULL), NULL);
}

/* The true time of each profile lies between two readings around its start and two around its end.
 */
SCENARIO(dumps_and_resets)
{
    launch_idlers(10);
    start_profiler();
    nap(150);
    const double before_ms = now_ms();
    REQUIRE(pmcsdk_reset() == 0);
    const double after_ms = now_ms();
    for (int i = 0; i < 2; i++) {
        nap(200);
        fact(i == 0 ? "least_1" : "least_2", now_ms() - after_ms);
        REQUIRE(pmcsdk_dump(i == 0 ? "1.json" : "2.json") == 0);
        fact(i == 0 ? "most_1" : "most_2", now_ms() - before_ms);
    }
}

DISTINCT static void *lives_briefly(void *unused)
{
    const double start_ms = now_ms();

    first_wait(2);
    fact("elapsed_ms", now_ms() - start_ms);
    return unused;
}

SCENARIO(has_brief_threads)
{
    start_profiler();
    for (int i = 0; i < 100; i++)
        pthread_join(launch(lives_briefly, NULL), NULL);
}
