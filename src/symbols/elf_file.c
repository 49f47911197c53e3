#include "src/symbols/elf_file.h"

#include "src/kern_iface/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    MAX_NOTE_BYTES = 1024,
    MAX_SECTION_NAME_BYTES = 32,
};

/* ---- Bytes ---- */

static void note_errno(struct elf_file *file)
{
    if (errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == EIO)
        file->error = errno;
}

static bool read_uncached(struct elf_file *file, uint64_t offset, void *out, size_t bytes)
{
    if (file->memory != 0)
        return pmcsdk_peek(out, file->memory + (uintptr_t)offset, bytes) == bytes;

    ssize_t result;

    while ((result = pread(file->fd, out, bytes, (off_t)offset)) < 0 && errno == EINTR)
        continue;
    if (result < 0)
        note_errno(file);
    return result == (ssize_t)bytes;
}

/* `start` is within the file, and a multiple of the size of a block. */
static const char *block_at(struct elf_file *file, uint64_t start)
{
    const size_t slot = start / ELF_BLOCK_BYTES % ELF_BLOCKS;
    const uint64_t end = min_u64(start + ELF_BLOCK_BYTES, file->bytes);

    if (file->block_ends[slot] != end)
        file->block_ends[slot] =
            read_uncached(file, start, file->blocks[slot], (size_t)(end - start)) ? end : 0;
    return file->block_ends[slot] != 0 ? file->blocks[slot] : NULL;
}

bool pmcsdk_elf_read(struct elf_file *file, uint64_t offset, void *out, size_t bytes)
{
    if (!file->is_open || bytes > excess(file->bytes, offset))
        return false;
    if (bytes > ELF_BLOCK_BYTES)
        return read_uncached(file, offset, out, bytes);
    for (size_t done = 0, piece; done < bytes; done += piece) {
        const size_t into = (offset + done) % ELF_BLOCK_BYTES;
        const char *block = block_at(file, offset + done - into);

        if (block == NULL)
            return false;
        piece = min_u64(bytes - done, ELF_BLOCK_BYTES - into);
        memcpy((char *)out + done, block + into, piece);
    }
    return true;
}

static bool has_other_byte_order(const struct elf_file *file)
{
    return (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != IS_BIG_ENDIAN;
}

/* `widths` has the size of each field as a digit, and repeats for each record. */
static void put_in_order(const struct elf_file *file, void *records, size_t bytes,
                         const char *widths)
{
    const char *digit = widths;

    if (!has_other_byte_order(file))
        return;
    for (unsigned char *field = records; bytes != 0;
         digit = digit[1] != '\0' ? digit + 1 : widths) {
        const size_t width = (size_t)(*digit - '0');

        if (width > bytes)
            return;
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            const unsigned char byte = field[low];

            field[low] = field[high];
            field[high] = byte;
        }
        field += width;
        bytes -= width;
    }
}

bool pmcsdk_elf_read_records(struct elf_file *file, uint64_t offset, void *out, size_t bytes,
                             const char *widths)
{
    if (!pmcsdk_elf_read(file, offset, out, bytes))
        return false;
    put_in_order(file, out, bytes, widths);
    return true;
}

bool pmcsdk_elf_string(struct elf_file *file, const Elf64_Shdr *section, uint64_t offset, char *out,
                       size_t size)
{
    const size_t most = min_u64(size - 1, excess(section->sh_size, offset));

    out[most] = '\0';
    for (size_t done = 0, piece; done < most; done += piece) {
        piece = min_u64(most - done, 128);
        if (!pmcsdk_elf_read(file, section->sh_offset + offset + done, out + done, piece))
            return false;
        if (memchr(out + done, '\0', piece) != NULL)
            break;
    }
    return most != 0;
}

/* ---- Opening ---- */

static bool is_64_bit(const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* Only the members that we use. */
static void widen_header(Elf64_Ehdr *header)
{
    Elf32_Ehdr narrow;

    memcpy(&narrow, header, sizeof narrow);
    header->e_phoff = narrow.e_phoff;
    header->e_shoff = narrow.e_shoff;
    header->e_phnum = narrow.e_phnum;
    header->e_shnum = narrow.e_shnum;
    header->e_shstrndx = narrow.e_shstrndx;
}

static bool read_header(struct elf_file *file)
{
    const unsigned char *ident = file->header.e_ident;

    if (!pmcsdk_elf_read(file, 0, &file->header, sizeof file->header) ||
        memcmp(ident, ELFMAG, SELFMAG) != 0) {
        pmcsdk_elf_close(file);
        return false;
    }
    put_in_order(file, &file->header.e_type, sizeof file->header - EI_NIDENT,
                 is_64_bit(file) ? "2248884222222" : "2244444222222");
    if (!is_64_bit(file))
        widen_header(&file->header);
    return true;
}

static bool is_regular(struct elf_file *file, int stat_result, const struct stat *status)
{
    if (stat_result != 0)
        note_errno(file);
    return stat_result == 0 && S_ISREG(status->st_mode);
}

/* Merely opening a device can have effects. The open does not block, in case a FIFO takes the path
 * after the check. */
bool pmcsdk_elf_open(struct elf_file *file, const char *path)
{
    struct stat status;

    pmcsdk_elf_close(file);
    if (!is_regular(file, stat(path, &status), &status))
        return false;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file->fd < 0) {
        note_errno(file);
        return false;
    }
    file->is_open = true;
    if (is_regular(file, fstat(file->fd, &status), &status)) {
        file->bytes = (uint64_t)status.st_size;
        file->file_hash = pmcsdk_module_file_hash(&status);
    }
    return read_header(file);
}

/* Its section headers come last. */
bool pmcsdk_elf_open_vdso(struct elf_file *file)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);

    pmcsdk_elf_close(file);
    if (header == NULL)
        return false;
    file->is_open = true;
    file->memory = (uintptr_t)header;
    file->bytes = header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize;
    return read_header(file);
}

bool pmcsdk_elf_open_loaded(struct elf_file *file, uintptr_t start, uintptr_t end, uintptr_t bias)
{
    pmcsdk_elf_close(file);
    file->is_open = file->is_as_loaded = true;
    file->memory = round_down(start, MIN_PAGE_BYTES);
    file->bytes = round_up(end, MIN_PAGE_BYTES) - file->memory;
    file->first_address = file->memory - bias;
    const bool is_read = read_header(file);

    file->header.e_shnum = 0;
    return is_read;
}

void pmcsdk_elf_close(struct elf_file *file)
{
    const int error = file->error;

    if (file->is_open && file->memory == 0)
        close(file->fd);
    memset(file, 0, offsetof(struct elf_file, blocks));
    file->error = error;
}

bool pmcsdk_elf_has_changed(const struct elf_file *file)
{
    struct stat status;

    return file->is_open && file->memory == 0 && fstat(file->fd, &status) == 0 &&
           pmcsdk_module_file_hash(&status) != file->file_hash;
}

bool pmcsdk_elf_is_cut_short(const struct elf_file *file)
{
    const uint64_t each_bytes = is_64_bit(file) ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    return file->header.e_shnum * each_bytes > excess(file->bytes, file->header.e_shoff);
}

/* ---- Sections, segments and symbols ---- */

bool pmcsdk_elf_section(struct elf_file *file, uint32_t number, Elf64_Shdr *out)
{
    const uint64_t table = file->header.e_shoff;
    Elf32_Shdr narrow;

    if (number >= file->header.e_shnum)
        return false;
    if (is_64_bit(file))
        return pmcsdk_elf_read_records(file, table + number * sizeof *out, out, sizeof *out,
                                       "4488884488");
    if (!pmcsdk_elf_read_records(file, table + number * sizeof narrow, &narrow, sizeof narrow, "4"))
        return false;
    *out = (Elf64_Shdr){narrow.sh_name,      narrow.sh_type,   narrow.sh_flags, narrow.sh_addr,
                        narrow.sh_offset,    narrow.sh_size,   narrow.sh_link,  narrow.sh_info,
                        narrow.sh_addralign, narrow.sh_entsize};
    return true;
}

static bool read_segment(struct elf_file *file, uint32_t number, Elf64_Phdr *out)
{
    const uint64_t table = file->header.e_phoff;
    Elf32_Phdr narrow;

    if (number >= min_u64(file->header.e_phnum, MAX_PROGRAM_HEADERS))
        return false;
    if (is_64_bit(file))
        return pmcsdk_elf_read_records(file, table + number * sizeof *out, out, sizeof *out,
                                       "44888888");
    if (!pmcsdk_elf_read_records(file, table + number * sizeof narrow, &narrow, sizeof narrow, "4"))
        return false;
    *out = (Elf64_Phdr){narrow.p_type,  narrow.p_flags,  narrow.p_offset, narrow.p_vaddr,
                        narrow.p_paddr, narrow.p_filesz, narrow.p_memsz,  narrow.p_align};
    return true;
}

bool pmcsdk_elf_find_section(struct elf_file *file, const char *name, Elf64_Shdr *out)
{
    char found[MAX_SECTION_NAME_BYTES];
    Elf64_Shdr names;

    if (!pmcsdk_elf_section(file, file->header.e_shstrndx, &names))
        return false;
    for (uint32_t i = 0; pmcsdk_elf_section(file, i, out); i++)
        if (out->sh_type != SHT_NOBITS &&
            pmcsdk_elf_string(file, &names, out->sh_name, found, sizeof found) &&
            strcmp(found, name) == 0)
            return true;
    return false;
}

/* In place, and so from the last to the first. */
static void widen_symbols(Elf64_Sym *symbols, size_t count)
{
    Elf32_Sym narrow;

    while (count-- > 0) {
        memcpy(&narrow, (const char *)symbols + count * sizeof narrow, sizeof narrow);
        symbols[count] = (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                                     narrow.st_shndx, narrow.st_value, narrow.st_size};
    }
}

size_t pmcsdk_elf_symbols(struct elf_file *file, const Elf64_Shdr *table, uint64_t first,
                          Elf64_Sym out[ELF_SYMBOL_BATCH])
{
    const size_t each_bytes = is_64_bit(file) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    const size_t count = min_u64(excess(table->sh_size / each_bytes, first), ELF_SYMBOL_BATCH);

    if (!pmcsdk_elf_read_records(file, table->sh_offset + first * each_bytes, out,
                                 count * each_bytes, is_64_bit(file) ? "411288" : "444112"))
        return 0;
    if (!is_64_bit(file))
        widen_symbols(out, count);
    return count;
}

bool pmcsdk_elf_has_dwarf(struct elf_file *file)
{
    Elf64_Shdr section;

    return pmcsdk_elf_find_section(file, ".debug_info", &section) ||
           pmcsdk_elf_find_section(file, ".zdebug_info", &section);
}

/* ---- Identity ---- */

static struct build_id build_id_in(struct elf_file *file, uint64_t offset, uint64_t bytes,
                                   uint64_t alignment)
{
    char notes[MAX_NOTE_BYTES];
    const ElfW(Phdr) extent = {.p_filesz = min_u64(bytes, sizeof notes), .p_align = alignment};
    size_t id_bytes = 0;

    if (!pmcsdk_elf_read(file, offset, notes, extent.p_filesz))
        return pmcsdk_build_id_of(NULL, 0);
    /* Only the first, since a build id has a section of its own. */
    put_in_order(file, notes, min_u64(extent.p_filesz, sizeof(Elf64_Nhdr)), "4");
    const uint8_t *id = pmcsdk_find_note_in(notes, &extent, "GNU", NT_GNU_BUILD_ID, &id_bytes);

    return pmcsdk_build_id_of(id, id_bytes);
}

/* A program may have lost its sections, and the segments of a debug file may be stale. */
struct build_id pmcsdk_elf_build_id(struct elf_file *file)
{
    struct build_id id = {""};
    Elf64_Shdr section;
    Elf64_Phdr segment;

    for (uint32_t i = 0; id.text[0] == '\0' && pmcsdk_elf_section(file, i, &section); i++)
        if (section.sh_type == SHT_NOTE)
            id = build_id_in(file, section.sh_offset, section.sh_size, section.sh_addralign);
    for (uint32_t i = 0; id.text[0] == '\0' && read_segment(file, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            id = build_id_in(file, segment.p_offset, segment.p_filesz, segment.p_align);
    return id;
}

uint64_t pmcsdk_elf_fingerprint(struct elf_file *file)
{
    ElfW(Phdr) headers[MAX_PROGRAM_HEADERS];
    const size_t bytes = min_u64(file->header.e_phnum, COUNT_OF(headers)) * sizeof *headers;

    return pmcsdk_elf_read(file, file->header.e_phoff, headers, bytes)
               ? module_fingerprint(hash_bytes(headers, bytes), file->file_hash)
               : 0;
}

/* ---- The bounds of functions ---- */

static bool holds(const Elf64_Phdr *segment, uintptr_t address, size_t bytes)
{
    return segment->p_type == PT_LOAD &&
           bytes <= excess(segment->p_filesz, address - segment->p_vaddr);
}

/* Past the end if it is not there. */
static uint64_t offset_of(struct elf_file *file, uintptr_t address, size_t bytes)
{
    Elf64_Phdr segment = file->last_segment;

    if (file->is_as_loaded)
        return address - file->first_address;
    for (uint32_t i = 0; !holds(&segment, address, bytes); i++)
        if (!read_segment(file, i, &segment))
            return file->bytes;
    file->last_segment = segment;
    return segment.p_offset + (address - segment.p_vaddr);
}

static bool read_at_address(void *file, uintptr_t address, void *out, size_t bytes)
{
    return pmcsdk_elf_read(file, offset_of(file, address, bytes), out, bytes);
}

static uintptr_t address_of_segment(struct elf_file *file, uint32_t type)
{
    uintptr_t address = 0;
    Elf64_Phdr segment;

    for (uint32_t i = 0; read_segment(file, i, &segment); i++)
        if (segment.p_type == type)
            address = (uintptr_t)segment.p_vaddr;
    return address;
}

uint64_t pmcsdk_elf_address_at(struct elf_file *file, uint64_t offset)
{
    Elf64_Phdr segment;

    for (uint32_t i = 0; read_segment(file, i, &segment); i++)
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
            return segment.p_vaddr + (offset - segment.p_offset);
    return 0;
}

struct eh_index pmcsdk_elf_eh_index(struct elf_file *file)
{
    return pmcsdk_eh_index_open(
        read_at_address, file,
        has_other_byte_order(file) ? 0 : address_of_segment(file, PT_GNU_EH_FRAME));
}

/* ---- Without sections ---- */

/* The loader may have added the bias. */
static uintptr_t dynamic_address(struct elf_file *file, intptr_t tag)
{
    const uintptr_t first = address_of_segment(file, PT_DYNAMIC);
    ElfW(Dyn) entry;

    for (uintptr_t at = first;
         first != 0 && read_at_address(file, at, &entry, sizeof entry) && entry.d_tag != DT_NULL;
         at += sizeof entry)
        if (entry.d_tag == tag)
            return file->is_as_loaded && entry.d_un.d_ptr - file->memory < file->bytes
                       ? (uintptr_t)(entry.d_un.d_ptr - file->memory + file->first_address)
                       : entry.d_un.d_ptr;
    return 0;
}

static uint32_t word_at(struct elf_file *file, uintptr_t table, uint64_t index, uint32_t otherwise)
{
    uint32_t word;
    return read_at_address(file, table + (uintptr_t)index * sizeof word, &word, sizeof word)
               ? word
               : otherwise;
}

/* Only the hash table tells. GNU's ends with the chain that begins last. */
static uint32_t count_exported_symbols(struct elf_file *file)
{
    const uintptr_t table = dynamic_address(file, DT_GNU_HASH);

    if (table == 0)
        return word_at(file, dynamic_address(file, DT_HASH), 1, 0);
    const uint32_t bucket_count = word_at(file, table, 0, 0), first = word_at(file, table, 1, 0);
    const uint64_t buckets = 4 + word_at(file, table, 2, 0) * (uint64_t)(sizeof(uintptr_t) / 4);
    uint32_t last = first;

    for (uint32_t i = 0; i < min_u64(bucket_count, file->bytes / 4); i++)
        last = (uint32_t)max_u64(last, word_at(file, table, buckets + i, 0));
    while ((word_at(file, table, buckets + bucket_count + last - first, 1) & 1) == 0)
        last++;
    return last + 1;
}

bool pmcsdk_elf_exported_symbols(struct elf_file *file, Elf64_Shdr *table, Elf64_Shdr *names)
{
    if (!file->is_open || has_other_byte_order(file) || is_64_bit(file) != (sizeof(uintptr_t) == 8))
        return false;
    const uintptr_t symbols = dynamic_address(file, DT_SYMTAB),
                    texts = dynamic_address(file, DT_STRTAB);

    *table = (Elf64_Shdr){.sh_offset = offset_of(file, symbols, 1),
                          .sh_size = count_exported_symbols(file) * (uint64_t)sizeof(ElfW(Sym))};
    *names = (Elf64_Shdr){.sh_offset = offset_of(file, texts, 1),
                          .sh_size = dynamic_address(file, DT_STRSZ)};
    return symbols != 0 && texts != 0;
}
