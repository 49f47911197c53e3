/* Making the C++ names of a profile readable. */
#pragma once

#include "src/modules/demangle.h"
#include "src/profile/profile.h"

bool pmcsdk_has_mangled_names(const struct profile *profile);

/* Needs a large stack. */
void pmcsdk_make_names_readable(struct profile *profile, demangler *demangle, struct arena *arena);
