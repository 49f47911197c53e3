/* Hosts that block signals, or wait for them. */
#include "tests/hosts/host.h"

#include <poll.h>
#include <sys/signalfd.h>

static bool may_begin;

DISTINCT static void *masked_before_start(void *unused)
{
    await_flag(&may_begin);
    work(150);
    return unused;
}

DISTINCT static void *masked_after_start(void *unused)
{
    sigset_t seen;

    pthread_sigmask(SIG_BLOCK, NULL, &seen);
    REQUIRE(sigismember(&seen, SIGURG) == 1);
    work(150);
    return unused;
}

DISTINCT static void *masked_by_attribute(void *unused)
{
    work(150);
    return unused;
}

SCENARIO(masks_its_threads)
{
    pthread_attr_t attributes;
    pthread_t threads[3];
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    threads[0] = launch(masked_before_start, NULL);
    usleep(20000);
    start_profiler();
    set_flag(&may_begin);
    threads[1] = launch(masked_after_start, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_init(&attributes);
#ifdef __GLIBC__
    pthread_attr_setsigmask_np(&attributes, &all);
#endif
    REQUIRE(pthread_create(&threads[2], &attributes, masked_by_attribute, NULL) == 0);
    pthread_attr_destroy(&attributes);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}

static bool is_masked, has_worked, may_end;

static void *masked_by_system_call(void *unused)
{
    const uint64_t all = ~(UINT64_C(3) << 31); /* but for glibc's own two */
    sigset_t none;

    name_thread("unreachable");
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all);
    set_flag(&is_masked);
    await_flag(&may_begin);
    fact("unreachable", work(300));
    sigemptyset(&none);
    REQUIRE(ppoll(NULL, 0, &(struct timespec){0, 1000}, &none) == 0);
    set_flag(&has_worked);
    await_flag(&may_end);
    return unused;
}

SCENARIO(masks_behind_our_back)
{
    const pthread_t thread = launch(masked_by_system_call, NULL);

    await_flag(&is_masked);
    start_profiler();
    set_flag(&may_begin);
    await_flag(&has_worked);
    REQUIRE(pmcsdk_stop() == 0);
    set_flag(&may_end);
    pthread_join(thread, NULL);
}

DISTINCT static void *masked_during_start(void *unused)
{
    const uint64_t all = UINT64_MAX;
    uint64_t before;

    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    set_flag(&is_masked);
    await_flag(&may_begin);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    work(150);
    return unused;
}

/* glibc does the same, out of our sight, until a new thread first runs. */
SCENARIO(masks_for_a_moment)
{
    const pthread_t thread = launch(masked_during_start, NULL);

    await_flag(&is_masked);
    start_profiler();
    usleep(10000);
    set_flag(&may_begin);
    pthread_join(thread, NULL);
}

static void *work_a_while(void *unused)
{
    work(200);
    return unused;
}

/* It gets exactly its own signals, our two among them. */
static void wait_for_everything(bool by_descriptor)
{
    static const int sent[] = {SIGTERM, SIGUSR2, SIGURG, SIGPROF};
    const struct timespec no_time = {0, 0}, long_time = {20, 0};
    struct signalfd_siginfo info;
    sigset_t all;

    sigfillset(&all);
    block_everything();
    start_profiler();
    struct pollfd waiting = {by_descriptor ? signalfd(-1, &all, SFD_NONBLOCK) : -1, POLLIN, 0};
    const pthread_t worker = launch(work_a_while, NULL);
    FOR_CPU_MS(200) {
        spin(10000);
        REQUIRE(by_descriptor ? read(waiting.fd, &info, sizeof info) < 0
                              : sigtimedwait(&all, NULL, &no_time) < 0);
    }
    pthread_join(worker, NULL);

    for (size_t i = 0; i < LENGTH(sent); i++) {
        REQUIRE(kill(getpid(), sent[i]) == 0);
        work(30);
        if (by_descriptor)
            REQUIRE(read(waiting.fd, &info, sizeof info) > 0 && (int)info.ssi_signo == sent[i]);
        else
            REQUIRE(sigtimedwait(&all, NULL, &long_time) == sent[i]);
        REQUIRE(sigtimedwait(&all, NULL, &no_time) < 0);
    }
    masked_by_attribute(NULL);
    usleep(150000);
}

SCENARIO(uses_sigwait)
{
    wait_for_everything(false);
}

SCENARIO(uses_signalfd)
{
    wait_for_everything(true);
}

static void block_for_a_moment(const int *signals)
{
    sigset_t set, before;

    sigemptyset(&set);
    for (; *signals != 0; signals++)
        sigaddset(&set, *signals);
    REQUIRE(sigprocmask(SIG_BLOCK, &set, &before) == 0);
    work(20);
    REQUIRE(sigprocmask(SIG_SETMASK, &before, NULL) == 0);
}

/* The first is what nss-systemd does around each lookup of a user. */
SCENARIO(blocks_ours_by_name)
{
    start_profiler();
    block_for_a_moment((int[]){SIGALRM, SIGVTALRM, SIGPIPE, SIGUSR2, SIGPROF, SIGURG, 0});
    block_for_a_moment((int[]){SIGPROF, SIGVTALRM, 0});
    block_for_a_moment((int[]){SIGURG, 0});
    block_for_a_moment((int[]){SIGPROF, 0});
    masked_by_attribute(NULL);
}

/* As PostgreSQL does for its latches. */
SCENARIO(waits_for_sigurg)
{
    struct signalfd_siginfo info;
    sigset_t urgent;

    start_profiler();
    work(20);
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    sigprocmask(SIG_BLOCK, &urgent, NULL);
    const int fd = signalfd(-1, &urgent, SFD_NONBLOCK);
    masked_by_attribute(NULL);
    REQUIRE(read(fd, &info, sizeof info) < 0);
    REQUIRE(kill(getpid(), SIGURG) == 0 && read(fd, &info, sizeof info) > 0);
}

/* With our thread left as the only one that could take it, the signal must stay pending. */
SCENARIO(leaves_a_signal_pending)
{
    sigset_t set;

    start_profiler();
    work(50);
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    REQUIRE(kill(getpid(), SIGTERM) == 0);
    work(250);
    REQUIRE(pmcsdk_dump(NULL) == 0);
    REQUIRE(sigpending(&set) == 0 && sigismember(&set, SIGTERM) == 1);
}
