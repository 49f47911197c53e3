/* A profile of everything collected so far. Call these on a thread of our own, in this order. */
#pragma once

#include "src/base/arena.h"
#include "src/modules/demangle.h"
#include "src/profile/profile.h"

/* Copies the data, which stops no thread of the host, and then names the code. If `arena` has
 * failed afterwards, the profile is unusable. Returns whether any name needs demangling. */
bool pmcsdk_snapshot(struct profile *profile, struct arena *arena);

void pmcsdk_snapshot_demangle(struct profile *profile, demangler *demangle, struct arena *arena);
