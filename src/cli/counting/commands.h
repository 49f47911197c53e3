/* The commands about counters. */
#pragma once

#include "src/cli/tool.h"

/* Ends with a row that has no name. */
extern const struct command counting_commands[];

int stat_command(int count, char **arguments);
int list_command(int count, char **arguments);
int doctor_command(int count, char **arguments);

/* Honours SYSFS_PATH as perf does, so that a copy of another machine's sysfs can be looked at. */
void choose_sysfs(void);

/* The exit status of a command whose work is what it printed on stdout. */
int finish_printing(void);
