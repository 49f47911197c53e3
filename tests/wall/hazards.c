/* Hosts that get in the observer's way, or that it could get in the way of. */
#include "tests/wall/times.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum { NOBODY = 65534 };

DISTINCT static void waits_afterwards(void)
{
    PMC_SCOPE("afterwards");
    nap(200);
}

DISTINCT static void *comes_late(void *unused)
{
    PMC_SCOPE("late");
    nap(200);
    return unused;
}

/* No wrapper sees this one, so only /proc can show it. */
DISTINCT static void *waits_by_a_raw_call(void *unused)
{
    PMC_SCOPE("raw");
    for (const double until_ms = now_ms() + 200; now_ms() < until_ms;)
        syscall(SYS_ppoll, NULL, 0, &(struct timespec){0, 200000000}, NULL, 0);
    return unused;
}

/* ---- Descriptors ---- */

/* On a busy machine, a round among so many threads may outlast a wait. A dump makes one. */
static void *dump_meanwhile(void *has_dumped)
{
    nap(400);
    REQUIRE(pmcsdk_dump(NULL) == 0);
    set_flag(has_dumped);
    return NULL;
}

SCENARIO(has_more_threads_than_descriptors)
{
    REQUIRE(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}) == 0);
    start_profiler();
    const int before = count_entries("/proc/self/fd");
    launch_idlers(1000);
    nap(200);
    fact("descriptors", count_entries("/proc/self/fd") - before);
    REQUIRE(syscall(SYS_close_range, 3, ~0U, 0) == 0);
    launch_idlers(1);
    REQUIRE(pmcsdk_reset() == 0); /* or a few looks would share out the waits before and after */
    bool has_dumped = false;
    const pthread_t dumper = launch(dump_meanwhile, &has_dumped);
    work(30); /* among so many, one that has rested and takes no sample is seen only by chance */
    while (!is_set(&has_dumped))
        waits_afterwards();
    pthread_join(dumper, NULL);
}

SCENARIO(closes_its_standard_input)
{
    int ends[2];

    REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDIN_FILENO) == 0 && close(ends[1]) == 0);
    start_profiler();
    REQUIRE(close(STDIN_FILENO) == 0);
    REQUIRE(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 30000) == 1);
    waits_afterwards();
}

/* ---- Ids and filters ---- */

static void wait_in_old_and_new_threads(void)
{
    const pthread_t late = launch(comes_late, NULL), raw = launch(waits_by_a_raw_call, NULL);

    waits_afterwards();
    pthread_join(late, NULL);
    pthread_join(raw, NULL);
}

static void drop_ids(void)
{
    REQUIRE(setgid(NOBODY) == 0 && setuid(NOBODY) == 0 && setuid(0) != 0);
}

SCENARIO(drops_its_ids)
{
    start_profiler();
    launch_idlers(1);
    drop_ids();
    const int dumpable = prctl(PR_GET_DUMPABLE);
    wait_in_old_and_new_threads();
    REQUIRE(prctl(PR_GET_DUMPABLE) == dumpable);
}

/* The last change would fail on a thread that lacked the capability, and glibc would abort. */
SCENARIO(drops_its_ids_and_keeps_a_capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct one[2] = {{1 << CAP_SETUID, 1 << CAP_SETUID, 0}};

    start_profiler();
    REQUIRE(prctl(PR_SET_KEEPCAPS, 1) == 0);
    drop_ids();
    REQUIRE(syscall(SYS_capset, &header, one) == 0 && setuid(NOBODY - 1) == 0);
    wait_in_old_and_new_threads();
}

static void become_ordinary(void)
{
    load_libunwind();
    if (geteuid() == 0)
        drop_ids();
    REQUIRE(prctl(PR_SET_DUMPABLE, 1) == 0);
}

SCENARIO(is_an_ordinary_user)
{
    become_ordinary();
    start_profiler();
    wait_in_old_and_new_threads();
}

SCENARIO(stops_being_dumpable)
{
    become_ordinary();
    start_profiler();
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
    wait_in_old_and_new_threads();
}

SCENARIO(becomes_dumpable_again)
{
    become_ordinary();
    REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
    start_profiler();
    wait_in_old_and_new_threads();
    REQUIRE(prctl(PR_SET_DUMPABLE, 1) == 0);
    waits_by_a_raw_call(NULL);
}

static void filter(unsigned call, unsigned action)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){LENGTH(program), program}) == 0);
}

SCENARIO(is_killed_for_reading_memory)
{
    filter(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
    start_profiler();
    waits_afterwards();
}

SCENARIO(may_not_leave_its_descriptors)
{
    filter(SYS_close_range, SECCOMP_RET_ERRNO | EPERM);
    start_profiler();
    wait_in_old_and_new_threads();
}

/* ---- The life cycle ---- */

SCENARIO(forks)
{
    start_profiler();
    launch_idlers(3);
    nap(50);
    const pid_t child = fork();
    if (child == 0) {
        waits_afterwards();
        exit(0);
    }
    await_success(child);
}

SCENARIO(executes_itself)
{
    const char *descriptors = getenv("DESCRIPTORS");

    if (descriptors != NULL) {
        REQUIRE(count_entries("/proc/self/fd") == strtol(descriptors, NULL, 10));
        start_profiler();
        waits_afterwards();
        return;
    }
    char count[16];
    (void)snprintf(count, sizeof count, "%d", count_entries("/proc/self/fd"));
    REQUIRE(setenv("DESCRIPTORS", count, 1) == 0);
    start_profiler();
    launch_idlers(3);
    nap(50);
    REQUIRE(execl("/proc/self/exe", "host", "executes_itself", NULL) == 0);
}

SCENARIO(stops_and_starts)
{
    for (int i = 0; i < 3; i++) {
        start_profiler();
        nap(30);
        REQUIRE(pmcsdk_stop() == 0 && count_entries("/proc/self/task") == 1);
    }
    start_profiler();
    waits_afterwards();
}

/* The kernel allows this only in a process with one thread. */
SCENARIO(unshares)
{
    start_profiler();
    REQUIRE(unshare(CLONE_THREAD) == 0);
    waits_afterwards();
}

SCENARIO(ends_main_first)
{
    start_profiler();
    launch(comes_late, NULL);
    pthread_exit(NULL);
}

/* ---- Stacks that go away ---- */

DISTINCT static void naps_deep(int depth)
{
    volatile char pages[3000];

    pages[0] = 0;
    if (depth == 0)
        nap(0.05);
    else
        naps_deep(depth - 1);
    (void)pages[0];
}

DISTINCT static void brief_fiber(void)
{
    naps_deep(10);
}

DISTINCT static void *changes_stacks(void *unused)
{
    for (const double until_ms = now_ms() + 700; now_ms() < until_ms;)
        run_on_fiber(brief_fiber, 256 << 10);
    return unused;
}

SCENARIO(unmaps_its_stacks)
{
    pthread_t threads[3];

    start_profiler();
    for (size_t i = 0; i < LENGTH(threads); i++)
        threads[i] = launch(changes_stacks, NULL);
    for (size_t i = 0; i < LENGTH(threads); i++)
        pthread_join(threads[i], NULL);
}
