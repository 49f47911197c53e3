/* Starting, stopping, forking and exiting. */
#pragma once

#include "src/base/error.h"
#include "src/settings/endpoint.h"

#include <pmcsdk/pmcsdk.h>
#include <sys/types.h>

/* What `pmcsdk record` tells the library that it preloads. */
struct recording {
    pid_t command;         /* any other process is a child */
    const char *directory; /* where the tool was run */
    const char *spool;     /* the tool's folder for logs */
    const char *mailbox;   /* or NULL */
};

/* `recording` is NULL for the program's own start, and `calls` are for the endpoint. These return 0
 * or -errno. */
int pmcsdk_life_start(const struct pmcsdk_options *options, const struct recording *recording,
                      const struct endpoint *calls, struct error *error);
int pmcsdk_life_stop(struct error *error);
int pmcsdk_life_reset(struct error *error);
int pmcsdk_life_configure(const struct pmcsdk_options *options, struct error *error);
int pmcsdk_life_watch(const char *name, const volatile void *address, size_t bytes,
                      struct error *error);

/* Whether the profiler is running in this very process, and not in the one that it was copied from.
 * Signal-safe. */
bool pmcsdk_life_is_running(void);

/* Whether the caller is a fork handler of the host's that runs between ours. */
bool pmcsdk_life_is_forking(void);

/* In a child that skipped the fork handlers, does their work now. Not for a vfork() child. */
void pmcsdk_life_catch_up(void);

/* Under `pmcsdk record`, writes the outputs of a process that ends without exit(). Signal-safe. */
void pmcsdk_life_end_abruptly(void);

/* Leaves the process without our thread until it is resumed, which the caller must do if this
 * returns true. The new thread has the caller's credentials and namespaces. */
bool pmcsdk_life_pause(void);
void pmcsdk_life_resume(void);

/* In its place, in a child that was made during the pause. */
void pmcsdk_life_resume_in_child(bool catch_up);
