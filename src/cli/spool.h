/* The temporary folder in which recorded processes leave their reports. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct spool {
    char outer[PATH_MAX / 4];
    char path[PATH_MAX / 2];
};

/* Prints the cause of a failure. */
bool spool_create(struct spool *spool);

/* Whether the library was loaded into any process. */
bool spool_was_reached(const struct spool *spool);

/* Prints the reports of the busiest processes on stderr, and returns how many there were. */
unsigned spool_print_reports(const struct spool *spool);

void spool_remove(const struct spool *spool);
