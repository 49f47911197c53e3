/* The temporary folder in which recorded processes leave their logs. */
#pragma once

#include "src/cli/log_input.h"

#include <limits.h>
#include <sys/types.h>

struct spool_folder {
    char outer[PATH_MAX / 4]; /* "" if it was not made */
    char path[PATH_MAX / 2];
};

struct spool {
    struct spool_folder main, spare;
    int failures_fd;
};

/* Prints the cause of a failure. */
bool spool_create(struct spool *spool);

/* Whether the library was loaded into any process. */
bool spool_was_reached(const struct spool *spool);

/* How many processes have a log that stopped being written; `code` is the last errno. Call it once.
 */
unsigned spool_count_failures(const struct spool *spool, int *code);

/* A profiled process that still runs, or 0. One in a session of its own, as a daemon is, comes
 * first. */
pid_t spool_find_survivor(const struct spool *spool);

/* Unusable if `arena` has failed. */
struct paths spool_logs(const struct spool *spool, struct arena *arena);

void spool_remove(struct spool *spool);

/* The folder for a log of the tool's own. */
const char *spool_with_room(const struct spool *spool);
