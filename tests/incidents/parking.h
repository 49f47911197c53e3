/* Threads that go to a known place and stay there. */
#pragma once

#include "tests/hosts/host.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs `body` on a new thread of that name, and returns once that has blocked. */
pthread_t park(const char *name, void (*body)(void *), void *argument);

/* Returns once the thread is asleep, and has not run between two looks. */
void await_blocked(pid_t tid);

/* In a system call that no wrapper restarts: any signal fails the scenario. */
__attribute__((noreturn)) void stay(void);

/* Appends what pmcsdk_render() gives for the path's extension. */
void render_to(const char *path);

/* Writes now.threads, now.json, now.txt and now.pmclog, and ends the process with its threads where
 * they are. */
__attribute__((noreturn)) void dump_and_leave(void);

#ifdef __cplusplus
}
#endif
