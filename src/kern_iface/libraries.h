/* Loading shared libraries at run time. None is ever unloaded. */
#pragma once

typedef void any_function(void);

/* dlopen(), apart from the host's own libraries. A name may begin with "$ORIGIN/". */
void *pmcsdk_open_library(const char *name);

/* One that a tree for musl has brought along, or else the system's. */
void *pmcsdk_open_dependency(const char *name);

/* dlsym() for a function, which ISO C has no cast for. */
any_function *pmcsdk_find_function(void *library, const char *name);
