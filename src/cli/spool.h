/* The temporary folder in which recorded processes leave their logs. */
#pragma once

#include "src/cli/log_input.h"

#include <limits.h>

struct spool {
    char outer[PATH_MAX / 4];
    char path[PATH_MAX / 2];
};

/* Prints the cause of a failure. */
bool spool_create(struct spool *spool);

/* Whether the library was loaded into any process. */
bool spool_was_reached(const struct spool *spool);

/* Unusable if `arena` has failed. */
struct paths spool_logs(const struct spool *spool, struct arena *arena);

void spool_remove(const struct spool *spool);
