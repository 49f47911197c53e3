#include "src/symbols/module_files.h"

#include "src/kern_iface/zlib_calls.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEBUG_ROOT "/usr/lib/debug"

static bool keep_if(bool is_right, struct elf_file *file)
{
    if (!is_right)
        pmcsdk_elf_close(file);
    return is_right;
}

bool pmcsdk_open_if_built_as(struct elf_file *file, const char *path, const char *build_id)
{
    return pmcsdk_elf_open(file, path) &&
           keep_if(strcmp(pmcsdk_elf_build_id(file).text, build_id) == 0, file);
}

/* ---- The debug file ---- */

static bool compute_checksum(struct elf_file *file, uint32_t *checksum)
{
    const struct zlib_calls *zlib = pmcsdk_zlib();
    Bytef block[32 * KIB];

    *checksum = 0;
    for (uint64_t done = 0; done < file->bytes; done += sizeof block) {
        const size_t bytes = min_u64(file->bytes - done, sizeof block);

        if (zlib == NULL || !pmcsdk_elf_read(file, done, block, bytes))
            return false;
        *checksum = (uint32_t)zlib->crc32_z(*checksum, block, bytes);
    }
    return true;
}

/* That takes reading the whole file, so recent results are remembered. Each is one word, which
 * needs no lock: half of the file's hash, and its checksum. */
static bool has_checksum(struct elf_file *file, uint32_t wanted)
{
    static shared_u64 results[64];
    shared_u64 *slot = &results[file->file_hash % COUNT_OF(results)];
    const uint64_t result = LOAD(*slot, RELAXED), tag = file->file_hash >> 32;
    uint32_t checksum = (uint32_t)result;

    if (result >> 32 != tag) {
        if (!compute_checksum(file, &checksum))
            return false;
        STORE(*slot, tag << 32 | checksum, RELAXED);
    }
    return checksum == wanted;
}

struct debug_link {
    char name[NAME_MAX + 1];
    uint32_t checksum;
};

static bool read_debug_link(struct elf_file *binary, struct debug_link *link)
{
    Elf64_Shdr section;

    return pmcsdk_elf_find_section(binary, ".gnu_debuglink", &section) &&
           pmcsdk_elf_string(binary, &section, 0, link->name, sizeof link->name) &&
           pmcsdk_elf_read_records(binary, section.sh_offset + round_up(strlen(link->name) + 1, 4),
                                   &link->checksum, sizeof link->checksum, "4");
}

static void follow_debug_link(struct module_files *files, const char *binary_path,
                              const char *build_id)
{
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    char folder[PATH_MAX], path[2 * PATH_MAX];
    struct elf_file *debug = &files->debug;
    struct debug_link link;

    if (!read_debug_link(&files->binary, &link) || realpath(binary_path, folder) == NULL)
        return;
    strrchr(folder, '/')[1] = '\0';
    for (size_t i = 0; i < COUNT_OF(places) && !debug->is_open; i++) {
        (void)snprintf(path, sizeof path, "%s%s%s%s", places[i][0], folder, places[i][1],
                       link.name);
        if (build_id[0] != '\0')
            pmcsdk_open_if_built_as(debug, path, build_id);
        else if (pmcsdk_elf_open(debug, path))
            keep_if(has_checksum(debug, link.checksum), debug);
    }
}

void pmcsdk_module_files_open_debug(struct module_files *files, const char *binary_path,
                                    const char *build_id)
{
    char path[sizeof(struct build_id) + 64];

    if (strlen(build_id) > 2) {
        (void)snprintf(path, sizeof path, DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id,
                       build_id + 2);
        if (pmcsdk_open_if_built_as(&files->debug, path, build_id))
            return;
    }
    follow_debug_link(files, binary_path, build_id);
}

/* ---- Both ---- */

static bool open_if_module(struct elf_file *file, const char *path,
                           const struct module_info *module)
{
    if (module->build_id[0] != '\0')
        return pmcsdk_open_if_built_as(file, path, module->build_id);
    return pmcsdk_elf_open(file, path) &&
           keep_if(pmcsdk_elf_fingerprint(file) == module->fingerprint, file);
}

/* The links in /proc still lead to a deleted file, though a library's needs privilege. */
static void open_through_proc(struct elf_file *file, const struct module_info *module)
{
    char mapping[MAPPING_LINK_BYTES];

    pmcsdk_module_mapping_link(module, mapping);
    open_if_module(file, module->kind == MODULE_EXECUTABLE ? "/proc/thread-self/exe" : mapping,
                   module);
}

void pmcsdk_module_files_open(struct module_files *files, const struct module_info *module)
{
    if (strcmp(module->path, VDSO_PATH) == 0)
        pmcsdk_elf_open_vdso(&files->binary);
    else if (!open_if_module(&files->binary, module->path, module))
        open_through_proc(&files->binary, module);
    pmcsdk_module_files_open_debug(files, module->path, module->build_id);
}

/* The helper needs a descriptor, which the vDSO does not have. */
struct elf_file *pmcsdk_module_files_with_dwarf(struct module_files *files)
{
    Elf64_Shdr packed;

    if (files->binary.memory == 0 && pmcsdk_elf_has_dwarf(&files->binary))
        return &files->binary;
    if (pmcsdk_elf_has_dwarf(&files->debug))
        return &files->debug;
    return files->binary.memory == 0 &&
                   pmcsdk_elf_find_section(&files->binary, ".gnu_debugdata", &packed)
               ? &files->binary
               : NULL;
}

void pmcsdk_module_files_close(struct module_files *files)
{
    pmcsdk_elf_close(&files->debug);
    pmcsdk_elf_close(&files->binary);
}
