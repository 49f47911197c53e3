/* The profiler's own threads. They block every signal, and are never sampled. */
#pragma once

#include "src/kern_iface/sys.h"

#include <pthread.h>

struct own_thread {
    const char *name;
    void (*body)(void *argument);
    void *argument;
    /* Gives the thread a descriptor table of its own, with only a copy of 0, 1 and 2 in it. The
     * files that it opens then cannot be closed, replaced or inherited by the host. */
    bool private_descriptors;
    bool has_deep_stack; /* for demangling */
    bool makes_reports;  /* so its time is no part of the running cost */

    pthread_t handle;
    int slot;
    pid_t tid;
};

/* Returns 0 or -errno. `thread` must outlive the thread. */
int pmcsdk_own_thread_start(struct own_thread *thread);

/* Returns when the kernel, and not only libc, has forgotten the thread. */
void pmcsdk_own_thread_join(struct own_thread *thread);

/* Both of those. Returns 0 or -errno. */
int pmcsdk_own_thread_finish(struct own_thread *thread);

/* Runs `body` with private descriptors and a deep stack, and waits for it. A caller that may start
 * no thread, as at its limit or after unshare(CLONE_NEWPID), runs it itself, with its own
 * descriptors. */
int pmcsdk_own_thread_run(const char *name, void (*body)(void *argument), void *argument);

/* Whether the caller is one of our threads, or is creating one. Signal-safe. */
bool pmcsdk_own_thread_is_caller(void);

bool pmcsdk_own_thread_is(pid_t tid);

/* Whether `tid` is one of our threads, or could be one that is just starting. */
bool pmcsdk_own_thread_may_be(pid_t tid);

unsigned pmcsdk_own_thread_count(void);

/* The CPU time that all our threads have used, ended ones too. Signal-safe. */
uint64_t pmcsdk_own_threads_cpu_ns(bool only_of_reports);

/* In a forked child, which has none of them. */
void pmcsdk_own_threads_forget(void);
