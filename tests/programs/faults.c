/* faults allocations|system_calls: for every N, fails the Nth such request of a start, a thread's
 * arming, a dump and a stop, each time in a fresh process. That must end in an error or a warning
 * or in nothing worse than fewer names, and afterwards a clean run must work and leave no more
 * behind than it does when nothing has failed. */
#include "tests/hosts/assembly.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <malloc.h>
#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct holdings {
    long blocks, mapped_kib, descriptors, threads, timers, files;
};

/* Shared with the process under test. */
static struct {
    long countdown; /* the request that takes it to 0 fails */
    bool armed, by_allocation;
    bool is_first_start; /* only it loads libunwind, and the loader's own failures do leak */
    long failed_call;
    int errors;
    struct holdings left;
} * trial;

static bool is_due(void)
{
    return __atomic_load_n(&trial->armed, __ATOMIC_RELAXED) &&
           __atomic_sub_fetch(&trial->countdown, 1, __ATOMIC_RELAXED) == 0;
}

/* ---- The allocator ---- */

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

static long live_blocks;

static bool must_fail(void)
{
    if (trial == NULL || !trial->by_allocation || !is_due())
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block, long change)
{
    __atomic_add_fetch(&live_blocks, block != NULL ? change : 0, __ATOMIC_RELAXED);
    return block;
}

void *malloc(size_t size)
{
    return must_fail() ? NULL : counted(__libc_malloc(size), 1);
}

void *calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : counted(__libc_calloc(count, size), 1);
}

void *realloc(void *block, size_t size)
{
    return must_fail() ? NULL : counted(__libc_realloc(block, size), block == NULL);
}

void free(void *block)
{
    __libc_free(counted(block, -1));
}

/* libc's debug file, where it is installed, would add thousands of requests of the same kinds. */
int open(const char *path, int flags, ...)
{
    va_list rest;

    va_start(rest, flags);
    const int mode = (flags & O_CREAT) != 0 ? va_arg(rest, int) : 0;
    va_end(rest);
    return openat(AT_FDCWD, strncmp(path, "/usr/lib/debug", 14) == 0 ? "" : path, flags, mode);
}

/* ---- The process under test ---- */

static long entries_in(const char *path)
{
    DIR *folder = opendir(path);
    long count = 0;

    while (folder != NULL && readdir(folder) != NULL)
        count++;
    if (folder != NULL)
        closedir(folder);
    return count;
}

static struct holdings take_stock(void)
{
    struct holdings stock = {.blocks = live_blocks};
    FILE *maps = fopen("/proc/self/maps", "r");
    struct itimerspec left;
    char line[512], *rest;

    while (maps != NULL && fgets(line, sizeof line, maps) != NULL) {
        const unsigned long start = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
        /* The heap is judged by its blocks. */
        if (strchr(line, '[') == NULL)
            stock.mapped_kib += (long)(end - start) / 1024;
    }
    if (maps != NULL)
        (void)fclose(maps);
    for (int id = 0; id < 64; id++)
        stock.timers += syscall(SYS_timer_gettime, id, &left) == 0;
    stock.descriptors = entries_in("/proc/self/fd");
    stock.threads = entries_in("/proc/self/task");
    stock.files = entries_in(".");
    return stock;
}

static void *work(void *unused)
{
    PMC_SCOPE("work");
    PMC_LABEL("key", "value");
    pmcsdk_mark("working");
    for (volatile long i = 0; i < 1500000;)
        i = i + 1;
    return unused;
}

static int checked(int result)
{
    if (result > 0 || (result < 0 && pmcsdk_last_error()[0] == '\0'))
        abort();
    return result != 0;
}

static int run_cycle(void)
{
    pthread_t thread;
    int errors = checked(pmcsdk_start(NULL));

    if (trial->is_first_start)
        __atomic_store_n(&trial->armed, false, __ATOMIC_RELAXED);

    if (pthread_create(&thread, NULL, work, NULL) == 0)
        pthread_join(thread, NULL);
    work(NULL);
    errors += checked(pmcsdk_dump("out.txt,out.pb.gz,out.json,out.folded,out.html,out.trace.json"));
    return errors + checked(pmcsdk_stop());
}

__attribute__((noreturn)) static void be_tested(void)
{
    mallopt(M_ARENA_MAX, 1);
    (void)pmcsdk_dump(NULL); /* the first failure allocates its message, for good */
    if (!trial->is_first_start && (pmcsdk_start(NULL) != 0 || pmcsdk_stop() != 0))
        exit(1);
    __atomic_store_n(&trial->armed, true, __ATOMIC_RELAXED);
    trial->errors = run_cycle();
    __atomic_store_n(&trial->armed, false, __ATOMIC_RELAXED);
    if (run_cycle() != 0) {
        puts(pmcsdk_last_error());
        exit(1);
    }
    pmcsdk_reset();
    trial->left = take_stock();
    _exit(0);
}

/* ---- The tracer ---- */

/* The others cannot fail when they are used rightly, or are ones that libc cannot do without. */
static int error_for(long call)
{
    static const int errors[][2] = {
#ifdef SYS_mmap2
        {SYS_mmap2, ENOMEM},
        {SYS_fcntl64, ENOMEM},
#else
        {SYS_mmap, ENOMEM},
        {SYS_newfstatat, ENOMEM},
#endif
#ifdef SYS_rename
        {SYS_rename, EIO},
        {SYS_readlink, ENOMEM},
#endif
        {SYS_mprotect, ENOMEM},
        {SYS_clone, EAGAIN},
        {SYS_clone3, EAGAIN},
        {SYS_openat, EMFILE},
        {SYS_read, EIO},
        {SYS_pread64, EIO},
        {SYS_write, ENOSPC},
        {SYS_renameat, EIO},
        {SYS_statx, ENOMEM},
        {SYS_readlinkat, ENOMEM},
        {SYS_getdents64, EIO},
        {SYS_getcwd, ENOENT},
        {SYS_faccessat, EIO},
        {SYS_faccessat2, EIO},
        {SYS_pipe2, EMFILE},
        {SYS_memfd_create, EMFILE},
        {SYS_timer_create, EAGAIN},
        {SYS_timer_settime, EPERM},
        {SYS_perf_event_open, EACCES},
        {SYS_prlimit64, EPERM},
        {SYS_getrusage, EPERM},
        {SYS_prctl, EPERM},
        {SYS_process_vm_readv, ENOMEM},
        {SYS_close_range, ENOMEM},
        {SYS_ioctl, ENOMEM},
        {SYS_fcntl, ENOMEM}};

    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i][0] == call)
            return errors[i][1];
    return 0;
}

/* A request that only asks about an open descriptor cannot fail, unless the descriptor is gone. */
static bool only_asks(long call, unsigned request)
{
    return (call == SYS_fcntl && request == F_GETSIG) ||
           (call == SYS_ioctl && request == (unsigned)PERF_EVENT_IOC_ID);
}

static void at_system_call(pid_t tid)
{
    static pid_t victim;
    struct __ptrace_syscall_info stop = {0};

    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof stop, &stop);
    const long call = (long)stop.entry.nr;
    if (tid == victim) {
        victim = 0;
        set_call_error(tid, error_for(trial->failed_call));
    } else if (stop.op == PTRACE_SYSCALL_INFO_ENTRY && error_for(call) != 0 &&
               !only_asks(call, (unsigned)stop.entry.args[1]) && is_due()) {
        victim = tid;
        trial->failed_call = call;
        cancel_call(tid);
    }
}

static int follow(pid_t child)
{
    int status = 0;

    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0;) {
        const int signo = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;

        if (!WIFSTOPPED(status) && tid == child)
            break;
        if (signo == (SIGTRAP | 0x80))
            at_system_call(tid);
        if (signo == SIGSTOP && tid == child)
            ptrace(PTRACE_SETOPTIONS, tid, NULL,
                   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
        ptrace(PTRACE_SYSCALL, tid, NULL,
               (long)((signo & 0x7f) == SIGTRAP || signo == SIGSTOP ? 0 : signo));
    }
    return status;
}

static int run_trial(long n)
{
    trial->countdown = n;
    trial->armed = false;
    const pid_t child = fork();

    if (child != 0)
        return follow(child);
    alarm(30);
    if (!trial->by_allocation &&
        (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0 || raise(SIGSTOP) != 0))
        _exit(77);
    be_tested();
}

static bool has_leaked(const struct holdings *left, const struct holdings *usual)
{
    const bool memory = left->blocks > usual->blocks || left->mapped_kib > usual->mapped_kib;

    return (memory && !trial->is_first_start) || left->descriptors > usual->descriptors ||
           left->threads > usual->threads || left->timers > 0 || left->files > usual->files;
}

/* Returns the exit status. */
static int fail_each_request(void)
{
    const int clean = run_trial(0);
    const struct holdings usual = trial->left, *left = &trial->left;
    int faults = 0, errors = 0;
    long n = 0;

    if (clean != 0)
        return WIFEXITED(clean) ? WEXITSTATUS(clean) : 1;
    /* How many requests there are varies a little with the samples, so it goes on past the first
     * end. */
    for (int ends = 0; ends<10; ends += trial->countdown> 0) {
        const int status = run_trial(++n);

        errors += trial->errors != 0;
        if (status != 0 || has_leaked(left, &usual)) {
            printf("request %ld (system call %ld): status %#x; %+ld blocks, %+ld KiB, %+ld "
                   "descriptors, %ld timers\n",
                   n, trial->failed_call, status, left->blocks - usual.blocks,
                   left->mapped_kib - usual.mapped_kib, left->descriptors - usual.descriptors,
                   left->timers);
            faults++;
        }
    }
    printf("requests %ld\nerrors %d\n", n, errors);
    return faults != 0;
}

int main(int count, char **arguments)
{
    (void)setvbuf(stdout, NULL, _IONBF, 0); /* a buffer would count as a leak */
    trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    trial->by_allocation = count == 2 && strcmp(arguments[1], "allocations") == 0;
    const int status = fail_each_request();
    trial->is_first_start = true;
    return status != 0 ? status : fail_each_request();
}
