/* A host is a program to be profiled: `host SCENARIO` runs one, and exits. A scenario checks what
 * it can see from inside with REQUIRE, and prints what it measured as facts; the test checks the
 * rest. */
#pragma once

#include "libc_gaps.h"

#include <errno.h>
#include <fcntl.h>
#include <pmcsdk/pmcsdk.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps a function whole and apart, so that a test can look for its name. */
#ifdef __clang__
#define DISTINCT __attribute__((noinline))
#else
#define DISTINCT __attribute__((noipa))
#endif

#define REQUIRE(condition) require(condition, #condition, __FILE__, __LINE__)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define SCENARIO(name)                                                                             \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void offer_##name(void)                                    \
    {                                                                                              \
        offer_scenario(#name, name);                                                               \
    }                                                                                              \
    DISTINCT static void name(void)

/* Repeats a statement until this thread has used so much more CPU. */
#define FOR_CPU_MS(ms) for (const double until_ms = cpu_ms() + (ms); cpu_ms() < until_ms;)

void offer_scenario(const char *name, void (*run)(void));
__attribute__((noreturn)) void fail_requirement(const char *condition, const char *file, int line);

static inline void require(bool holds, const char *condition, const char *file, int line)
{
    if (!holds)
        fail_requirement(condition, file, line);
}

void start_profiler(void);
void fact(const char *name, double value);
void fact_unless(bool holds, const char *name, double value);

/* Call it before changing to another user, who may not reach a cross build's libunwind. */
void load_libunwind(void);

/* The monotonic clock, and this thread's CPU clock. */
int64_t now_us(void);
double now_ms(void);
double cpu_ms(void);

void spin(long rounds);

/* Computes in user mode, and returns how long that really took. */
double work(double ms);

pthread_t launch(void *(*routine)(void *), void *argument);
void name_thread(const char *name);
void await_success(pid_t child);
void fork_once(void); /* and waits for the child, which ends at once */
void block_everything(void);

/* Puts on every thread a seccomp filter with that verdict on perf_event_open and process_vm_readv.
 */
void filter_perf_and_peeking(unsigned verdict);

/* Waits until another thread sets the flag. */
void await_flag(const bool *flag);
void set_flag(bool *flag);
bool is_set(const bool *flag);

/* Fails the scenario if the file has not appeared in 100 s. */
void await_file(const char *path);

/* Runs `body` on a stack of that size, above a guard page. */
void run_on_fiber(void (*body)(void), size_t stack_bytes);

/* A file beside this program. Valid until the next call. */
const char *sibling_path(const char *name);

int count_entries(const char *folder);
int count_perf_descriptors(void);
int count_timers(void);
double resident_kib(void);
double most_resident_kib(void); /* so far */

#ifdef __cplusplus
}
#endif
