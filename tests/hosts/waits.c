/* Every kind of wait, against every signal of ours. */
#include "tests/hosts/host.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <threads.h>

static int epoll, sockets[2];
static sem_t never_posted;
static sigset_t no_signals, unsent_signal;

static struct timespec span(long us)
{
    return (struct timespec){us / 1000000, us % 1000000 * 1000};
}

static struct timespec deadline(long us)
{
    struct timespec then;

    clock_gettime(CLOCK_MONOTONIC, &then);
    then.tv_nsec += us * 1000;
    return (struct timespec){then.tv_sec + then.tv_nsec / 1000000000, then.tv_nsec % 1000000000};
}

enum { SHORT_WAITS = 10, WAITS = 14 };

/* Returns whether the wait ran its time. Those from SHORT_WAITS on count in milliseconds or ticks.
 */
DISTINCT static bool wait_out(int kind, long us)
{
    struct timespec time = span(us), end = deadline(us);
    struct timeval short_time = {time.tv_sec, time.tv_nsec / 1000};
    const int ms = (int)((us + 999) / 1000);
    struct epoll_event event;
    char byte;

    switch (kind) {
    case 0:
        return nanosleep(&time, NULL) == 0;
    case 1:
        return clock_nanosleep(CLOCK_MONOTONIC, 0, &time, &time) == 0;
    case 2:
        return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == 0;
    case 3:
        return usleep((useconds_t)us) == 0;
    case 4:
        return thrd_sleep(&time, NULL) == 0;
    case 5:
        return ppoll(NULL, 0, &time, &no_signals) == 0;
    case 6:
        return select(0, NULL, NULL, NULL, &short_time) == 0;
    case 7:
        return pselect(0, NULL, NULL, NULL, &time, NULL) == 0;
    case 8:
        return sem_clockwait(&never_posted, CLOCK_MONOTONIC, &end) < 0 && errno == ETIMEDOUT;
    case 9:
        return sigtimedwait(&unsent_signal, NULL, &time) < 0 && errno == EAGAIN;
    case 10:
        return poll(NULL, 0, ms) == 0;
    case 11:
        return epoll_wait(epoll, &event, 1, ms) == 0;
    case 12:
        return epoll_pwait(epoll, &event, 1, ms, &no_signals) == 0;
    default:
        REQUIRE(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &short_time, sizeof short_time) ==
                0);
        return read(sockets[0], &byte, 1) < 0 && errno == EAGAIN;
    }
}

static void prepare(void)
{
    epoll = epoll_create1(0);
    sigemptyset(&no_signals);
    sigemptyset(&unsent_signal);
    sigaddset(&unsent_signal, SIGRTMIN);
    REQUIRE(sem_init(&never_posted, 0, 0) == 0 &&
            socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    start_profiler();
}

/* For the second half it blocks every signal, except in the waits that take a mask. */
SCENARIO(works_and_sleeps)
{
    prepare();
    for (int half = 0, i = 0; half < 2; half++) {
        FOR_CPU_MS(200) {
            const int kind =
                ++i % 64 != 0 ? i % SHORT_WAITS : SHORT_WAITS + i / 64 % (WAITS - SHORT_WAITS);

            spin(20000);
            fact_unless(wait_out(kind, 10), "cut_short", kind);
        }
        block_everything();
    }
}

/* ---- Signals from outside ---- */

enum { LONG_US = 100000 };

struct waiter {
    pthread_t thread;
    double waited_us;
    int kind;
    bool has_ended, ran_its_time;
};

static void *wait_once(void *argument)
{
    struct waiter *waiter = argument;
    const int64_t start_us = now_us();

    waiter->ran_its_time = waiter->kind == WAITS ? sleep(1) == 0 : wait_out(waiter->kind, LONG_US);
    waiter->waited_us = (double)(now_us() - start_us);
    set_flag(&waiter->has_ended);
    return NULL;
}

/* The signals never stop coming, so a wait that began anew each time would never end. */
static void pester(struct waiter *waiters, int count, int signo, int other_signo)
{
    for (int i = 0; i < count; i++)
        waiters[i].thread = launch(wait_once, &waiters[i]);
    for (int i = 0; i < count; i++) {
        while (!is_set(&waiters[i].has_ended)) {
            usleep(10000);
            for (int j = i; j < count; j++)
                REQUIRE(pthread_kill(waiters[j].thread, signo) == 0 &&
                        pthread_kill(waiters[j].thread, other_signo) == 0);
        }
        pthread_join(waiters[i].thread, NULL);
    }
}

SCENARIO(waits_through_our_signals)
{
    struct waiter waiters[WAITS + 1];

    for (int kind = 0; kind <= WAITS; kind++)
        waiters[kind] = (struct waiter){.kind = kind};
    prepare();
    pester(waiters, WAITS + 1, SIGUSR2, SIGURG);
    for (int kind = 0; kind <= WAITS; kind++) {
        fact_unless(waiters[kind].ran_its_time, "cut_short", kind);
        /* A socket counts in ticks, of which the first may be short. */
        fact_unless(waiters[kind].waited_us >= (kind == WAITS ? 1e6 : 0.9 * LONG_US), "early",
                    kind);
    }
}

static void do_nothing(int signo)
{
    (void)signo;
}

static void *pause_once(void *has_ended)
{
    REQUIRE(pause() < 0 && errno == EINTR);
    set_flag(has_ended);
    return NULL;
}

static void *suspend_once(void *unused)
{
    REQUIRE(sigsuspend(&no_signals) < 0 && errno == EINTR);
    return unused;
}

/* The signals are pending together, with the host's before ours in the kernel's order, or after. */
SCENARIO(is_woken_by_its_own_signals)
{
    static const int own[] = {SIGUSR1, SIGALRM};
    sigset_t blocked;
    bool has_ended = false;

    prepare();
    for (size_t i = 0; i < 2 * LENGTH(own); i++) {
        struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};

        if (i >= LENGTH(own))
            sigfillset(&action.sa_mask);
        sigemptyset(&blocked);
        sigaddset(&blocked, own[i % LENGTH(own)]);
        sigaddset(&blocked, SIGUSR2);
        REQUIRE(sigaction(own[i % LENGTH(own)], &action, NULL) == 0);
        REQUIRE(sigprocmask(SIG_BLOCK, &blocked, NULL) == 0);
        REQUIRE(raise(own[i % LENGTH(own)]) == 0 && raise(SIGUSR2) == 0);
        suspend_once(NULL);
        REQUIRE(sigprocmask(SIG_UNBLOCK, &blocked, NULL) == 0);
    }
    const pthread_t pauser = launch(pause_once, &has_ended);
    for (; !is_set(&has_ended); usleep(1000))
        REQUIRE(pthread_kill(pauser, SIGUSR1) == 0);
    pthread_join(pauser, NULL);
}
