/* The tool's commands. Each gets its own name as argument 0, and returns the exit status. */
#pragma once

#include "src/base/utf8.h"

/* The last three are what shells and env(1) use. */
enum { EXIT_USAGE = 2, EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

int record_command(int count, char **arguments);

/* Prints "pmcsdk: ..." on stderr, as one line that is safe for a terminal. */
void complain(const char *format, ...) PRINTF_LIKE(1);
