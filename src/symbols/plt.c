#include "src/symbols/plt.h"

#include <stdio.h>
#include <string.h>

#define STUB_SUFFIX "@plt"

struct relocation {
    uint64_t slot, symbol, addend;
};

static bool read_relocation(struct elf_file *file, const Elf64_Shdr *table, uint64_t number,
                            struct relocation *out)
{
    const bool is_wide = file->header.e_ident[EI_CLASS] == ELFCLASS64;
    const size_t bytes = (table->sh_type == SHT_RELA ? 3 : 2) * (size_t)(is_wide ? 8 : 4);
    union {
        Elf64_Rela wide;
        Elf32_Rela narrow;
    } row = {.wide = {0}};

    if (number >= table->sh_size / bytes ||
        !pmcsdk_elf_read_records(file, table->sh_offset + number * bytes, &row, bytes,
                                 is_wide ? "8" : "4"))
        return false;
    *out = is_wide ? (struct relocation){row.wide.r_offset, ELF64_R_SYM(row.wide.r_info),
                                         (uint64_t)row.wide.r_addend}
                   : (struct relocation){row.narrow.r_offset, ELF32_R_SYM(row.narrow.r_info),
                                         (uint32_t)row.narrow.r_addend};
    return true;
}

static bool find_relocations(struct elf_file *file, const char *of, Elf64_Shdr *table)
{
    char name[16];

    (void)snprintf(name, sizeof name, ".rela%s", of);
    if (pmcsdk_elf_find_section(file, name, table))
        return true;
    (void)snprintf(name, sizeof name, ".rel%s", of);
    return pmcsdk_elf_find_section(file, name, table);
}

/* A module calls its own indirect functions by the address of their resolvers. */
static bool find_symbol(struct elf_file *file, const Elf64_Shdr *symbols,
                        const struct relocation *relocation, Elf64_Sym *out)
{
    Elf64_Sym batch[ELF_SYMBOL_BATCH];
    size_t count = 0;

    for (uint64_t at = relocation->symbol;
         (count = pmcsdk_elf_symbols(file, symbols, at, batch)) != 0; at += count) {
        for (size_t i = 0; i < count; i++) {
            *out = batch[i];
            if (relocation->symbol != 0 || (ELF64_ST_TYPE(out->st_info) == STT_GNU_IFUNC &&
                                            out->st_value == relocation->addend))
                return true;
        }
    }
    return false;
}

static bool name_slot(struct elf_file *file, const Elf64_Shdr *table, uint64_t slot, char *name,
                      size_t size)
{
    struct relocation relocation;
    Elf64_Shdr symbols, strings;
    Elf64_Sym symbol;

    for (uint64_t i = 0; read_relocation(file, table, i, &relocation); i++)
        if (relocation.slot == slot)
            return pmcsdk_elf_section(file, table->sh_link, &symbols) &&
                   pmcsdk_elf_section(file, symbols.sh_link, &strings) &&
                   find_symbol(file, &symbols, &relocation, &symbol) &&
                   pmcsdk_elf_string(file, &strings, symbol.st_name, name, size);
    return false;
}

static bool holds(struct elf_file *file, const char *name, uint64_t address, Elf64_Shdr *section)
{
    return pmcsdk_elf_find_section(file, name, section) &&
           address - section->sh_addr < section->sh_size;
}

/* After a header, the stubs are of one size, and in the order of their slots. */
static bool name_by_order(struct elf_file *file, const Elf64_Shdr *stubs, uint64_t header_bytes,
                          uint64_t *address, char *name, size_t size)
{
    const uint64_t word = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    const uint64_t offset = *address - stubs->sh_addr - header_bytes;
    uint64_t count = 0, first_slot = UINT64_MAX;
    struct relocation relocation;
    Elf64_Shdr table;

    if (offset >= stubs->sh_size || !find_relocations(file, ".plt", &table))
        return false;
    for (; read_relocation(file, &table, count, &relocation); count++)
        first_slot = min_u64(first_slot, relocation.slot);
    const uint64_t all_bytes = stubs->sh_size - header_bytes;
    const bool is_x86 = file->header.e_machine == EM_X86_64 || file->header.e_machine == EM_386;
    const uint64_t each = is_x86                                 ? 16
                          : count != 0 && all_bytes % count == 0 ? all_bytes / count
                                                                 : 0;

    if (each == 0 || each % 4 != 0)
        return false;
    *address -= offset % each;
    return name_slot(file, &table, first_slot + offset / each * word, name, size);
}

/* These have no order. Each is a jump through its slot, perhaps after a landing pad and a prefix.
 */
static bool name_by_jump(struct elf_file *file, const Elf64_Shdr *stubs, uint64_t *address,
                         char *name, size_t size)
{
    const size_t each = stubs->sh_entsize == 16 ? 16 : 8;
    const uint64_t offset = (*address - stubs->sh_addr) / each * each;
    unsigned char code[16];
    Elf64_Shdr table;
    int32_t distance;

    if (file->header.e_machine != EM_X86_64 ||
        !pmcsdk_elf_read(file, stubs->sh_offset + offset, code, each))
        return false;
    const unsigned char *jump = memmem(code, each - sizeof distance, "\xff\x25", 2);

    if (jump == NULL || !find_relocations(file, ".dyn", &table))
        return false;
    memcpy(&distance, jump + 2, sizeof distance);
    *address = stubs->sh_addr + offset;
    return name_slot(file, &table, *address + (uint64_t)(jump + 6 - code + distance), name, size);
}

bool pmcsdk_name_stub(struct elf_file *file, uint64_t address, char *name, size_t size,
                      uint64_t *start)
{
    const unsigned machine = file->header.e_machine;
    const uint64_t header_bytes = machine == EM_AARCH64 ? 32 : machine == EM_ARM ? 20 : 16;
    Elf64_Shdr stubs;
    bool is_named = false;

    size -= strlen(STUB_SUFFIX);
    if (holds(file, ".plt", address, &stubs))
        is_named = name_by_order(file, &stubs, header_bytes, &address, name, size);
    else if (holds(file, ".plt.sec", address, &stubs))
        is_named = name_by_order(file, &stubs, 0, &address, name, size);
    else if (holds(file, ".plt.got", address, &stubs))
        is_named = name_by_jump(file, &stubs, &address, name, size);
    else
        return false;
    memcpy(is_named ? name + strlen(name) : stpcpy(name, "stub"), STUB_SUFFIX, sizeof STUB_SUFFIX);
    *start = is_named ? address : stubs.sh_addr;
    return true;
}
