/* What short children leave to `pmcsdk record`, as logs that it adds to the spool. Each returns
 * false, having complained, if it fails. */
#pragma once

#include "src/cli/spool.h"

/* Of the children that have left only a struct brief_life. */
bool log_brief_lives(const struct spool *spool);

/* Of the names of the children's code, so that their logs can be read without its files. */
bool log_names_for_children(const struct spool *spool);
