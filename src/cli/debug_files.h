/* Naming, on this machine, the code that a log's own process could not. */
#pragma once

#include "src/cli/log_input.h"

/* Looks by build id where the program ran from, in the system's debug folder, and at any depth in
 * `folders`. Call it before the builder finishes. */
void name_from_debug_files(struct builder *builder, struct paths folders);
