/* Hosts that change their descriptors, their limits and their surroundings. */
#include "tests/hosts/host.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

DISTINCT static void afterwards(void)
{
    fact("afterwards", work(400));
}

static void limit(int resource, rlim_t value)
{
    struct rlimit limits;

    REQUIRE(getrlimit(resource, &limits) == 0);
    limits.rlim_cur = value;
    REQUIRE(setrlimit(resource, &limits) == 0);
}

/* Each socket holds one byte. Reading, writing, closing or changing any of them would show. */
SCENARIO(closes_and_reuses)
{
    enum { PAIRS = 16 };
    int pairs[PAIRS][2];
    char bytes[2];

    start_profiler();
    work(50);
    closefrom(STDERR_FILENO);
    for (int i = 0; i < PAIRS; i++)
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pairs[i]) == 0 &&
                write(pairs[i][0], "x", 1) == 1 && write(pairs[i][1], "x", 1) == 1);
    afterwards();
    REQUIRE(pmcsdk_stop() == -EBADF); /* one of the outputs is stderr */
    for (int i = 0; i < 2 * PAIRS; i++) {
        const int fd = pairs[i / 2][i % 2];
        REQUIRE(read(fd, bytes, sizeof bytes) == 1 && (fcntl(fd, F_GETFL) & O_ASYNC) == 0);
    }
}

/* While a dump is being written, every number that it might use is ours, over and over. */
SCENARIO(closes_during_dumps)
{
    struct stat file;

    start_profiler();
    work(50);
    const int victim = open("victim", O_RDWR | O_CREAT, 0600);
    REQUIRE(dup2(victim, 100) == 100);
    for (int dump = 0; dump < 3; dump++) {
        unlink("out.json");
        REQUIRE(raise(SIGUSR2) == 0);
        while (access("out.json", F_OK) != 0)
            for (int fd = 3; fd < 20; fd++)
                REQUIRE(dup2(100, fd) == fd || errno == EBUSY);
    }
    REQUIRE(fstat(100, &file) == 0 && file.st_size == 0 && lseek(100, 0, SEEK_CUR) == 0);
}

static void *work_afterwards(void *unused)
{
    afterwards();
    return unused;
}

static void *work_without_a_counter(void *unused)
{
    afterwards();
    REQUIRE(count_perf_descriptors() <= 1); /* main's */
    return unused;
}

SCENARIO(is_near_its_limit)
{
    limit(RLIMIT_NOFILE, 64);
    start_profiler();
    while (dup(STDIN_FILENO) < 60)
        continue;
    pthread_join(launch(work_without_a_counter, NULL), NULL);
}

SCENARIO(switches_counters_off)
{
    start_profiler();
    prctl(PR_TASK_PERF_EVENTS_DISABLE);
    afterwards();
}

/* ---- Refusals ---- */

static void run_filtered(void)
{
    pthread_join(launch(work_afterwards, NULL), NULL);
    run_on_fiber(afterwards, 64 << 10);
}

SCENARIO(refuses_perf)
{
    filter_perf_and_peeking(SECCOMP_RET_ERRNO | EPERM);
    start_profiler();
    run_filtered();
}

SCENARIO(kills_for_perf)
{
    filter_perf_and_peeking(SECCOMP_RET_KILL_PROCESS);
    start_profiler();
    run_filtered();
}

SCENARIO(kills_for_perf_after_start)
{
    start_profiler();
    filter_perf_and_peeking(SECCOMP_RET_KILL_PROCESS);
    run_filtered();
}

SCENARIO(kills_and_insists)
{
    filter_perf_and_peeking(SECCOMP_RET_KILL_PROCESS);
    REQUIRE(pmcsdk_start(NULL) == -EPERM);
    puts(pmcsdk_last_error());
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

SCENARIO(has_a_harmless_filter)
{
    filter_perf_and_peeking(SECCOMP_RET_ALLOW);
    start_profiler();
    afterwards();
}

SCENARIO(may_lock_no_memory)
{
    limit(RLIMIT_MEMLOCK, 0);
    start_profiler();
    afterwards();
}

SCENARIO(may_queue_no_signal)
{
    limit(RLIMIT_SIGPENDING, 0);
    start_profiler();
    afterwards();
}

/* ---- Limits that we share ---- */

enum { PENDING_LIMIT = 64, IDLE_THREADS = 100 };

static void *idle(void *may_end)
{
    while (!is_set(may_end))
        usleep(20000000);
    return NULL;
}

DISTINCT static void *call_the_kernel(void *unused)
{
    static char block[128 * 1024];
    const int zeros = open("/dev/zero", O_RDONLY);

    /* It may take some rounds to find a timer for it. */
    for (int i = 0; i < 30; i++) {
        FOR_CPU_MS(8)
            REQUIRE(read(zeros, block, sizeof block) > 0);
        usleep(50000);
    }
    return unused;
}

/* All of a user's processes share the limit, so the host becomes a user that has no others. */
SCENARIO(has_few_pending_signals)
{
    static bool never;
    timer_t timer;
    int timers = 0;

    load_libunwind();
    REQUIRE(setuid(100000 + (uid_t)getpid()) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    limit(RLIMIT_SIGPENDING, PENDING_LIMIT);
    start_profiler();
    for (int i = 0; i < IDLE_THREADS; i++)
        launch(idle, &never);
    pthread_join(launch(call_the_kernel, NULL), NULL);
    while (timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0)
        timers++;
    fact("share_left", (double)timers / PENDING_LIMIT);
}

SCENARIO(has_many_idle_threads)
{
    static bool never;

    limit(RLIMIT_NOFILE, 256);
    start_profiler();
    work(50);
    for (int i = 0; i < IDLE_THREADS; i++)
        launch(idle, &never);
    usleep(500000);
    fact("counters", count_perf_descriptors());
}

static double mapped_kib(void)
{
    char text[64] = "";
    const int fd = open("/proc/self/statm", O_RDONLY);

    REQUIRE(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strtod(text, NULL) * getpagesize() / 1024;
}

/* mlockall() fails if more is mapped than the limit allows, touched or not. */
SCENARIO(measures_what_is_mapped)
{
    mallopt(M_ARENA_MAX, 1); /* glibc reserves 64 MiB for another arena only where it may */
    const double before = mapped_kib();
    start_profiler();
    work(50);
    usleep(150000);
    fact("growth_kib", mapped_kib() - before);
}

/* ---- Surroundings ---- */

SCENARIO(leaves_home)
{
    start_profiler();
    REQUIRE(clearenv() == 0 && chdir("/") == 0);
    pthread_join(launch(work_afterwards, NULL), NULL);
}

SCENARIO(drops_its_uid)
{
    start_profiler();
    REQUIRE(setgroups(0, NULL) == 0 && setgid(65534) == 0 && setuid(65534) == 0);
    pthread_join(launch(work_afterwards, NULL), NULL);
}

static void *set_ids_until(void *is_done)
{
    while (!is_set(is_done))
        REQUIRE(setegid(getegid()) == 0);
    return NULL;
}

SCENARIO(sets_its_ids_while_our_threads_start)
{
    static bool is_done;

    start_profiler();
    const pthread_t setter = launch(set_ids_until, &is_done);

    for (int i = 0; i < 50; i++)
        REQUIRE(pmcsdk_dump("meanwhile.folded") == 0);
    set_flag(&is_done);
    pthread_join(setter, NULL);
}

/* As setpriv does. glibc aborts if another thread cannot follow the last call. */
SCENARIO(keeps_its_capabilities)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[2];

    start_profiler();
    REQUIRE(syscall(SYS_capget, &header, capabilities) == 0 && prctl(PR_SET_KEEPCAPS, 1) == 0);
    REQUIRE(setresuid(65534, 65534, 65534) == 0);
    REQUIRE(syscall(SYS_capset, &header, capabilities) == 0);
    REQUIRE(setresgid(65534, 65534, 65534) == 0);
    afterwards();
}

SCENARIO(loses_proc)
{
    REQUIRE(mkdir("jail", 0777) == 0);
    start_profiler();
    REQUIRE(chroot("jail") == 0 && chdir("/") == 0);
    afterwards();
    usleep(700000);
    REQUIRE(pmcsdk_dump("/out.folded") == 0);
    _exit(0);
}

/* A limit on the size of files fails a write as a full disk does, and raises SIGXFSZ besides. */
SCENARIO(fills_the_disk)
{
    start_profiler();
    afterwards();
    limit(RLIMIT_FSIZE, 300);
    REQUIRE(pmcsdk_dump("full.json") == -EFBIG && strstr(pmcsdk_last_error(), "full.json") != NULL);
    REQUIRE(raise(SIGUSR2) == 0);
    for (struct stat log = {0}; log.st_size == 0; usleep(1000))
        REQUIRE(fstat(STDERR_FILENO, &log) == 0);
    limit(RLIMIT_FSIZE, RLIM_INFINITY);
}

SCENARIO(has_a_broken_stderr)
{
    int ends[2];

    REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO &&
            close(ends[0]) == 0);
    REQUIRE(setenv("PMCSDK_WARN_ME", "1", 1) == 0);
    start_profiler();
    afterwards();
    REQUIRE(pmcsdk_dump("-") == -EPIPE);
}
