/* Hosts that are sent signals all the time, while their main thread is being sampled. */
#include "tests/hosts/host.h"

#include <sys/epoll.h>

static bool may_send, must_stop, has_stopped;
static int handled, handled_in_a_sample;

static void *send_signals(void *unused)
{
    static const int sent[] = {SIGCHLD, SIGWINCH, SIGHUP, SIGQUIT};

    block_everything();
    await_flag(&may_send);
    while (!is_set(&must_stop)) {
        for (size_t i = 0; i < LENGTH(sent); i++)
            REQUIRE(kill(getpid(), sent[i]) == 0);
        usleep(20);
    }
    set_flag(&has_stopped);
    return unused;
}

/* It sends only while the main thread works, since even libc's pthread_create() blocks every signal
 * for a moment. */
static void work_among_signals(void)
{
    const pthread_t sender = launch(send_signals, NULL);

    set_flag(&may_send);
    work(600);
    set_flag(&must_stop);
    pthread_join(sender, NULL);
}

static void *count_interruptions(void *unused)
{
    const int nothing = epoll_create1(0);
    struct epoll_event event;
    int interruptions = 0;

    REQUIRE(nothing >= 0);
    while (!is_set(&has_stopped))
        interruptions += epoll_wait(nothing, &event, 1, 50) < 0 && errno == EINTR;
    fact("interruptions", interruptions);
    return unused;
}

/* Whether our handler's mask has the signal. It asks the kernel, because sigaction() would show the
 * host's handler and not ours. */
static bool samples_block(int signo)
{
    struct {
        unsigned long handler, flags, restorer, mask[8 / sizeof(long)];
    } ours;

    REQUIRE(syscall(SYS_rt_sigaction, SIGURG, NULL, &ours, sizeof ours.mask) == 0);
    return (ours.mask[0] >> (signo - 1) & 1) != 0;
}

SCENARIO(ignores_signals)
{
    REQUIRE(signal(SIGHUP, SIG_IGN) != SIG_ERR && signal(SIGQUIT, SIG_DFL) != SIG_ERR);
    start_profiler();
    REQUIRE(signal(SIGQUIT, SIG_IGN) != SIG_ERR);
    for (int waited_ms = 0; waited_ms < 10000 && samples_block(SIGQUIT); waited_ms++)
        usleep(1000);

    const pthread_t waiter = launch(count_interruptions, NULL);
    work_among_signals();
    pthread_join(waiter, NULL);
}

/* Only a sample blocks SIGALRM here. */
static void count_signal(int signo, siginfo_t *info, void *context)
{
    (void)signo;
    (void)info;
    handled++;
    handled_in_a_sample += sigismember(&((ucontext_t *)context)->uc_sigmask, SIGALRM);
}

SCENARIO(stops_ignoring_signals)
{
    const struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO};

    REQUIRE(signal(SIGHUP, SIG_IGN) != SIG_ERR && signal(SIGQUIT, SIG_IGN) != SIG_ERR);
    start_profiler();
    REQUIRE(!samples_block(SIGWINCH));
    REQUIRE(sigaction(SIGWINCH, &action, NULL) == 0 && samples_block(SIGWINCH));
    work_among_signals();
    fact("handled", handled);
    fact("handled_in_a_sample", handled_in_a_sample);
}
