/* From modules and addresses to functions, files and lines. */
#pragma once

#include "src/base/arena.h"
#include "src/modules/address_map.h"
#include "src/profile/profile.h"

/* Fills the profile's program, modules, functions and locations from `location_count` of these. */
void pmcsdk_name_locations(struct profile *profile, const struct location *locations,
                           struct arena *arena);
