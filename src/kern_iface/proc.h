/* What /proc says about this process. It may be missing, as in a chroot, so everything can fail.
 * Threads have the ids that the process knows them by, even if /proc is another PID namespace's.
 * Nothing here calls malloc() or is a cancellation point. */
#pragma once

#include "src/kern_iface/sys.h"

enum { THREAD_NAME_BYTES = 16, PROC_PATH_BYTES = 64 };

/* Reads the start of a file as a string. */
bool pmcsdk_read_file(const char *path, char *text, size_t size);

/* How many threads there are, or 0. Opens no descriptor. */
unsigned pmcsdk_proc_thread_count(void);

bool pmcsdk_proc_each_thread(void (*visit)(pid_t tid, void *argument), void *argument);

/* Leaves `name` alone on failure. */
bool pmcsdk_proc_thread_name(pid_t tid, char name[THREAD_NAME_BYTES]);

/* The signals that a thread blocks; none on failure. */
signal_set pmcsdk_proc_blocked_signals(pid_t tid);

/* How much of the limit on pending signals all processes of this user have taken; 0 on failure. */
uint64_t pmcsdk_proc_pending_signals(void);

/* How many filters the calling thread has; 0 on failure, and before Linux 5.9. */
uint64_t pmcsdk_proc_seccomp_filters(void);

bool pmcsdk_proc_is_runnable(pid_t tid);

/* How long a thread has waited for a CPU, without a wait that is not over yet. */
#define QUEUED_UNKNOWN UINT64_MAX
uint64_t pmcsdk_proc_queued_ns(pid_t tid);

/* The path of /proc/self/task/TID/NAME. */
void pmcsdk_proc_thread_path(pid_t tid, const char *name, char path[PROC_PATH_BYTES]);

/* Opens that for reading. Returns the descriptor or -errno. */
int pmcsdk_proc_open_thread_file(pid_t tid, const char *name);

/* Where a thread entered the kernel, by a system call or a fault. */
struct thread_wait {
    uintptr_t sp, pc;
    uintptr_t futex; /* that it waits on; 0 in any other call */
    uint32_t value;  /* that the futex was to have */
    bool has_timeout;
    bool lends_priority;
};

/* Whether the caller may read its threads' `syscall` files. Opens no descriptor. */
bool pmcsdk_proc_shows_waits(void);

/* Reads a thread's `syscall` file. Returns 0; -EAGAIN if it is running or runnable; -ESRCH if it
 * has ended; or another -errno. The kernel may wait a tick for a thread that is just going to
 * sleep. */
int pmcsdk_proc_read_wait(int fd, struct thread_wait *wait);

/* Opens this process's memory for reading. Returns the descriptor or -errno. */
int pmcsdk_proc_open_memory(void);

/* Reads through that file, and returns how many bytes were there. */
size_t pmcsdk_proc_read_memory(int fd, void *out, uintptr_t address, size_t bytes);

/* Whether main() has called pthread_exit(). Its thread is then still counted and listed. */
bool pmcsdk_proc_main_has_ended(void);

/* The parent of a process, or with 0 of this one, as /proc numbers it; or 0. */
pid_t pmcsdk_proc_parent(pid_t pid);

/* When such a process started, in clock ticks since the boot; or 0. */
uint64_t pmcsdk_proc_start_time(pid_t pid);

/* Whether the name of some mapping of a process holds `text`, which is under 64 bytes long. */
bool pmcsdk_proc_maps_mention(pid_t pid, const char *text);
