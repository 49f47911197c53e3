#include "tests/hosts/host.h"

#include <dirent.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <ucontext.h>

void fail_requirement(const char *condition, const char *file, int line)
{
    dprintf(STDOUT_FILENO, "%s:%d: not true: %s (errno %d; %s)\n", file, line, condition, errno,
            pmcsdk_last_error());
    _exit(99);
}

void start_profiler(void)
{
    REQUIRE(pmcsdk_start(NULL) == 0);
}

void load_libunwind(void)
{
    struct pmcsdk_options options = PMCSDK_OPTIONS_INIT;

    options.ignore_environment = 1;
    REQUIRE(pmcsdk_start(&options) == 0 && pmcsdk_stop() == 0);
}

void fact(const char *name, double value)
{
    dprintf(STDOUT_FILENO, "%s %f\n", name, value);
}

void fact_unless(bool holds, const char *name, double value)
{
    if (!holds)
        fact(name, value);
}

int64_t now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

double now_ms(void)
{
    return (double)now_us() / 1e3;
}

double cpu_ms(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

DISTINCT void spin(long rounds)
{
    for (uint64_t state = 88172645463325252; rounds > 0; rounds--) {
        state ^= state << 13;
        state ^= state >> 7;
        __asm__ volatile("" : "+r"(state));
    }
}

/* Each reading of the CPU clock lets the scheduler end the thread's turn. On a shared CPU, frequent
 * ones would have it leave just before every tick, where no timer sees it. */
DISTINCT double work(double ms)
{
    const double start = cpu_ms();
    double used = 0;

    while (used < ms) {
        for (const double until = now_ms() + ms - used; now_ms() < until;)
            spin(50000);
        used = cpu_ms() - start;
    }
    return used;
}

pthread_t launch(void *(*routine)(void *), void *argument)
{
    pthread_t thread;

    REQUIRE(pthread_create(&thread, NULL, routine, argument) == 0);
    return thread;
}

void name_thread(const char *name)
{
    REQUIRE(pthread_setname_np(pthread_self(), name) == 0);
}

void await_success(pid_t child)
{
    int status = -1;

    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    REQUIRE(status == 0);
}

void fork_once(void)
{
    const pid_t child = fork();

    if (child == 0)
        _exit(0);
    await_success(child);
}

void block_everything(void)
{
    sigset_t all;

    sigfillset(&all);
    REQUIRE(pthread_sigmask(SIG_SETMASK, &all, NULL) == 0);
}

void filter_perf_and_peeking(unsigned verdict)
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

bool is_set(const bool *flag)
{
    return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
}

void set_flag(bool *flag)
{
    __atomic_store_n(flag, true, __ATOMIC_RELEASE);
}

void await_flag(const bool *flag)
{
    while (!is_set(flag))
        usleep(1000);
}

void await_file(const char *path)
{
    for (int turns = 0; access(path, F_OK) != 0; turns++) {
        REQUIRE(turns < 10000);
        usleep(10000);
    }
}

void run_on_fiber(void (*body)(void), size_t stack_bytes)
{
    const size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, page + stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t home, fiber;

    REQUIRE(memory != MAP_FAILED && mprotect(memory, page, PROT_NONE) == 0 &&
            getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = memory + page, .ss_size = stack_bytes};
    fiber.uc_link = &home;
    makecontext(&fiber, body, 0);
    REQUIRE(swapcontext(&home, &fiber) == 0);
    munmap(memory, page + stack_bytes);
}

const char *sibling_path(const char *name)
{
    static char path[PATH_MAX];

    REQUIRE(realpath("/proc/self/exe", path) != NULL);
    char *last = strrchr(path, '/') + 1;
    (void)snprintf(last, (size_t)(path + sizeof path - last), "%s", name);
    return path;
}

static int count_links(const char *path, const char *target)
{
    DIR *folder = opendir(path);
    int count = 0;

    REQUIRE(folder != NULL);
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        char link[64] = "";

        count += entry->d_name[0] != '.' &&
                 (target == NULL ||
                  (readlinkat(dirfd(folder), entry->d_name, link, sizeof link - 1) > 0 &&
                   strcmp(link, target) == 0));
    }
    closedir(folder);
    return count;
}

int count_entries(const char *folder)
{
    return count_links(folder, NULL);
}

int count_perf_descriptors(void)
{
    return count_links("/proc/self/fd", "anon_inode:[perf_event]");
}

/* Not every kernel has /proc/self/timers. A
 * process's timers are numbered upwards from 0. */
int count_timers(void)
{
    struct sigevent silent = {.sigev_notify = SIGEV_NONE};
    struct itimerspec left;
    int newest = 0, count = 0;

    REQUIRE(syscall(SYS_timer_create, CLOCK_MONOTONIC, &silent, &newest) == 0);
    syscall(SYS_timer_delete, newest);
    for (int id = 0; id < newest; id++)
        count += syscall(SYS_timer_gettime, id, &left) == 0;
    return count;
}

double most_resident_kib(void)
{
    char text[4096] = "";
    const int fd = open("/proc/self/status", O_RDONLY);

    REQUIRE(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strtod(strstr(text, "VmHWM:") + strlen("VmHWM:"), NULL);
}

double resident_kib(void)
{
    char text[64] = "";
    const int fd = open("/proc/self/statm", O_RDONLY);

    REQUIRE(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strtod(strchr(text, ' '), NULL) * getpagesize() / 1024;
}
