/* Finding the files that describe a module, and making sure that they are the right ones. */
#pragma once

#include "src/symbols/elf_file.h"

/* Either may be closed. Begin with all zeros. */
struct module_files {
    struct elf_file binary, debug;
};

/* Opens the very file that this process loaded, even if another has taken its path since, and its
 * debug file. */
void pmcsdk_module_files_open(struct module_files *files, const struct module_info *module);

/* Opens the debug file by its build id, or by the .gnu_debuglink of the binary if that is open, in
 * the places where gdb looks. */
void pmcsdk_module_files_open_debug(struct module_files *files, const char *binary_path,
                                    const char *build_id);

bool pmcsdk_open_if_built_as(struct elf_file *file, const char *path, const char *build_id);

/* The one for the helper, which has lines or MiniDebugInfo; or NULL. */
struct elf_file *pmcsdk_module_files_with_dwarf(struct module_files *files);

void pmcsdk_module_files_close(struct module_files *files);
