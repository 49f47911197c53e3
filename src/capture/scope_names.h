/* Small numbers for the names of scopes and for their paths, the same on every thread. They last as
 * long as the process, because call sites keep them. Lock-free and signal-safe. */
#pragma once

#include "src/base/util.h"

enum {
    MAX_SCOPE_NAMES = 16384,
    MAX_SCOPE_NAME_BYTES = 255,
    MAX_SCOPE_PATHS = 24576,
    MAX_SCOPE_DEPTH = 64,
    OTHER_NAME = 1, /* "[other]", which takes whatever is past a limit */
    NO_PATH = 0,    /* outside every scope */
};

/* Copies the name, or as much of it as is allowed. Never 0. */
uint32_t pmcsdk_scope_name_id(const char *name);
const char *pmcsdk_scope_name(uint32_t id);

/* Whether the process has ever entered a scope. */
bool pmcsdk_scope_names_exist(void);

/* Allows no more paths from now on than that cap on memory has room for. */
void pmcsdk_scope_paths_limit(size_t memory_bytes);

/* NO_PATH if there is no memory for the first, or if there are too many; OTHER_NAME is never one
 * too many. */
uint32_t pmcsdk_scope_path_id(uint32_t parent, uint32_t name);
uint32_t pmcsdk_scope_path_parent(uint32_t path);
uint32_t pmcsdk_scope_path_name(uint32_t path);
