/* C++ names, through the C++ runtime's own demangler, which a C host does not otherwise load. */
#pragma once

#include "src/base/arena.h"

typedef char *demangler(const char *name, char *buffer, size_t *size, int *status);

bool pmcsdk_is_mangled(const char *name);

/* The host's demangler, or else the system's; NULL if there is none. Takes the loader's main lock,
 * so a thread that the host is waiting for must not call it. */
demangler *pmcsdk_find_demangler(void);

/* The readable form of `name`, or `name` itself. Needs a large stack. */
const char *pmcsdk_demangle(demangler *demangle, const char *name, struct arena *arena);
