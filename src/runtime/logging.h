/* Appending to the log as we run.
 *
 * A thread does it that has a table of descriptors of its own. So the host cannot close or redirect
 * the file, it stays open when the host drops its uid, and a slow disk does not hold up the
 * draining. While the disk is full, the totals wait in the store. */
#pragma once

#include "src/profile/collector.h"
#include "src/profile/naming.h"
#include "src/runtime/outputs.h"

/* ---- For the holder of the life cycle's lock ---- */

/* Starts the log among `outputs`. With `spool`, the folder of `pmcsdk record`, there is always one.
 * Returns 0 or -errno. */
int pmcsdk_logging_start(const struct outputs *outputs, const char *spool, struct error *error);

/* Ends the thread. What it has not written by then is left out. */
void pmcsdk_logging_stop(void);

/* The new thread has the caller's credentials and namespaces. */
void pmcsdk_logging_pause(void);
void pmcsdk_logging_resume(void);

/* In a forked child. */
void pmcsdk_logging_forget(void);

/* ---- For the service thread ---- */

/* Wakes the log's thread if samples or marks are piling up. Returns whether it is time to look up
 * the lines of new code, if `may_name`. Never waits. */
bool pmcsdk_logging_tend(bool may_name);

/* ---- For a dump ---- */

/* Whether the log is running or complete. With `path`, whether it is that file too. */
bool pmcsdk_logging_covers(const char *path);

/* Brings the log up to date, and gives the very same data to `also`, which may be NULL. With
 * `is_last`, nothing but names will follow. */
void pmcsdk_logging_catch_up(bool is_last, collection_reader *also, void *argument);

/* The locations that lack their final names. */
struct naming pmcsdk_logging_unnamed(struct arena *arena);

/* `cpu_ns` is what it took to find them. */
void pmcsdk_logging_add_names(const struct naming *naming, uint64_t cpu_ns);

/* Returns when all is written, which ends the log after its last catching up. */
int pmcsdk_logging_flush(struct error *error);
