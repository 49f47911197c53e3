#include "src/symbols/symbol_table.h"

#include "src/symbols/plt.h"
#include "src/symbols/suffixes.h"

#include <string.h>

/* One symbol table, by the place of its names. */
struct string_table {
    struct elf_file *file;
    Elf64_Shdr section;
};

/* The best symbol so far for a query. */
struct candidate {
    const struct string_table *strings; /* NULL if there is none yet */
    uint32_t name_offset;
    unsigned demerits;
    uint64_t start;
    bool may_be_folded, is_folded;
};

struct search {
    struct lookup *lookup;
    struct open_queries open;
    struct candidate *candidates; /* for each of those */
    char name[MAX_NAME_BYTES];    /* the one in hand */
    char rival[MAX_NAME_BYTES];
};

/* ---- Names ---- */

static bool read_name(struct search *search, const struct string_table *strings, uint32_t offset)
{
    return pmcsdk_elf_string(strings->file, &strings->section, offset, search->name,
                             sizeof search->name) &&
           search->name[0] != '\0';
}

/* Of aliases such as read, __read and __GI___libc_read, people know the plainest. */
static unsigned demerits_of(const Elf64_Sym *symbol, const char *name)
{
    const bool local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    const bool old_version = strchr(name, '@') != NULL && strstr(name, "@@") == NULL;

    return (unsigned)(min_u64(strspn(name, "_"), 3) << 12 | (unsigned)local << 11 |
                      (unsigned)old_version << 10 | min_u64(strcspn(name, "@"), 1023));
}

/* On ARM, $a, $t, $x and $d mark where code of each kind, or data, begins. */
static bool is_mapping_symbol(const Elf64_Sym *symbol, const char *name)
{
    return name[0] == '$' && ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE;
}

/* Libraries give a function several names on purpose: weak ones, versions, and their own. */
static bool may_be_folded(const Elf64_Sym *symbol, const char *name)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_size != 0 &&
           strchr(name, '@') == NULL &&
           (name[0] == '_' ? is_mangled(name) : ELF64_ST_BIND(symbol->st_info) != STB_WEAK);
}

/* As open and open64 are, or the forms of a constructor, which differ in one digit. */
static bool are_aliases(char *a, char *b)
{
    size_t same = 0;

    a[length_without_suffixes(a)] = b[length_without_suffixes(b)] = '\0';
    while (a[same] == b[same] && a[same] != '\0')
        same++;
    return strstr(a, b) != NULL || strstr(b, a) != NULL ||
           (same > 2 && a[0] == '_' && (a[same - 1] == 'C' || a[same - 1] == 'D') &&
            strcmp(a + same + 1, b + same + 1) == 0);
}

/* ---- Choosing ---- */

/* A symbol names only what lies within its size, so that a stripped function never gets the name of
 * its neighbour. One without a size, from assembly, names the function that starts there. */
static bool covers(const struct search *search, const Elf64_Sym *symbol, size_t position)
{
    if (position == search->open.count)
        return false;
    if (symbol->st_size != 0)
        return search->open.addresses[position] - symbol->st_value < symbol->st_size;
    return search->lookup->job->queries[search->open.indices[position]].function_start ==
           symbol->st_value;
}

static bool is_better(const struct candidate *offer, const struct candidate *best)
{
    return best->strings == NULL || offer->start > best->start ||
           (offer->start == best->start && offer->demerits < best->demerits);
}

static void offer_symbol(struct search *search, const Elf64_Sym *symbol,
                         const struct string_table *strings)
{
    size_t i = first_address_from(search->open.addresses, search->open.count, symbol->st_value);

    if (!covers(search, symbol, i) || !read_name(search, strings, symbol->st_name) ||
        is_mapping_symbol(symbol, search->name))
        return;
    struct candidate offer = {strings,
                              symbol->st_name,
                              demerits_of(symbol, search->name),
                              symbol->st_value,
                              may_be_folded(symbol, search->name),
                              false};
    const struct candidate rival = search->candidates[i];

    offer.is_folded = rival.strings != NULL && rival.start == offer.start &&
                      (rival.is_folded ||
                       (rival.may_be_folded && offer.may_be_folded &&
                        pmcsdk_elf_string(rival.strings->file, &rival.strings->section,
                                          rival.name_offset, search->rival, sizeof search->rival) &&
                        !are_aliases(search->name, search->rival)));
    for (; covers(search, symbol, i); i++) {
        struct candidate *best = &search->candidates[i];

        if (is_better(&offer, best))
            *best = offer;
        best->is_folded |= offer.is_folded && best->start == offer.start;
    }
}

static void offer_if_wanted(struct search *search, Elf64_Sym symbol,
                            const struct string_table *strings)
{
    const unsigned type = ELF64_ST_TYPE(symbol.st_info);
    const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    const bool is_wanted = search->lookup->job->search == FIND_VARIABLES
                               ? type == STT_OBJECT
                               : is_function || type == STT_NOTYPE;

    if (is_function && strings->file->header.e_machine == EM_ARM)
        symbol.st_value &= ~UINT64_C(1); /* the bit says that it is Thumb code */
    if (is_wanted && symbol.st_shndx != SHN_UNDEF && symbol.st_value != 0)
        offer_symbol(search, &symbol, strings);
}

static void offer_table(struct search *search, struct elf_file *file, const Elf64_Shdr *table,
                        const Elf64_Shdr *names)
{
    struct string_table *strings = ARENA_NEW(&search->lookup->scratch, struct string_table, 1);
    Elf64_Sym symbols[ELF_SYMBOL_BATCH];
    size_t count = 0;

    if (strings == NULL)
        return;
    *strings = (struct string_table){file, *names};
    for (uint64_t at = 0; (count = pmcsdk_elf_symbols(file, table, at, symbols)) != 0; at += count)
        for (size_t i = 0; i < count; i++)
            offer_if_wanted(search, symbols[i], strings);
}

/* A sound file has at most one table of each type. */
static void offer_file(struct search *search, struct elf_file *file)
{
    Elf64_Shdr section, names;

    if (file->header.e_shnum == 0 && pmcsdk_elf_exported_symbols(file, &section, &names))
        offer_table(search, file, &section, &names);
    for (uint32_t i = 0, tables = 0; tables < 2 && pmcsdk_elf_section(file, i, &section); i++) {
        if ((section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) &&
            pmcsdk_elf_section(file, section.sh_link, &names)) {
            offer_table(search, file, &section, &names);
            tables++;
        }
    }
}

static void find_function_starts(const struct search *search, struct elf_file *file)
{
    const struct eh_index index = pmcsdk_elf_eh_index(file);

    for (size_t i = 0; i < search->open.count; i++) {
        const uintptr_t start =
            pmcsdk_eh_index_enclosing(&index, (uintptr_t)search->open.addresses[i]);

        if (start != 0)
            search->lookup->job->queries[search->open.indices[i]].function_start = start;
    }
}

/* NULL if it has none. */
static const char *name_of(struct search *search, size_t position, struct elf_file *binary)
{
    const struct candidate *best = &search->candidates[position];
    struct symbol_query *query = &search->lookup->job->queries[search->open.indices[position]];
    char *name = search->name;

    if (best->strings == NULL || !read_name(search, best->strings, best->name_offset))
        return pmcsdk_name_stub(binary, query->address, name, MAX_NAME_BYTES,
                                &query->function_start)
                   ? name
                   : NULL;
    name += min_u64(length_without_suffixes(name), MAX_NAME_BYTES - sizeof FOLDED_NOTE);
    stpcpy(name, best->is_folded ? FOLDED_NOTE : "");
    return search->name;
}

void pmcsdk_read_symbol_tables(struct lookup *lookup, struct module_files *files)
{
    const struct open_queries open = pmcsdk_lookup_open_queries(lookup, SYMBOLS_READ);
    struct search *search = open.count != 0 ? ARENA_NEW(&lookup->scratch, struct search, 1) : NULL;
    struct candidate *candidates = ARENA_NEW(&lookup->scratch, struct candidate, open.count);

    if (search == NULL || candidates == NULL)
        return;
    search->lookup = lookup;
    search->open = open;
    search->candidates = candidates;
    find_function_starts(search, &files->binary);
    offer_file(search, &files->binary);
    offer_file(search, &files->debug);
    for (size_t i = 0; i < open.count; i++)
        pmcsdk_lookup_set_function(lookup, open.indices[i], name_of(search, i, &files->binary));
}
