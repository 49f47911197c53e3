/* Threads of every origin and length, and every way of ending. */
#include "tests/hosts/host.h"

#include <dirent.h>
#include <sched.h>
#include <sys/resource.h>
#include <threads.h>

static bool may_begin, has_finished, may_end;

DISTINCT static void *older_than_the_profiler(void *unused)
{
    name_thread("older");
    work(100);
    set_flag(&has_finished);
    await_flag(&may_begin);
    PMC_SCOPE("older");
    fact("older", work(150));
    return unused;
}

DISTINCT static int made_by_c11(void *unused)
{
    (void)unused;
    work(150);
    return 7;
}

/* It must live long enough to be found. */
DISTINCT static void made_by_libc(union sigval done)
{
    sigset_t none;

    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    usleep(500000);
    work(150);
    set_flag(done.sival_ptr);
}

SCENARIO(has_threads_of_every_origin)
{
    static bool notified;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                             .sigev_notify_function = made_by_libc,
                             .sigev_value.sival_ptr = &notified};
    const pthread_t older = launch(older_than_the_profiler, NULL);
    timer_t timer;
    thrd_t c11;
    int result = 0;

    await_flag(&has_finished);
    start_profiler();
    set_flag(&may_begin);
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL) == 0);
    REQUIRE(thrd_create(&c11, made_by_c11, NULL) == thrd_success);
    REQUIRE(thrd_join(c11, &result) == thrd_success && result == 7);
    pthread_join(older, NULL);
    await_flag(&notified);
}

DISTINCT static void *short_lived(void *used_ms)
{
    PMC_SCOPE("brief");
    name_thread("brief");
    work(0.5);
    *(double *)used_ms += cpu_ms();
    return NULL;
}

SCENARIO(lives_on_short_threads)
{
    double used_ms = 0;

    start_profiler();
    for (int i = 0; i < 1000; i++)
        pthread_join(launch(short_lived, &used_ms), NULL);
    fact("short_lived", used_ms);
    /* A scan of /proc may have armed one as it ended. The service thread soon notices that. */
    for (int tries = 0; tries < 1000 && count_timers() != 1; tries++)
        usleep(10000);
    REQUIRE(count_timers() == 1 && count_perf_descriptors() <= 1);
}

static pthread_barrier_t all_alive;

static void *one_of_a_crowd(void *unused)
{
    PMC_SCOPE("crowd");
    work(0.1);
    pthread_barrier_wait(&all_alive);
    pthread_barrier_wait(&all_alive);
    return unused;
}

SCENARIO(has_thousands_of_threads)
{
    enum { THREADS = 5000, LIMIT = 1024 };
    static pthread_t threads[THREADS];
    pthread_attr_t attributes;
    int spare = 0, fds[LIMIT];

    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}) == 0);
    pthread_barrier_init(&all_alive, NULL, THREADS + 1);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    start_profiler();
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&threads[i], &attributes, one_of_a_crowd, NULL) == 0);
    pthread_barrier_wait(&all_alive);

    while ((fds[spare] = dup(STDIN_FILENO)) >= 0)
        spare++;
    fact("spare_descriptors", spare);
    REQUIRE(pmcsdk_dump("crowd.json") == 0); /* with not one descriptor left */
    while (spare > 0)
        close(fds[--spare]);
    pthread_barrier_wait(&all_alive);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

DISTINCT static void *outlives_main(void *unused)
{
    work(200);
    return unused;
}

SCENARIO(ends_main_first)
{
    start_profiler();
    launch(outlives_main, NULL);
    pthread_exit(NULL);
}

static void *start_from_here(void *unused)
{
    start_profiler();
    set_flag(&has_finished);
    return outlives_main(unused);
}

SCENARIO(ends_main_unattached)
{
    launch(start_from_here, NULL);
    await_flag(&has_finished);
    pthread_exit(NULL);
}

/* ---- Stopping ---- */

DISTINCT static void *busy_in_scopes(void *unused)
{
    PMC_SCOPE("open all along");
    while (!is_set(&may_end)) {
        PMC_SCOPE("outer");
        PMC_SCOPE("inner");
        spin(3000);
    }
    return unused;
}

SCENARIO(exits_while_threads_run)
{
    start_profiler();
    for (int i = 0; i < 3; i++)
        launch(busy_in_scopes, NULL);
    work(100);
}

static void exit_at_once(int signo)
{
    (void)signo;
    exit(0); /* unsafe, and many servers do it */
}

SCENARIO(exits_from_a_handler)
{
    start_profiler();
    work(100);
    (void)signal(SIGALRM, exit_at_once);
    ualarm(1000, 0);
    for (size_t size = 2000;; size = size % 50000 + 1999) {
        void *volatile block = malloc(size);
        free(block);
    }
}

static void *dies_inside_a_scope(void *unused)
{
    PMC_SCOPE("dying");
    spin(20000);
    pthread_exit(unused);
}

static void *call_at_random(void *seed)
{
    unsigned state = (unsigned)(uintptr_t)seed;

    for (int i = 0; i < 150; i++) {
        const int choice = rand_r(&state) % 16;
        int result = 0;

        if (choice < 5)
            result = pmcsdk_start(NULL);
        else if (choice < 8)
            result = pmcsdk_stop();
        else if (choice < 11)
            result = pmcsdk_reset();
        else if (choice < 12)
            result = i % 4 == 0 ? pmcsdk_dump("random.json") : 0;
        else
            pthread_join(launch(dies_inside_a_scope, NULL), NULL);
        REQUIRE(result == 0 || result == -EALREADY);
        spin(100000);
    }
    return NULL;
}

SCENARIO(calls_from_every_thread)
{
    start_profiler();
    const pthread_t busy = launch(busy_in_scopes, NULL);
    const pthread_t callers[] = {launch(call_at_random, (void *)1),
                                 launch(call_at_random, (void *)2),
                                 launch(call_at_random, (void *)3)};
    for (size_t i = 0; i < LENGTH(callers); i++)
        pthread_join(callers[i], NULL);

    REQUIRE(pmcsdk_stop() == 0);
    start_profiler();
    work(150);
    REQUIRE(pmcsdk_stop() == 0 && pmcsdk_dump("out.folded,out.json") == 0);
    REQUIRE(count_timers() == 0 && count_perf_descriptors() == 0);
    REQUIRE(raise(SIGURG) == 0 && raise(SIGUSR2) == 0);
    set_flag(&may_end);
    pthread_join(busy, NULL);
}

static void *dump_until_cancelled(void *unused)
{
    for (;;) {
        REQUIRE(pmcsdk_dump("cancelled.json") == 0);
        pthread_testcancel();
    }
    return unused;
}

SCENARIO(cancels_a_dumping_thread)
{
    start_profiler();
    work(100);
    const pthread_t thread = launch(dump_until_cancelled, NULL);
    usleep(5000);
    REQUIRE(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
    REQUIRE(pmcsdk_stop() == 0);
}

SCENARIO(runs_in_real_time)
{
    const struct sched_param lowest = {.sched_priority = 1};
    const bool allowed = sched_setscheduler(0, SCHED_FIFO, &lowest) == 0;

    fact("allowed", allowed);
    start_profiler();
    work(50);
    usleep(50000);
    DIR *threads = opendir("/proc/self/task");
    REQUIRE(threads != NULL);
    for (const struct dirent *entry; (entry = readdir(threads)) != NULL;) {
        const pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && tid != gettid())
            fact("real_time_threads", sched_getscheduler(tid) == SCHED_FIFO);
    }
    closedir(threads);
}

/* Unsharing the address space does nothing, but is refused to a process with a second thread. */
SCENARIO(must_be_alone)
{
    start_profiler();
    work(50);
    REQUIRE(syscall(SYS_unshare, CLONE_VM) != 0);
    REQUIRE(unshare(CLONE_VM) == 0);
    for (int i = 0; i < 20; i++) {
        REQUIRE(pmcsdk_start(NULL) == (i == 0 ? -EALREADY : 0));
        if (i == 19)
            outlives_main(NULL);
        REQUIRE(pmcsdk_stop() == 0 && syscall(SYS_unshare, CLONE_VM) == 0);
    }
    REQUIRE(pmcsdk_dump("out.folded") == 0 && syscall(SYS_unshare, CLONE_VM) == 0);
}
