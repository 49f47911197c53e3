/* Writing the profile to its outputs. One dump or rendering runs at a time. */
#pragma once

#include "src/runtime/outputs.h"

enum dump_occasion {
    DUMP_ASKED,      /* with no outputs configured, writes the default ones */
    DUMP_SIGNALLED,  /* the same, and says so on stderr; the caller is a dump's thread */
    DUMP_FINAL,      /* with none configured, writes nothing */
    DUMP_NAMES,      /* only gives the log the lines of new code; the caller is such a thread */
    DUMP_END_OF_LOG, /* only completes the log */
    DUMP_WINDOW,     /* only ends a window of PMCSDK_INTERVAL; the caller is such a thread */
};

static inline bool dump_is_on_own_thread(enum dump_occasion occasion)
{
    return occasion == DUMP_SIGNALLED || occasion == DUMP_NAMES || occasion == DUMP_WINDOW;
}

/* Most children only wait or execute something, and would leave a litter of empty reports. */
static inline bool is_idle_child(const struct outputs *outputs, const struct profile *profile)
{
    return outputs->add_pid && profile->stack_count == 0 && profile->scope_count == 0;
}

/* Holds off dumps, while the profile and the outputs are replaced. */
void pmcsdk_dumps_hold(void);
void pmcsdk_dumps_release(void);

/* Holds them off in order to read the profile, unless it fails. */
int pmcsdk_dumps_enter(struct error *error);

/* While they are held: there is a profile now, for `outputs`. `spool` is NULL, or the folder of
 * `pmcsdk record`. */
void pmcsdk_dumps_configure(const struct outputs *outputs, const char *spool);

/* Starts the log that they call for, if any. Returns 0 or -errno. */
int pmcsdk_dumps_start_log(struct error *error);

/* `paths` is NULL for the configured outputs. Tries all, and returns the first failure. */
int pmcsdk_dumps_write(const char *paths, enum dump_occasion occasion, struct error *error);

/* In a forked child, which numbers its own dumps and adds its pid to their names. */
void pmcsdk_dumps_after_fork(bool has_profile);
