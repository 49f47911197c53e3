#include "src/modules/identify.h"

#include <limits.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The host may have changed directory since it loaded "./plugin.so", so the kernel is asked
 * first. */
static void find_path(const struct dl_phdr_info *info, const struct module *module, char *file)
{
    const char *name = info->dlpi_name;
    char mapping[MAPPING_LINK_BYTES];

    if (name[0] != '/') {
        const struct module_info described = pmcsdk_module_info(module, "");

        pmcsdk_module_mapping_link(&described, mapping);
        ssize_t length = readlink(mapping, file, PATH_MAX - 1);
        /* The first is the only one that an emulator imitates, but goes with the main thread. */
        if (length <= 0 && module->is_executable)
            length = readlink("/proc/self/exe", file, PATH_MAX - 1);
        if (length <= 0 && module->is_executable)
            length = readlink("/proc/thread-self/exe", file, PATH_MAX - 1);
        if (length > 0) {
            file[length] = '\0';
            return;
        }
    }
    if (module->is_executable && getauxval(AT_EXECFN) != 0)
        name = (const char *)getauxval(AT_EXECFN);
    (void)snprintf(file, PATH_MAX, "%s", name);
}

static struct module describe(const struct listed_object *object)
{
    const struct dl_phdr_info *info = &object->info;
    struct module module = {
        .is_executable = object->is_executable,
        .identity = object->identity,
        .first_bias = info->dlpi_addr,
        .code_start = UINTPTR_MAX,
    };

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];

        if (header->p_type != PT_LOAD || (header->p_flags & PF_X) == 0)
            continue;
        if (header->p_vaddr < module.code_start) {
            module.code_start = header->p_vaddr;
            module.code_file_offset = header->p_offset;
        }
        module.code_end = max_u64(module.code_end, header->p_vaddr + header->p_memsz);
    }
    return module;
}

struct module pmcsdk_identify_module(const struct listed_object *object, uintptr_t start)
{
    static char path[PATH_MAX]; /* static, because the caller's stack may be small */
    struct module module = describe(object);
    struct stat file;

    module.path = start == getauxval(AT_SYSINFO_EHDR) ? VDSO_PATH : path;
    if (module.path == path)
        find_path(&object->info, &module, path);
    if (module.identity.build_id_bytes == 0 && stat(module.path, &file) == 0)
        module.identity.file_hash = pmcsdk_module_file_hash(&file);
    return module;
}
