/* From an epoch to a profile. */
#pragma once

#include "src/analysis/profile.h"
#include "src/model/filter.h"

/* Leaves out what nothing refers to, and puts the rest in order. `filter` is the one that the epoch
 * was read with, and `warning` one more for the report; either may be NULL. The profile lives in
 * `arena`, and needs the epoch. Returns false if memory ran out. */
bool pmcsdk_make_profile(struct epoch *epoch, const struct filter *filter, const char *warning,
                         struct arena *arena, struct profile *profile);
