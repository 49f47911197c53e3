/* Writing the profile to its outputs.
 *
 * The work is done by a short-lived thread with descriptors of its own. So the caller's stack may
 * be small, the host may close or reuse any descriptor meanwhile, and the service thread goes on
 * draining while debug files are read. One dump runs at a time. */
#pragma once

#include "src/runtime/outputs.h"

enum dump_occasion {
    DUMP_ASKED,      /* with no outputs configured, writes the default ones */
    DUMP_SIGNALLED,  /* the same, and says so on stderr; the caller is already such a thread */
    DUMP_FINAL,      /* with none configured, writes nothing */
    DUMP_NAMES,      /* only gives the log the lines of new code; the caller is such a thread */
    DUMP_END_OF_LOG, /* only completes the log */
};

/* Holds off dumps, while the profile and the outputs are replaced. */
void pmcsdk_dumps_hold(void);
void pmcsdk_dumps_release(void);

/* While they are held: there is a profile now, for `outputs`. `spool` is NULL, or the folder of
 * `pmcsdk record`. */
void pmcsdk_dumps_configure(const struct outputs *outputs, const char *spool);

/* Starts the log that they call for, if any. Returns 0 or -errno. */
int pmcsdk_dumps_start_log(struct error *error);

/* `paths` is NULL for the configured outputs. Tries all, and returns the first failure. */
int pmcsdk_dumps_write(const char *paths, enum dump_occasion occasion, struct error *error);

/* In a forked child, which numbers its own dumps and adds its pid to their names. */
void pmcsdk_dumps_after_fork(bool has_profile);
