/* What to say about a name that nothing has. */
#pragma once

#include "src/events/syntax.h"

/* Fails with -ENOENT, and the nearest of all the names that this machine knows. */
int pmcsdk_refuse_unknown(const struct spelling *spelling, struct error *error);
