/* usage: faults allocations|system_calls some|sites|every
 * Fails one such request of a start, a thread's arming, a dump and a stop after another, each in a
 * fresh process. That must end in an error or a warning or in nothing worse than fewer names, and
 * afterwards a clean run must work and leave no more behind than it does when nothing has failed.
 *
 * Most requests come from a few loops. So `sites` fails the 1st, 8th, 64th... request at each site,
 * and only `every` fails each one. `some` is like `sites`, for a third of the system calls. */
#include "tests/hosts/assembly.h"
#include "tests/hosts/libc_gaps.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <malloc.h>
#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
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

enum { SITE_BITS = 15, SITES = 1 << SITE_BITS, USUAL_STRIDE = 8 };

/* Shared with the process under test. */
static struct {
    uint32_t requests[SITES]; /* in this trial */
    uint32_t next_to_fail[SITES];
    uint32_t stride;    /* the factor from one of those to the next; 1 for every request */
    uint32_t site_step; /* only the sites that this divides are tried */
    bool armed, has_failed, by_allocation;
    bool is_first_start; /* only it loads libunwind, and the loader's own failures do leak */
    long failed_call;
    uintptr_t failed_pc;
    int errors;
    struct holdings left;
} * trial;

/* A site is an instruction at one depth of the stack, which tells most of its callers apart. Only
 * the offsets within a page are the same in each trial. */
static uint32_t site_of(uintptr_t pc, uintptr_t sp)
{
    return (uint32_t)((pc & 0xfff) << 12 | (sp & 0xfff)) * 2654435761U >> (32 - SITE_BITS);
}

static bool is_due(uintptr_t pc, uintptr_t sp)
{
    const uint32_t site = site_of(pc, sp);

    if (!__atomic_load_n(&trial->armed, __ATOMIC_RELAXED) || site % trial->site_step != 0)
        return false;
    const uint32_t request = __atomic_add_fetch(&trial->requests[site], 1, __ATOMIC_RELAXED);
    if (request < trial->next_to_fail[site] ||
        __atomic_exchange_n(&trial->has_failed, true, __ATOMIC_RELAXED))
        return false;
    trial->next_to_fail[site] = trial->stride > 1 ? request * trial->stride : request + 1;
    trial->failed_pc = pc;
    return true;
}

/* ---- The allocator ---- */

#ifdef __GLIBC__
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
#else
#define LIBCS(name) ((__typeof__(&(name)))(uintptr_t)dlsym(RTLD_NEXT, #name))
#define __libc_malloc LIBCS(malloc)
#define __libc_realloc LIBCS(realloc)
#define __libc_free LIBCS(free)

/* musl's own would come back to malloc(). */
static void *__libc_calloc(size_t count, size_t size)
{
    void *block = __libc_malloc(count * size);
    return block != NULL ? memset(block, 0, count * size) : NULL;
}
#endif

static long live_blocks;

static bool must_fail(const void *caller)
{
    if (trial == NULL || !trial->by_allocation ||
        !is_due((uintptr_t)caller, (uintptr_t)__builtin_frame_address(0)))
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
    return must_fail(__builtin_return_address(0)) ? NULL : counted(__libc_malloc(size), 1);
}

void *calloc(size_t count, size_t size)
{
    return must_fail(__builtin_return_address(0)) ? NULL : counted(__libc_calloc(count, size), 1);
}

void *realloc(void *block, size_t size)
{
    return must_fail(__builtin_return_address(0))
               ? NULL
               : counted(__libc_realloc(block, size), block == NULL);
}

void free(void *block)
{
    __libc_free(counted(block, -1));
}

/* libc's debug file, where it is installed, would make each trial several times as slow. */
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
    for (volatile long i = 0; i < 1000000;)
        i = i + 1;
    return unused;
}

static int checked(int result)
{
    if (result > 0 || (result < 0 && pmcsdk_last_error()[0] == '\0'))
        abort();
    if (result != 0 && !__atomic_load_n(&trial->armed, __ATOMIC_RELAXED))
        (void)fprintf(stderr, "%s\n", pmcsdk_last_error());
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

/* After that, glibc may never again find a library that was already loaded. All that we can do is
 * to fail each start with its message. */
static bool has_failed_in_the_loader(void)
{
    Dl_info place;

    return trial->by_allocation && dladdr((void *)trial->failed_pc, &place) != 0 &&
           (uintptr_t)place.dli_fbase == getauxval(AT_BASE);
}

__attribute__((noreturn)) static void be_tested(void)
{
    mallopt(M_ARENA_MAX, 1);
    (void)pmcsdk_dump(NULL); /* the first failure allocates its message, for good */
    if (!trial->is_first_start && (pmcsdk_start(NULL) != 0 || pmcsdk_stop() != 0))
        exit(1);
    if (!trial->by_allocation &&
        (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0 || raise(SIGSTOP) != 0))
        _exit(77);
    __atomic_store_n(&trial->armed, true, __ATOMIC_RELAXED);
    trial->errors = run_cycle();
    __atomic_store_n(&trial->armed, false, __ATOMIC_RELAXED);
    /* An ended thread is listed until the tracer has reaped it, and a start would map it a state.
     */
    while (entries_in("/proc/self/task") > 3)
        usleep(100);
    if (run_cycle() != 0)
        exit(!has_failed_in_the_loader());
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

static pid_t victim;

static void at_system_call(pid_t tid)
{
    struct __ptrace_syscall_info stop = {0};

    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof stop, &stop);
    const long call = (long)stop.entry.nr;
    if (tid == victim) {
        victim = 0;
        set_call_error(tid, error_for(trial->failed_call));
    } else if (stop.op == PTRACE_SYSCALL_INFO_ENTRY && error_for(call) != 0 &&
               !only_asks(call, (unsigned)stop.entry.args[1]) &&
               is_due((uintptr_t)stop.instruction_pointer + (uintptr_t)call,
                      (uintptr_t)stop.stack_pointer)) {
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
        ptrace(trial->has_failed && tid != victim ? PTRACE_CONT : PTRACE_SYSCALL, tid, NULL,
               (long)((signo & 0x7f) == SIGTRAP || signo == SIGSTOP ? 0 : signo));
    }
    return status;
}

static int run_trial(bool with_a_failure)
{
    memset(trial->requests, 0, sizeof trial->requests);
    trial->has_failed = !with_a_failure;
    trial->armed = false;
    const pid_t child = fork();

    if (child != 0)
        return follow(child);
    alarm(30);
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
    const int clean = run_trial(false);
    const struct holdings usual = trial->left, *left = &trial->left;
    int faults = 0, errors = 0;
    long n = 0;

    if (clean != 0)
        return WIFEXITED(clean) ? WEXITSTATUS(clean) : 1;
    memset(trial->next_to_fail, 0, sizeof trial->next_to_fail);
    /* The requests vary a little with the samples, so it goes on past the first trial in which none
     * was left to fail. */
    for (int ends = 0; ends < 3; ends += !trial->has_failed) {
        const int status = run_trial(true);

        n += trial->has_failed;
        errors += trial->errors != 0;
        if (status != 0 || has_leaked(left, &usual)) {
            printf("request at %#zx (system call %ld): status %#x; %+ld blocks, %+ld KiB, %+ld "
                   "descriptors, %ld timers\n",
                   (size_t)trial->failed_pc, trial->failed_call, status,
                   left->blocks - usual.blocks, left->mapped_kib - usual.mapped_kib,
                   left->descriptors - usual.descriptors, left->timers);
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
    if (count != 3)
        return 2;
    trial->by_allocation = strcmp(arguments[1], "allocations") == 0;
    trial->stride = strcmp(arguments[2], "every") == 0 ? 1 : USUAL_STRIDE;
    trial->site_step = strcmp(arguments[2], "some") == 0 && !trial->by_allocation ? 3 : 1;
    const int status = fail_each_request();
    trial->is_first_start = true;
    return status != 0 ? status : fail_each_request();
}
