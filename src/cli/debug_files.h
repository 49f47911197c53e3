/* Naming, on this machine, the code that a log's own process could not. */
#pragma once

#include "src/base/arena.h"
#include "src/cli/log_input.h"
#include "src/symbols/query.h"

/* Looks for each job's files by build id: where the program ran from, in the system's debug folder,
 * at any depth in `folders`, and by debuginfod. Where it finds none, `innermost` stays NULL. The
 * answers live in `arena`, which fails if memory is short. Returns whether any file under `folders`
 * was used. */
bool name_from_debug_files(struct symbol_job *jobs, size_t count, struct paths folders,
                           struct arena *arena);
