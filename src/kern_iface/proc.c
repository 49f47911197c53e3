#include "src/kern_iface/proc.h"

#include "src/kern_iface/chunks.h"
#include "src/kern_iface/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static long open_for_reading(const char *path)
{
    return SYS(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

static bool read_and_close(long fd, char *text, size_t size)
{
    if (fd < 0)
        return false;
    const long length = SYS(read, fd, text, size - 1);
    SYS(close, fd);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool pmcsdk_read_file(const char *path, char *text, size_t size)
{
    return read_and_close(open_for_reading(path), text, size);
}

/* The last number on a line of a `status` file, or 0. A long list of groups can put that line
 * anywhere, and the caller's stack may be small, so the file passes through a window. */
static uint64_t status_field(const char *path, const char *label, int base)
{
    enum { OVERLAP = 512, PIECE = 1536 }; /* the line may straddle two reads */
    char window[OVERLAP + PIECE + 1], *at = NULL;
    const long fd = open_for_reading(path);
    uint64_t value = 0;
    long bytes;

    if (fd < 0)
        return 0;
    memset(window, ' ', OVERLAP);
    while (at == NULL && (bytes = SYS(read, fd, window + OVERLAP, PIECE)) > 0) {
        window[OVERLAP + bytes] = '\0';
        at = strstr(window, label);
        at = at != NULL && strchr(at + 1, '\n') != NULL ? at + strlen(label) : NULL;
        if (at == NULL)
            memmove(window, window + bytes, OVERLAP);
    }
    SYS(close, fd);
    while (at != NULL && *at == '\t')
        value = strtoull(at + 1, &at, base);
    return value;
}

/* ---- Threads, as /proc numbers them ---- */

/* /proc has the numbers of the PID namespace that mounted it, which may be one around ours. */
static bool is_foreign(void)
{
    char link[16] = "";

    return SYS(readlinkat, AT_FDCWD, "/proc/self", link, sizeof link - 1) > 0 &&
           strtol(link, NULL, 10) != sys_getpid();
}

static pid_t own_number(pid_t listed)
{
    char path[PROC_PATH_BYTES];

    (void)snprintf(path, sizeof path, "/proc/self/task/%d/status", listed);
    return (pid_t)status_field(path, "\nNSpid:", 10);
}

/* The listed number that a thread had when it was last seen; or NULL for want of memory. */
static pid_t *hint_for(pid_t tid)
{
    static struct chunks hints;
    return chunks_reach(&hints, (struct chunk_shape){sizeof tid, 1024}, (size_t)tid % 65536);
}

struct thread_visit {
    void (*visit)(pid_t tid, void *argument); /* may be NULL */
    void *argument;
    bool is_foreign;
};

static void visit_if_thread(const char *name, void *argument)
{
    const struct thread_visit *threads = argument;
    const pid_t listed = (pid_t)strtol(name, NULL, 10);
    const pid_t tid = listed > 0 && threads->is_foreign ? own_number(listed) : listed;
    pid_t *hint = tid > 0 && threads->is_foreign ? hint_for(tid) : NULL;

    if (hint != NULL)
        STORE(*hint, listed, RELAXED);
    if (tid > 0 && threads->visit != NULL)
        threads->visit(tid, threads->argument);
}

bool pmcsdk_proc_each_thread(void (*visit)(pid_t tid, void *argument), void *argument)
{
    struct thread_visit threads = {visit, argument, is_foreign()};
    return pmcsdk_each_in_folder("/proc/self/task", visit_if_thread, &threads);
}

/* 0, which is no thread's, if it cannot be found. */
static pid_t listed_number(pid_t tid)
{
    if (!is_foreign())
        return tid;
    const pid_t *hint = hint_for(tid);
    for (int tries = 0; hint != NULL && tries < 2; tries++) {
        if (tries != 0)
            pmcsdk_proc_each_thread(NULL, NULL);
        const pid_t listed = LOAD(*hint, RELAXED);
        if (own_number(listed) == tid)
            return listed;
    }
    return 0;
}

void pmcsdk_proc_thread_path(pid_t tid, const char *name, char path[PROC_PATH_BYTES])
{
    (void)snprintf(path, PROC_PATH_BYTES, "/proc/self/task/%d/%s", listed_number(tid), name);
}

int pmcsdk_proc_open_thread_file(pid_t tid, const char *name)
{
    char path[PROC_PATH_BYTES];

    pmcsdk_proc_thread_path(tid, name, path);
    return (int)open_for_reading(path);
}

/* ---- What their files say ---- */

static bool read_thread_file(pid_t tid, const char *name, char *text, size_t size)
{
    return read_and_close(pmcsdk_proc_open_thread_file(tid, name), text, size);
}

/* Field `number`, from 3 up, of a `stat` file. The name before them may hold spaces and ')'. */
static uint64_t stat_field(const char *text, int number)
{
    const char *field = strrchr(text, ')');

    for (int i = 2; field != NULL && i < number; i++)
        field = strchr(field + 1, ' ');
    return field != NULL ? strtoull(field, NULL, 10) : 0;
}

unsigned pmcsdk_proc_thread_count(void)
{
    struct stat folder;

    /* It has a link for each thread, besides "." and its own name. */
    return stat("/proc/self/task", &folder) == 0 ? (unsigned)excess(folder.st_nlink, 2) : 0;
}

bool pmcsdk_proc_thread_name(pid_t tid, char name[THREAD_NAME_BYTES])
{
    char line[THREAD_NAME_BYTES + 1] = {0};

    if (!read_thread_file(tid, "comm", line, sizeof line))
        return false;
    line[strlen(line) - 1] = '\0';
    memcpy(name, line, THREAD_NAME_BYTES);
    return true;
}

signal_set pmcsdk_proc_blocked_signals(pid_t tid)
{
    char path[PROC_PATH_BYTES];

    pmcsdk_proc_thread_path(tid, "status", path);
    return signals_of_bits(status_field(path, "\nSigBlk:", 16));
}

uint64_t pmcsdk_proc_pending_signals(void)
{
    return status_field("/proc/thread-self/status", "\nSigQ:", 10);
}

uint64_t pmcsdk_proc_seccomp_filters(void)
{
    return status_field("/proc/thread-self/status", "\nSeccomp_filters:", 10);
}

bool pmcsdk_proc_is_runnable(pid_t tid)
{
    char text[64];
    const char *name_end =
        read_thread_file(tid, "stat", text, sizeof text) ? strrchr(text, ')') : NULL;

    return name_end != NULL && strncmp(name_end, ") R", 3) == 0;
}

/* The file has the time on a CPU, the wait for one, and the turns. Where the kernel does not count
 * them, all are 0. */
uint64_t pmcsdk_proc_queued_ns(pid_t tid)
{
    char text[80], *rest;

    if (!read_thread_file(tid, "schedstat", text, sizeof text) || strchr(text, ' ') == NULL)
        return QUEUED_UNKNOWN;
    const uint64_t ns = strtoull(strchr(text, ' '), &rest, 10);
    return strtoull(rest, NULL, 10) != 0 ? ns : QUEUED_UNKNOWN;
}

/* Not preadv(): a seccomp filter that allows a dump at all allows this. */
static long read_at(int fd, void *out, size_t bytes, uintptr_t offset)
{
    if (ARCH_PAIRS_REGISTERS && IS_BIG_ENDIAN)
        return SYS(pread64, fd, out, bytes, 0, 0, offset);
    return SYS(pread64, fd, out, bytes, offset, ARCH_PAIRS_REGISTERS ? offset : 0, 0);
}

bool pmcsdk_proc_shows_waits(void)
{
    struct stat file;

    return fstatat(AT_FDCWD, "/proc/thread-self/syscall", &file, 0) == 0 &&
           (file.st_uid == geteuid() || geteuid() == 0);
}

/* A wait with a timeout goes on under another number after a stop or a debugger. */
static bool may_be_futex(long call)
{
#ifdef SYS_futex_time64
    if (call == SYS_futex_time64)
        return true;
#endif
    return call == SYS_futex || call == SYS_restart_syscall;
}

/* The line is "running"; or a call's number, its six arguments unless that is -1, the stack pointer
 * and the program counter. */
int pmcsdk_proc_read_wait(int fd, struct thread_wait *wait)
{
    char text[256] = {0}, *next = text;
    const long length = read_at(fd, text, sizeof text - 1, 0);
    const long call = strtol(text, &next, 10);
    uintptr_t words[8] = {0};
    size_t count = 0;

    while (*next == ' ' && count < COUNT_OF(words))
        words[count++] = (uintptr_t)strtoull(next + 1, &next, 16);
    if (count < 2)
        return length < 0 ? (int)length : text[0] == 'r' ? -EAGAIN : -EIO;
    *wait = (struct thread_wait){words[count - 2],
                                 words[count - 1],
                                 may_be_futex(call) ? words[0] : 0,
                                 (uint32_t)words[2],
                                 words[3] != 0,
                                 (words[1] & (uint32_t)FUTEX_CMD_MASK) == FUTEX_LOCK_PI};
    return wait->sp != 0 ? 0 : -ESRCH;
}

/* Not "self", whose memory is gone once the main thread has ended. */
int pmcsdk_proc_open_memory(void)
{
    return (int)open_for_reading("/proc/thread-self/mem");
}

size_t pmcsdk_proc_read_memory(int fd, void *out, uintptr_t address, size_t bytes)
{
    const long length = read_at(fd, out, bytes, address);
    return length > 0 ? (size_t)length : 0;
}

bool pmcsdk_proc_main_has_ended(void)
{
    char byte;

    /* "self" is the main thread, which has no executable once it has ended. */
    return SYS(readlinkat, AT_FDCWD, "/proc/self/exe", &byte, 1) == -ENOENT &&
           pmcsdk_proc_thread_count() != 0;
}

static uint64_t process_stat_field(pid_t pid, int number)
{
    char path[PROC_PATH_BYTES], text[512];

    (void)snprintf(path, sizeof path, "/proc/%d/stat", pid);
    return pmcsdk_read_file(pid != 0 ? path : "/proc/self/stat", text, sizeof text)
               ? stat_field(text, number)
               : 0;
}

pid_t pmcsdk_proc_parent(pid_t pid)
{
    return (pid_t)process_stat_field(pid, 4);
}

uint64_t pmcsdk_proc_start_time(pid_t pid)
{
    return process_stat_field(pid, 22);
}

bool pmcsdk_proc_maps_mention(pid_t pid, const char *text)
{
    enum { OVERLAP = 64 }; /* the text may straddle two reads */
    char path[PROC_PATH_BYTES], window[OVERLAP + 2048] = {0};
    bool found = false;
    long bytes;

    (void)snprintf(path, sizeof path, "/proc/%d/maps", pid);
    const long fd = open_for_reading(path);
    if (fd < 0)
        return false;
    while (!found && (bytes = SYS(read, fd, window + OVERLAP, sizeof window - OVERLAP)) > 0) {
        found = memmem(window, OVERLAP + (size_t)bytes, text, strlen(text)) != NULL;
        memmove(window, window + bytes, OVERLAP);
    }
    SYS(close, fd);
    return found;
}
