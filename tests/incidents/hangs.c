/* Threads that wait in every way, for `now`. */
#include "tests/incidents/parking.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/prctl.h>

static const struct timespec never = {INT32_MAX, 0};

static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, orphaned = PTHREAD_MUTEX_INITIALIZER,
                       recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                       guard = PTHREAD_MUTEX_INITIALIZER, robust, inheriting;
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t idle = PTHREAD_COND_INITIALIZER, woken = PTHREAD_COND_INITIALIZER;

/* A futex of the program's own, whose neighbours are those of a locked mutex. */
static pthread_mutex_t decoy;

DISTINCT static void hold_everything(void *unused)
{
    PMC_SCOPE("flush");
    PMC_LABEL("tenant", "acme");

    (void)unused;
    pthread_mutex_lock(&plain);
    pthread_mutex_lock(&recursive);
    pthread_mutex_lock(&robust);
    pthread_mutex_lock(&inheriting);
    pthread_rwlock_wrlock(&written);
    pthread_rwlock_rdlock(&shared);
    memcpy(&decoy, &plain, sizeof plain);
    stay();
}

DISTINCT static void lock(void *mutex)
{
    pthread_mutex_lock(mutex);
}

DISTINCT static void lock_in_time(void *mutex)
{
    pthread_mutex_timedlock(mutex, &never);
}

DISTINCT static void read_lock(void *rwlock)
{
    pthread_rwlock_rdlock(rwlock);
}

DISTINCT static void write_lock(void *rwlock)
{
    pthread_rwlock_wrlock(rwlock);
}

DISTINCT static void join(void *thread)
{
    pthread_join(*(pthread_t *)thread, NULL);
}

DISTINCT static void await_condition(void *condition)
{
    pthread_mutex_lock(&guard);
    for (;;)
        pthread_cond_wait(condition, &guard); /* NOLINT(*-spuriously-wake-up-functions) */
}

DISTINCT static void wake_and_keep_guard(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&guard);
    pthread_cond_signal(&woken);
    usleep(20000);
    stay();
}

DISTINCT static void await_semaphore(void *unused)
{
    sem_t semaphore;

    (void)unused;
    sem_init(&semaphore, 0, 0);
    sem_wait(&semaphore);
}

DISTINCT static void await_decoy(void *unused)
{
    (void)unused;
    *(int *)&decoy = 2;
    syscall(SYS_futex, &decoy, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static void *lock_and_end(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static void make_special_mutexes(void)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    REQUIRE(pthread_mutex_init(&robust, &attributes) == 0);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    REQUIRE(pthread_mutex_init(&inheriting, &attributes) == 0);
}

static void park_waiters(void)
{
    static pthread_t holder;

    make_special_mutexes();
    holder = park("holder", hold_everything, NULL);
    park("plain", lock, &plain);
    park("timed", lock_in_time, &plain);
    park("recursive", lock, &recursive);
    park("robust", lock, &robust);
    park("inheriting", lock, &inheriting);
    park("reader", read_lock, &written);
    park("writer", write_lock, &written);
    park("after_readers", write_lock, &shared);
    park("joiner", join, &holder);
    park("idle", await_condition, &idle);
    park("semaphore", await_semaphore, NULL);
    park("decoy", await_decoy, NULL);
    pthread_join(launch(lock_and_end, &orphaned), NULL);
    park("orphan", lock, &orphaned);
}

SCENARIO(waits_in_every_way)
{
    start_profiler();
    park_waiters();
    park("woken", await_condition, &woken);
    park("waker", wake_and_keep_guard, NULL);
    usleep(100000);
    dump_and_leave();
}

SCENARIO(waits_before_the_start)
{
    park_waiters();
    start_profiler();
    dump_and_leave();
}

/* As a server does that begins as root. /proc then shows it none of its own waits. */
SCENARIO(waits_after_dropping_root)
{
    start_profiler();
    REQUIRE(setuid(65534) == 0 && prctl(PR_GET_DUMPABLE) != 1);
    park_waiters();
    dump_and_leave();
}

/* ---- Deadlocks ---- */

struct link {
    pthread_mutex_t own, *next;
    pthread_barrier_t *all_hold;
    void (*take)(void *);
    pid_t tid;
};

DISTINCT static void *close_ring(void *argument)
{
    struct link *link = argument;

    link->tid = gettid();
    pthread_mutex_lock(&link->own);
    pthread_barrier_wait(link->all_hold);
    link->take(link->next);
    return NULL;
}

/* The first of them takes its second lock with `take`. */
static struct link *make_ring(const char *name, unsigned count, void (*take)(void *))
{
    struct link *ring = calloc(count, sizeof *ring);
    pthread_barrier_t *all_hold = malloc(sizeof *all_hold);

    REQUIRE(ring != NULL && all_hold != NULL &&
            pthread_barrier_init(all_hold, NULL, count + 1) == 0);
    for (unsigned i = 0; i < count; i++) {
        ring[i] = (struct link){PTHREAD_MUTEX_INITIALIZER, &ring[(i + 1) % count].own, all_hold,
                                i == 0 ? take : lock, 0};
        pthread_setname_np(launch(close_ring, &ring[i]), name);
    }
    pthread_barrier_wait(all_hold);
    for (unsigned i = 0; i < count; i++)
        await_blocked(ring[i].tid);
    return ring;
}

DISTINCT static void hold_and_join(void *unused)
{
    static pthread_t child;

    (void)unused;
    pthread_rwlock_wrlock(&written);
    child = park("family", read_lock, &written);
    join(&child);
}

SCENARIO(deadlocks)
{
    start_profiler();
    make_ring("alone", 1, lock);
    make_ring("many", 40, lock);
    make_ring("impatient", 2, lock_in_time);
    park("bystander", lock, &make_ring("pair", 2, lock)->own);
    park("family", hold_and_join, NULL);
    usleep(100000);
    dump_and_leave();
}

SCENARIO(deadlocks_unwatched)
{
    start_profiler();
    make_ring("pair", 2, lock);
    await_file("incident.1.json");
    _exit(0);
}

/* ---- Open calls ---- */

static bool is_spinning;

DISTINCT static void *spin_forever(void *unused)
{
    PMC_SCOPE("compute");
    PMC_LABEL("tenant", "initech");

    name_thread("spinner");
    set_flag(&is_spinning);
    while (is_set(&is_spinning))
        spin(1000000);
    return unused;
}

DISTINCT static void serve(void *unused)
{
    PMC_SCOPE("request");

    (void)unused;
    {
        PMC_SCOPE("parse");
    }
    PMC_SCOPE("query");

    stay();
}

DISTINCT static void await_reply(struct pmcsdk_task *task, struct pmcsdk_scope *call)
{
    REQUIRE(pmcsdk_task_resume(task) == 0);
    pmcsdk_scope_enter(call, "fetch", NULL);
    REQUIRE(pmcsdk_task_suspend(task) == 0);
}

SCENARIO(leaves_calls_open)
{
    static struct pmcsdk_scope calls[3];

    start_profiler();
    const double before_ms = now_ms();

    park("oldest", serve, NULL);
    const double after_ms = now_ms();

    usleep(200000);
    for (int i = 0; i < 20; i++)
        park("worker", serve, NULL);
    for (size_t i = 0; i < LENGTH(calls); i++) {
        struct pmcsdk_task *task;

        REQUIRE(pmcsdk_task_create(&task, 0) == 0);
        await_reply(task, &calls[i]);
    }
    launch(spin_forever, NULL);
    await_flag(&is_spinning);
    work(20);
    render_to("now.metrics");
    fact("least_open_ms", now_ms() - after_ms);
    REQUIRE(pmcsdk_dump("now.json,now.txt,now.pmclog") == 0);
    fact("most_open_ms", now_ms() - before_ms);
    _exit(0);
}

/* ---- Looking while threads come and go ---- */

static bool must_end;

static void *take_turns(void *mutexes)
{
    PMC_SCOPE("turn");

    for (int i = 0; i < 50; i++) {
        pthread_mutex_lock(mutexes);
        pthread_mutex_lock((pthread_mutex_t *)mutexes + 1 + i % 2);
        spin(2000);
        pthread_mutex_unlock(mutexes);
        sched_yield();
        pthread_mutex_unlock((pthread_mutex_t *)mutexes + 1 + i % 2);
    }
    return NULL;
}

static void *churn(void *mutexes)
{
    while (!is_set(&must_end))
        pthread_join(launch(take_turns, mutexes), NULL);
    return NULL;
}

/* The locks are always taken in one order, so no look may find a deadlock. */
SCENARIO(is_looked_at_while_it_churns)
{
    static pthread_mutex_t mutexes[3];
    pthread_t threads[4];

    start_profiler();
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = launch(churn, mutexes);
    for (int i = 0; i < 15; i++)
        render_to("now.threads");
    set_flag(&must_end);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}
