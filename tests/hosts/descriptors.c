/* Hosts that change their descriptors, their limits and their surroundings. */
#include "tests/hosts/host.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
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

static void forbid(unsigned verdict)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, verdict),
    };
    const struct sock_fprog filter = {LENGTH(program), program};

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
}

static void run_filtered(void)
{
    pthread_join(launch(work_afterwards, NULL), NULL);
    run_on_fiber(afterwards, 64 << 10);
}

SCENARIO(refuses_perf)
{
    forbid(SECCOMP_RET_ERRNO | EPERM);
    start_profiler();
    run_filtered();
}

SCENARIO(kills_for_perf)
{
    forbid(SECCOMP_RET_KILL_PROCESS);
    start_profiler();
    run_filtered();
}

SCENARIO(kills_for_perf_after_start)
{
    start_profiler();
    forbid(SECCOMP_RET_KILL_PROCESS);
    run_filtered();
}

SCENARIO(kills_and_insists)
{
    forbid(SECCOMP_RET_KILL_PROCESS);
    REQUIRE(pmcsdk_start(NULL) == -EPERM);
    puts(pmcsdk_last_error());
    REQUIRE(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
}

SCENARIO(has_a_harmless_filter)
{
    forbid(SECCOMP_RET_ALLOW);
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
