/* Reads an ELF file of any of our ports, in a fixed amount of memory.
 *
 * Anyone may cut, rewrite or damage the file meanwhile. So it is never mapped, and nothing in it is
 * trusted: the worst outcome is a read that fails. 32-bit structures are widened to 64 bits. */
#pragma once

#include "src/modules/eh_index.h"
#include "src/modules/module.h"

enum { ELF_BLOCKS = 32, ELF_BLOCK_BYTES = 512 };

/* All zeros is a closed file, in which every read fails and nothing is found. */
struct elf_file {
    bool is_open;
    /* The errno of a failure that says nothing about the file, such as a lack of descriptors. It
     * outlasts a close and another open. */
    int error;
    int fd;
    uintptr_t memory; /* where it is, if it is the vDSO or is read as it was loaded */
    bool is_as_loaded;
    uint64_t first_address; /* of one that is: where its header is, in its own addresses */
    uint64_t bytes;
    uint64_t file_hash; /* when it was opened */
    Elf64_Ehdr header;
    Elf64_Phdr last_segment; /* that an address was found in */

    uint64_t block_ends[ELF_BLOCKS]; /* the offset after each cached block; 0 if there is none */
    char blocks[ELF_BLOCKS][ELF_BLOCK_BYTES];
};

/* These leave the file closed if they fail. */
bool pmcsdk_elf_open(struct elf_file *file, const char *path);
bool pmcsdk_elf_open_vdso(struct elf_file *file);

/* A module whose file is gone, from memory. It has no sections. */
bool pmcsdk_elf_open_loaded(struct elf_file *file, uintptr_t start, uintptr_t end, uintptr_t bias);

void pmcsdk_elf_close(struct elf_file *file);

/* Whether it has been written to since it was opened. */
bool pmcsdk_elf_has_changed(const struct elf_file *file);

/* Whether it ends before its section headers do, as while it is being copied. */
bool pmcsdk_elf_is_cut_short(const struct elf_file *file);

/* False unless all of it is there. */
bool pmcsdk_elf_read(struct elf_file *file, uint64_t offset, void *out, size_t bytes);

/* The same, and puts each field in our byte order. `widths` has a digit for each field of a record.
 */
bool pmcsdk_elf_read_records(struct elf_file *file, uint64_t offset, void *out, size_t bytes,
                             const char *widths);

/* Reads the string at `offset` of a section, or as much of it as fits. */
bool pmcsdk_elf_string(struct elf_file *file, const Elf64_Shdr *section, uint64_t offset, char *out,
                       size_t size);

/* False past the last. */
bool pmcsdk_elf_section(struct elf_file *file, uint32_t number, Elf64_Shdr *out);

/* Finds the section of that name, unless its contents were stripped. */
bool pmcsdk_elf_find_section(struct elf_file *file, const char *name, Elf64_Shdr *out);

/* Reads the symbols of a table from number `first` on, and returns how many. */
enum { ELF_SYMBOL_BATCH = 1024 };
size_t pmcsdk_elf_symbols(struct elf_file *file, const Elf64_Shdr *table, uint64_t first,
                          Elf64_Sym out[ELF_SYMBOL_BATCH]);

/* For a file without sections: makes up those of its dynamic symbols and their names. */
bool pmcsdk_elf_exported_symbols(struct elf_file *file, Elf64_Shdr *table, Elf64_Shdr *names);

bool pmcsdk_elf_has_dwarf(struct elf_file *file);
struct build_id pmcsdk_elf_build_id(struct elf_file *file);

/* The fingerprint that this file has as a module of this process, if it has no build id. */
uint64_t pmcsdk_elf_fingerprint(struct elf_file *file);

/* The address that a byte of the file is linked at; 0 if it is not loaded. */
uint64_t pmcsdk_elf_address_at(struct elf_file *file, uint64_t offset);

/* It reads through `file`, which must stay open. */
struct eh_index pmcsdk_elf_eh_index(struct elf_file *file);
