/* Hosts that fork and execute. */
#include "tests/hosts/host.h"

#include <dlfcn.h>
#include <link.h>
#include <spawn.h>

DISTINCT static void in_the_parent(void)
{
    PMC_SCOPE("parent");
    work(100);
}

DISTINCT static void in_the_child(void)
{
    PMC_SCOPE("child");
    work(100);
}

static void fork_worker(pid_t (*fork_function)(void))
{
    const pid_t child = fork_function();

    if (child == 0) {
        in_the_child();
        exit(0);
    }
    await_success(child);
}

static void *fork_from_a_thread(void *unused)
{
    fork_worker(fork);
    return unused;
}

SCENARIO(preforks)
{
    start_profiler();
    in_the_parent();
    {
        PMC_SCOPE("open across the fork");
        fork_worker(fork);
    }
    pthread_join(launch(fork_from_a_thread, NULL), NULL);
    in_the_parent();
}

static void count_threads_at_the_fork(void)
{
    fact("threads_at_the_fork", count_entries("/proc/self/task"));
}

SCENARIO(forks_at_once)
{
    REQUIRE(pthread_atfork(count_threads_at_the_fork, NULL, NULL) == 0); /* runs after ours does */
    start_profiler();
    fork_worker(fork);
    in_the_parent();
    in_the_parent();
}

SCENARIO(forks_without_handlers)
{
    start_profiler();
    in_the_parent();
    fork_worker(_Fork);
    in_the_parent();
}

/* A child that libc knows nothing of ends, stops or starts over, and the parent samples on. */
SCENARIO(forks_behind_our_back)
{
    start_profiler();
    for (volatile int kind = 0; kind < 3; kind++) {
        /* Our thread is idle, as it must be for such a child to call anything. */
        usleep(20000);
        const pid_t child = kind == 0 ? vfork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

        if (child == 0 && kind == 0) {
            (void)signal(SIGURG, SIG_DFL); /* as Python's subprocess does */
            (void)signal(SIGUSR2, SIG_DFL);
            _exit(0);
        }
        if (child == 0 && kind == 2) {
            REQUIRE(pmcsdk_reset() == 0);
            in_the_child();
        }
        if (child == 0)
            exit(0);
        await_success(child);
    }
    in_the_parent();
    in_the_parent();
}

SCENARIO(daemonizes)
{
    int alive[2];
    char byte;

    REQUIRE(pipe(alive) == 0);
    start_profiler();
    in_the_parent();
    const pid_t child = fork();
    if (child == 0) {
        REQUIRE(daemon(0, 1) == 0);
        in_the_child();
        exit(0);
    }
    close(alive[1]);
    await_success(child);
    REQUIRE(read(alive[0], &byte, 1) == 0);
    in_the_parent();
}

static bool forks_are_done;

static void *dump_again_and_again(void *unused)
{
    int dumps = 0;

    for (; !is_set(&forks_are_done); dumps++)
        REQUIRE(pmcsdk_dump("busy.json") == 0 && kill(getpid(), SIGUSR2) == 0);
    fact("dumps", dumps);
    return unused;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void start_a_thread(void)
{
    pthread_join(launch(do_nothing, NULL), NULL);
}

SCENARIO(forks_during_dumps)
{
    REQUIRE(pthread_atfork(NULL, NULL, start_a_thread) == 0); /* runs before ours does */
    start_profiler();
    in_the_parent();
    const pthread_t dumper = launch(dump_again_and_again, NULL);
    for (int i = 0; i < 30; i++) {
        const pid_t child = fork();
        int status = -1;

        if (child == 0) {
            work(3);
            _exit(i % 10 == 0 ? pmcsdk_dump("child.json") : 0);
        }
        while (waitpid(child, &status, 0) < 0)
            REQUIRE(errno == EINTR); /* by the dump signal */
        REQUIRE(status == 0);
    }
    set_flag(&forks_are_done);
    pthread_join(dumper, NULL);
}

static bool is_forking, is_in_the_loader;

static int stay_in_the_loader(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    set_flag(&is_in_the_loader);
    await_flag(&forks_are_done);
    return 1;
}

static void *hold_the_loader(void *unused)
{
    await_flag(&is_forking);
    dl_iterate_phdr(stay_in_the_loader, NULL);
    return unused;
}

static void release_the_loader(void)
{
    set_flag(&forks_are_done);
}

static void have_the_loader_held(void)
{
    set_flag(&is_forking);
    await_flag(&is_in_the_loader);
}

/* In the child, the loader's lock stays held for ever. Our fork handler has run by the time that
 * these do, so our own thread is not the one inside. */
SCENARIO(forks_with_the_loader_locked)
{
    REQUIRE(pthread_atfork(have_the_loader_held, release_the_loader, NULL) == 0);
    start_profiler();
    pthread_detach(launch(hold_the_loader, NULL));
    in_the_parent();
    fork_worker(fork);
    in_the_parent();
}

/* A library that only the child loads has its names there. */
SCENARIO(loads_in_the_child)
{
    start_profiler();
    const pid_t child = fork();
    if (child == 0) {
        void *plugin = dlopen(sibling_path("apple.so"), RTLD_NOW);
        REQUIRE(plugin != NULL);
        FOR_CPU_MS(100)
            ((void (*)(long))(uintptr_t)dlsym(plugin, "run_plugin"))(100000);
        exit(pmcsdk_dump("child.folded"));
    }
    await_success(child);
}

/* fork() starts over whenever a signal is pending, and here it takes many sampling periods. */
SCENARIO(forks_a_large_process)
{
    const size_t bytes = (size_t)512 << 20;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(memory != MAP_FAILED);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    memset(memory, 1, bytes);
    start_profiler();
    FOR_CPU_MS(150)
        fork_once();
}

/* ---- exec ---- */

SCENARIO(inherits_nothing)
{
    struct sigaction action;
    sigset_t pending;

    work(20);
    sigpending(&pending);
    REQUIRE(sigisemptyset(&pending));
    REQUIRE(sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    REQUIRE(count_entries("/proc/self/fd") == 4); /* with the folder itself */
    REQUIRE(count_timers() == 0 && count_entries("/proc/self/task") == 1);
    fact("clean", 1);
}

SCENARIO(executes)
{
    static char *command[] = {NULL, "inherits_nothing", NULL};
    pid_t child;

    command[0] = strdup(sibling_path("host"));
    start_profiler();
    in_the_parent();
    REQUIRE(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    await_success(child);
    REQUIRE(setenv("HOST", command[0], 1) == 0);
    REQUIRE(system("\"$HOST\" inherits_nothing") == 0);
    for (int i = 0; i < 10; i++) {
        child = fork();
        if (child != 0) {
            await_success(child);
            continue;
        }
        if (i % 2 != 0)
            block_everything();
        work(5);
        REQUIRE(execv(command[0], command) == 0);
    }
    REQUIRE(pmcsdk_dump(NULL) == 0);
    REQUIRE(execv(command[0], command) == 0);
}

SCENARIO(is_an_executed_child)
{
    start_profiler();
    in_the_child();
}

SCENARIO(executes_a_linked_child)
{
    start_profiler();
    in_the_parent();
    REQUIRE(setenv("HOST", sibling_path("host"), 1) == 0);
    REQUIRE(system("\"$HOST\" is_an_executed_child; true") == 0);
    in_the_parent();
}
