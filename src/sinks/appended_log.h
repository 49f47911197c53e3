/* Appending to the log as we run.
 *
 * A thread does it that has a table of descriptors of its own. So the host cannot close or redirect
 * the file, it stays open when the host drops its uid, and a slow disk does not hold up the
 * draining. While the disk is full, the epochs add up in the log's window. */
#pragma once

#include "src/settings/outputs.h"

struct log_settings {
    const struct outputs *outputs;
    const char *spool; /* the folder of `pmcsdk record`, or NULL */
    uint64_t limit_bytes;
    size_t memory_bytes; /* PMCSDK_MEMORY, of which the log takes a part */
    bool (*seal)(void);  /* hands the open epoch to the history; false if there is no memory */
    /* NULL unless the log is of the tree: adds what the workers have now. */
    bool (*add_workers)(struct epoch *epoch, bool wants_now);
    bool goes_on; /* the profile is the last one, and so is the file */
};

/* ---- For the holder of the life cycle's lock ---- */

/* Starts the log among the outputs, if there is one. Returns 0 or -errno. */
int pmcsdk_logging_start(const struct log_settings *settings, struct error *error);

/* Ends the thread. What it has not written by then is left out. */
void pmcsdk_logging_stop(void);

/* The new thread has the caller's credentials and namespaces. */
void pmcsdk_logging_pause(void);
void pmcsdk_logging_resume(void);

/* In a forked child, once the history has forgotten its windows. */
void pmcsdk_logging_forget(void);

/* ---- For the service thread ---- */

/* Has a round come soon if `is_behind`, before the recent epochs lose the times of its samples.
 * Returns whether it is time to look up the lines of new code, if `may_name`. Never waits. */
bool pmcsdk_logging_tend(bool is_behind, bool may_name);

/* ---- For a dump ---- */

/* Whether the log is running, or complete. */
bool pmcsdk_logging_is_on(void);

bool pmcsdk_logging_appends_to(const char *path);

/* Adds all that is sealed, and what `now` has unless that is NULL. With `is_last`, nothing but
 * names will follow. */
void pmcsdk_logging_catch_up(bool is_last, const struct epoch *now);

/* Looks up the lines of new code, which may take seconds. */
void pmcsdk_logging_add_lines(void);

/* Returns when all is written, which ends the log after its last catching up. */
int pmcsdk_logging_flush(struct error *error);
