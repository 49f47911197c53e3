/* What all the tool's commands share. */
#pragma once

#include "src/base/utf8.h"

#include <getopt.h>
#include <stdio.h>

/* The last three are what shells and env(1) use. */
enum { EXIT_USAGE = 2, EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* In place of an exit status, from a step after which the command goes on. */
enum { GO_ON = -1 };

struct command {
    const char *name;
    const char *purpose;
    /* Gets its own name as argument 0, and returns the exit status. */
    int (*run)(int count, char **arguments);
};

/* Prints "pmcsdk: ..." on stderr, as one line that is safe for a terminal. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* A file without a name, in TMPDIR, which tmpfile() would ignore. NULL after a complaint. */
FILE *open_temporary(void);

/* Whether both paths lead to the same file, which exists. */
bool are_one_file(const char *a, const char *b);

/* getopt_long(), which complains of an unknown flag or a missing value and then returns '?'.
 * `letters` must begin with ":", "+:" or "-:". */
int next_flag(int count, char **arguments, const char *letters, const struct option *long_forms);
