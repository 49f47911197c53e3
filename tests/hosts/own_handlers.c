/* Hosts that handle the signals that we would like. */
#include "tests/hosts/host.h"

#include <sys/time.h>

static volatile sig_atomic_t received[NSIG], receiver;

static void count_signal(int signo)
{
    received[signo]++;
    receiver = gettid(); /* a bare system call */
}

static void take(int signo)
{
    const struct sigaction action = {.sa_handler = count_signal};
    struct sigaction old;

    REQUIRE(sigaction(signo, &action, &old) == 0 && old.sa_handler == SIG_DFL);
    REQUIRE(sigaction(signo, NULL, &old) == 0 && old.sa_handler == count_signal);
}

static void require_only_its_own(int signo)
{
    REQUIRE(received[signo] == 0);
    REQUIRE(kill(getpid(), signo) == 0);
    while (received[signo] == 0)
        usleep(1000);
    REQUIRE(received[signo] == 1);
}

DISTINCT static void after_the_change(void)
{
    work(150);
}

SCENARIO(handles_before_start)
{
    take(SIGURG);
    take(SIGPROF);
    take(SIGUSR2);
    start_profiler();
    after_the_change();
    require_only_its_own(SIGURG);
    require_only_its_own(SIGPROF);
    require_only_its_own(SIGUSR2);
}

static bool has_changed, may_end;

DISTINCT static void *masked_worker(void *unused)
{
    block_everything();
    while (!is_set(&has_changed))
        spin(10000);
    after_the_change();
    return unused;
}

static void *masked_sleeper(void *is_masked)
{
    block_everything();
    set_flag(is_masked);
    await_flag(&may_end);
    return NULL;
}

SCENARIO(handles_after_start)
{
    start_profiler();
    const pthread_t worker = launch(masked_worker, NULL);
    work(50);
    take(SIGURG);
    work(50);
    REQUIRE(signal(SIGPROF, count_signal) == SIG_DFL);
    take(SIGUSR2);
    set_flag(&has_changed);
    after_the_change();
    pthread_join(worker, NULL);
    require_only_its_own(SIGURG);
    require_only_its_own(SIGPROF);
    require_only_its_own(SIGUSR2);
}

/* A thread that blocks everything never gets the host's signal, though we had left it open
 * there. */
SCENARIO(handles_with_masked_threads)
{
    bool is_masked = false;
    sigset_t urgent;

    start_profiler();
    const pthread_t sleeper = launch(masked_sleeper, &is_masked);
    await_flag(&is_masked);
    take(SIGURG);
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    REQUIRE(kill(getpid(), SIGURG) == 0);
    after_the_change();
    REQUIRE(received[SIGURG] == 0);
    sigprocmask(SIG_UNBLOCK, &urgent, NULL);
    while (received[SIGURG] == 0)
        usleep(1000);
    REQUIRE(received[SIGURG] == 1 && receiver == gettid());
    set_flag(&may_end);
    pthread_join(sleeper, NULL);
}

SCENARIO(handles_all_three)
{
    start_profiler();
    work(50);
    take(SIGURG);
    take(SIGPROF);
    take(SIGVTALRM);
    after_the_change();
    REQUIRE(received[SIGURG] + received[SIGPROF] + received[SIGVTALRM] == 0);
    usleep(150000);
}

/* As a daemon does, to be rid of what it inherited. */
SCENARIO(resets_every_signal)
{
    start_profiler();
    for (int signo = 1; signo < NSIG; signo++)
        (void)signal(signo, SIG_DFL);
    REQUIRE(signal(SIGURG, SIG_IGN) == SIG_DFL && raise(SIGURG) == 0 && raise(SIGUSR2) == 0);
    after_the_change();
}

SCENARIO(has_its_own_profiler)
{
    const struct itimerval often = {{0, 1000}, {0, 1000}};

    start_profiler();
    take(SIGPROF);
    REQUIRE(setitimer(ITIMER_PROF, &often, NULL) == 0);
    after_the_change();
    REQUIRE(received[SIGPROF] > 10);
}

/* sysv_signal() is not wrapped, so we learn of it only at the service thread's next round. */
SCENARIO(handles_behind_our_back)
{
    start_profiler();
    REQUIRE(sysv_signal(SIGURG, SIG_IGN) != SIG_ERR);
    usleep(400000);
    after_the_change();
}
