/* The names of C++ and Rust. */
#pragma once

#include "src/base/arena.h"

/* The readable form of `name`, or `name` itself. What follows a space or an @ stays. Needs a large
 * stack. */
const char *pmcsdk_demangle(const char *name, struct arena *arena);
