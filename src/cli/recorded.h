/* The outputs of `pmcsdk record`, from the logs that its processes have left in the spool. */
#pragma once

#include "src/cli/spool.h"
#include "src/settings/outputs.h"

enum recorded { RECORDED_WRITTEN, RECORDED_NOTHING, RECORDED_NOT_WRITTEN };

/* Writes each path without %p for all processes together, or with no outputs prints that report on
 * stderr. A path with %p is written for each process that did not live to write it. With
 * `has_windows`, the processes have written all but the log themselves. Complains of a failure. */
enum recorded write_recorded(const struct spool *spool, const struct outputs *outputs,
                             pid_t command, bool has_windows);
