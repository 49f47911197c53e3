/* The service thread: drains the buffers, tends the threads and signals, and has dumps written.
 * The caller of start and stop holds the life cycle's lock. */
#pragma once

#include "src/base/error.h"

#include <sys/types.h>

int pmcsdk_service_start(struct error *error);

/* Before that, in a child: the thread first waits a moment, unless it is needed. It leaves the
 * trial of the unwinder to the ancestor. */
void pmcsdk_service_begin_with_nap(void);

/* Signal-safe. */
bool pmcsdk_service_is_napping(void);

/* The same, with a warning in place of a failure. */
void pmcsdk_service_resume(void);

/* Both wait for a dump in progress. At a stop, the thread's last act is to close the profile. */
void pmcsdk_service_pause(void);
void pmcsdk_service_stop(void);

/* 0 if it is not running. Signal-safe. */
pid_t pmcsdk_service_tid(void);

/* Has a worker send its last letter, and the final outputs written. Waits for as long as that makes
 * progress: the caller may be a signal handler that has interrupted the holder of a lock.
 * Signal-safe. */
void pmcsdk_service_last_dump(bool with_outputs);

/* The same, when the service thread is not running. Not signal-safe. */
void pmcsdk_service_last_dump_unaided(void);

/* In a forked child. */
void pmcsdk_service_forget(void);
