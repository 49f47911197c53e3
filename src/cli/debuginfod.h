/* Files by build id, from the servers in DEBUGINFOD_URLS. Only the tool asks, and never a host. */
#pragma once

#include <limits.h>
#include <stdbool.h>

bool has_debuginfod(void);

/* These give the path of a copy in libdebuginfod's cache. */
bool fetch_debug_file(const char *build_id, char path[PATH_MAX]);
bool fetch_source_file(const char *build_id, const char *name, char path[PATH_MAX]);
