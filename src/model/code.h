/* How an epoch describes code: the files that it came from, and the functions at an address. */
#pragma once

#include "src/base/util.h"

/* The log has these values. */
enum module_kind { MODULE_LIBRARY, MODULE_EXECUTABLE, MODULE_KERNEL, MODULE_MAPPING };

/* All that is needed to find a module's files again, even after it was unloaded. Addresses are the
 * file's own. */
struct module_info {
    enum module_kind kind;
    const char *path;
    const char *build_id; /* hexadecimal, or "" */
    uint64_t fingerprint; /* tells apart files of one path that have no build id */
    uint64_t bias;        /* what its first loading added to the addresses */
    uint64_t code_start, code_end, code_file_offset;
};

/* The path of the mapping that stands for all code outside any file. */
#define GENERATED_PATH "[generated]"

static inline bool is_generated(const struct module_info *module)
{
    return module->kind == MODULE_MAPPING && __builtin_strcmp(module->path, GENERATED_PATH) == 0;
}

/* A function that is active at an address. */
struct source_frame {
    struct source_frame *caller; /* what it was inlined into, or NULL */
    const char *name;            /* as the linker knows it; NULL if it has none */
    const char *file;            /* of `line`, or NULL */
    uint32_t line;               /* or 0 */
    const char *home;            /* the file's own name, if the function is local to it; or NULL */
};
