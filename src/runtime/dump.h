/* Writing the profile to its outputs. One dump or rendering runs at a time. */
#pragma once

#include "src/runtime/occasion.h"
#include "src/settings/settings.h"

/* Holds off dumps, while the profile and the outputs are replaced. */
void pmcsdk_dumps_hold(void);
void pmcsdk_dumps_release(void);

/* Holds them off in order to read the profile, unless it fails. */
int pmcsdk_dumps_enter(struct error *error);

/* While they are held: there is a profile now, with those settings. `spool` is NULL, or the folder
 * of `pmcsdk record`. */
void pmcsdk_dumps_configure(const struct settings *settings, const char *spool);

bool pmcsdk_dumps_are_for_tree(void);

/* Starts the log that they call for, if any. With `goes_on`, the profile is the last one.
 * Returns 0 or -errno. */
int pmcsdk_dumps_start_log(bool goes_on, bool is_root, struct error *error);

/* `paths` is NULL for the configured outputs. Tries all, and returns the first failure. */
int pmcsdk_dumps_write(const char *paths, enum dump_occasion occasion, struct error *error);

/* In a forked child, which numbers its own dumps and adds its pid to their names. It has no profile
 * until the second call. */
void pmcsdk_dumps_forget(void);
void pmcsdk_dumps_go_on_in_child(void);
