#include "src/modules/module.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

const void *pmcsdk_find_note_in(const void *notes, const ElfW(Phdr) * header, const char *owner,
                                uint32_t type, size_t *bytes)
{
    const size_t unit = header->p_align == 8 ? 8 : 4, owner_bytes = strlen(owner) + 1;
    ElfW(Nhdr) note;

    for (uint64_t at = 0; at + sizeof note <= header->p_filesz;) {
        memcpy(&note, (const char *)notes + at, sizeof note);
        const uint64_t name = at + sizeof note, data = round_up(name + note.n_namesz, unit);

        /* With 32 bits, a huge name makes `data` wrap around. */
        if (note.n_namesz > header->p_filesz || data + note.n_descsz > header->p_filesz)
            break;
        if (note.n_type == type && note.n_namesz == owner_bytes &&
            memcmp((const char *)notes + name, owner, owner_bytes) == 0) {
            *bytes = note.n_descsz;
            return (const char *)notes + data;
        }
        at = round_up(data + note.n_descsz, unit);
    }
    return NULL;
}

const void *pmcsdk_find_note(const struct dl_phdr_info *object, const char *owner, uint32_t type,
                             size_t *bytes)
{
    const void *data = NULL;

    for (size_t i = 0; i < object->dlpi_phnum && data == NULL; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];

        if (header->p_type == PT_NOTE)
            data = pmcsdk_find_note_in((const void *)(object->dlpi_addr + header->p_vaddr), header,
                                       owner, type, bytes);
    }
    return data;
}

struct build_id pmcsdk_build_id_of(const uint8_t *bytes, size_t count)
{
    struct build_id id = {""};

    for (size_t i = 0; i < min_u64(count, MAX_BUILD_ID_BYTES); i++)
        (void)snprintf(id.text + 2 * i, 3, "%02x", bytes[i]);
    return id;
}

struct module_info pmcsdk_module_info(const struct module *module, const char *build_id)
{
    return (struct module_info){
        .kind = module->is_executable ? MODULE_EXECUTABLE : MODULE_LIBRARY,
        .path = module->path,
        .build_id = build_id,
        .fingerprint =
            module_fingerprint(module->identity.headers_hash, module->identity.file_hash),
        .bias = module->first_bias,
        .code_start = module->code_start,
        .code_end = module->code_end,
        .code_file_offset = module->code_file_offset,
    };
}

void pmcsdk_module_mapping_link(const struct module_info *module, char link[MAPPING_LINK_BYTES])
{
    const uintptr_t page = getauxval(AT_PAGESZ);

    (void)snprintf(link, MAPPING_LINK_BYTES, "/proc/self/map_files/%lx-%lx",
                   (unsigned long)round_down(module->bias + module->code_start, page),
                   (unsigned long)round_up(module->bias + module->code_end, page));
}

uint64_t pmcsdk_module_file_hash(const struct stat *file)
{
    const uint64_t facts[] = {file->st_ino, (uint64_t)file->st_size, (uint64_t)file->st_mtim.tv_sec,
                              (uint64_t)file->st_mtim.tv_nsec};
    return hash_bytes(facts, sizeof facts);
}
