/* dwarf_getscopes() would search a whole compilation unit for each address. This walks each unit
 * that holds some address once, and hands every function that it meets to the addresses inside it.
 */
#include "src/symbols/helper/dwarf_lines.h"

#include "src/symbols/helper/answers.h"
#include "src/symbols/helper/mini_debug_info.h"
#include "src/symbols/helper/spelling.h"
#include "src/symbols/query.h"
#include "src/symbols/suffixes.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    MAX_NESTING = 256,
    UNITS_PER_BATCH = 32, /* libdw keeps all that it has decoded until dwarf_end() */
};

struct walk {
    struct answers answers;
    Dwarf_Files *files; /* of the unit in hand */
    bool is_thorough;   /* it looks for functions inside types and other functions too */
    bool lacks_split_units;
};

/* ---- Places ---- */

/* Steps through the places at one stage that lie in the address ranges of an entry. */
struct range_cursor {
    Dwarf_Die *entry;
    enum stage stage;
    ptrdiff_t offset;
    Dwarf_Addr base, end;
    size_t next;
};

static bool next_range(const struct walk *walk, struct range_cursor *cursor)
{
    Dwarf_Addr start = 0;

    cursor->offset =
        dwarf_ranges(cursor->entry, cursor->offset, &cursor->base, &start, &cursor->end);
    /* The linker leaves the functions that it discarded at address 0. */
    cursor->next = start > 1
                       ? first_address_from(walk->answers.addresses, walk->answers.count, start)
                       : walk->answers.count;
    return cursor->offset > 0;
}

static struct place *next_place(const struct walk *walk, struct range_cursor *cursor)
{
    do {
        while (cursor->next < walk->answers.count &&
               walk->answers.addresses[cursor->next] < cursor->end)
            if (walk->answers.places[cursor->next++].stage == cursor->stage)
                return &walk->answers.places[cursor->next - 1];
    } while (next_range(walk, cursor));
    return NULL;
}

/* ---- Functions ---- */

static const char *name_of(Dwarf_Die *entry)
{
    static const unsigned sources[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *name = NULL;
    Dwarf_Attribute attribute;

    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *found = dwarf_formstring(dwarf_attr_integrate(entry, sources[i], &attribute));

        if (found != NULL)
            name = found;
        /* In C a linkage name is an assembler alias, and the name in the source is the better. */
        if (is_mangled(found))
            return found;
    }
    const char *whole = pmcsdk_spell_function(entry);

    return whole != NULL ? whole : name;
}

/* The name of the file that a static function is private to, or NULL. Not by dwarf_decl_file(),
 * which takes the number 0 for none, though DWARF 5 allows it. */
static const char *home_of(Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word number;
    Dwarf_Die unit;

    if (dwarf_hasattr_integrate(entry, DW_AT_external) ||
        dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &number) != 0 ||
        dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) == NULL ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    const char *path = dwarf_filesrc(files, number, NULL, NULL);

    return path != NULL && strrchr(path, '/') != NULL ? strrchr(path, '/') + 1 : path;
}

static struct source_frame function_of(Dwarf_Die *entry)
{
    return (struct source_frame){.name = name_of(entry), .home = home_of(entry)};
}

static bool number_of(Dwarf_Die *entry, unsigned name, Dwarf_Word *value)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), value) == 0;
}

/* Returns whether it holds any of the places. */
static bool enter_function(const struct walk *walk, Dwarf_Die *entry)
{
    struct range_cursor cursor = {.entry = entry, .stage = IN_THIS_UNIT};
    struct place *place = next_place(walk, &cursor);

    if (place == NULL)
        return false;
    const struct source_frame function = function_of(entry);
    const bool beats_symbol = function.name != NULL && !is_mangled(function.name) &&
                              dwarf_hasattr_integrate(entry, DW_AT_inline) &&
                              function.name == pmcsdk_spell_function(entry);

    for (; place != NULL; place = next_place(walk, &cursor)) {
        /* Folded duplicates describe one address more than once; the last description wins. */
        pmcsdk_place_drop_frames(place);
        pmcsdk_place_push_frame(place, function);
        place->flags = beats_symbol ? ANSWER_BEATS_SYMBOL : 0;
    }
    return true;
}

/* Returns whether it holds any of the places. */
static bool enter_inlined(const struct walk *walk, Dwarf_Die *entry)
{
    struct range_cursor cursor = {.entry = entry, .stage = IN_THIS_UNIT};
    struct place *place = next_place(walk, &cursor);
    Dwarf_Word file = 0, line = 0;

    if (place == NULL)
        return false;
    const struct source_frame function = function_of(entry);
    const char *call_file = walk->files != NULL && number_of(entry, DW_AT_call_file, &file)
                                ? dwarf_filesrc(walk->files, file, NULL, NULL)
                                : NULL;
    number_of(entry, DW_AT_call_line, &line);

    for (; place != NULL && function.name != NULL; place = next_place(walk, &cursor)) {
        if (place->depth == 0 || place->depth == MAX_INLINE_DEPTH)
            continue;
        place->innermost->file = call_file;
        place->innermost->line = (uint32_t)line;
        pmcsdk_place_push_frame(place, function);
    }
    return true;
}

/* Returns whether the entry's children are worth a visit. */
static bool visit(const struct walk *walk, Dwarf_Die *entry)
{
    switch (dwarf_tag(entry)) {
    case DW_TAG_subprogram:
        return enter_function(walk, entry) || walk->is_thorough;
    case DW_TAG_inlined_subroutine:
        return enter_inlined(walk, entry) || walk->is_thorough;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return walk->is_thorough;
    case DW_TAG_enumeration_type:
    case DW_TAG_call_site:
        return false;
    default:
        return true;
    }
}

static void walk_children(const struct walk *walk, Dwarf_Die *parent, unsigned nesting)
{
    Dwarf_Die entry;

    if (nesting > MAX_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        if (visit(walk, &entry))
            walk_children(walk, &entry, nesting + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

/* ---- Lines ---- */

static void add_line(struct place *place, Dwarf_Line *row)
{
    int line = 0;

    if (row == NULL || dwarf_lineno(row, &line) != 0)
        return;
    if (place->depth == 0)
        pmcsdk_place_push_frame(place, (struct source_frame){0});
    place->innermost->file = dwarf_linesrc(row, NULL, NULL);
    place->innermost->line = (uint32_t)line;
}

/* A place of which this unit knows nothing is left for the next. */
static void answer(struct walk *walk, struct place *place, Dwarf_Die *unit)
{
    add_line(place, dwarf_getsrc_die(unit, walk->answers.addresses[place - walk->answers.places]));
    pmcsdk_check_memory();
    place->stage = WAITING;
    if (place->depth != 0)
        pmcsdk_answers_send(&walk->answers, place);
}

/* ---- Units ---- */

/* Returns whether there are any. */
static bool claim_places(const struct walk *walk, Dwarf_Die *unit)
{
    struct range_cursor cursor = {.entry = unit, .stage = WAITING};
    bool any = false;

    for (struct place *place; (place = next_place(walk, &cursor)) != NULL; any = true)
        place->stage = IN_THIS_UNIT;
    return any;
}

static bool lacks_a_function(const struct walk *walk, Dwarf_Die *unit)
{
    struct range_cursor cursor = {.entry = unit, .stage = IN_THIS_UNIT};

    for (const struct place *place; (place = next_place(walk, &cursor)) != NULL;)
        if (place->depth == 0)
            return true;
    return false;
}

/* With -gsplit-dwarf, the lines are in the unit and the functions are in a .dwo file. */
static Dwarf_Die functions_of(Dwarf_Die *unit, uint8_t type)
{
    Dwarf_Die split;

    if (type != DW_UT_skeleton ||
        dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0 ||
        split.addr == NULL)
        return *unit;
    dwarf_new_oom_handler(dwarf_cu_getdwarf(split.cu), pmcsdk_exit_for_memory);
    return split;
}

/* Most functions are found by a walk that skips nearly all of the unit. But the code of a lambda is
 * described inside its class, and that inside the function that made it. */
static void read_unit(struct walk *walk, Dwarf_Die *unit, uint8_t type)
{
    struct range_cursor cursor = {.entry = unit, .stage = IN_THIS_UNIT};
    Dwarf_Die functions = functions_of(unit, type);

    walk->lacks_split_units |= type == DW_UT_skeleton && functions.addr == unit->addr;
    if (dwarf_getsrcfiles(unit, &walk->files, NULL) != 0)
        walk->files = NULL;
    walk->is_thorough = false;
    walk_children(walk, &functions, 0);
    walk->is_thorough = lacks_a_function(walk, unit);
    if (walk->is_thorough)
        walk_children(walk, &functions, 0);
    for (struct place *place; (place = next_place(walk, &cursor)) != NULL;)
        answer(walk, place, unit);
    pmcsdk_answers_flush(&walk->answers);
}

/* Begins after the unit at offset `last`, or with 0 at the first. Returns where the next batch is
 * to go on, or 0 at the end. */
static Dwarf_Off read_some_units(struct walk *walk, Dwarf *dwarf, Dwarf_Off last)
{
    Dwarf_Die unit = {0};
    uint8_t type = 0;

    if (last != 0 && dwarf_offdie(dwarf, last, &unit) == NULL)
        return 0;
    Dwarf_CU *at = unit.cu;
    for (unsigned read = 0; read < UNITS_PER_BATCH;) {
        if (walk->answers.unanswered == 0 ||
            dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, NULL) != 0)
            return 0;
        if ((type == DW_UT_compile || type == DW_UT_skeleton) && claim_places(walk, &unit)) {
            read_unit(walk, &unit, type);
            read++;
        }
    }
    return dwarf_dieoffset(&unit);
}

static bool has_debug_info(Elf *elf, bool *is_zstd)
{
    enum { ZSTD = 2 };
    size_t names = 0;
    GElf_Shdr header;
    GElf_Chdr compression;

    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        const char *name = gelf_getshdr(section, &header) != NULL && header.sh_type != SHT_NOBITS
                               ? elf_strptr(elf, names, header.sh_name)
                               : NULL;

        if (name != NULL &&
            (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0)) {
            *is_zstd = gelf_getchdr(section, &compression) != NULL && compression.ch_type == ZSTD;
            return true;
        }
    }
    return false;
}

static Dwarf *open_dwarf(Elf *elf, bool is_zstd)
{
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

    pmcsdk_check_memory();
    if (dwarf == NULL)
        _exit(is_zstd ? HELPER_LACKS_ZSTD : HELPER_CANNOT_READ_DWARF);
    dwarf_new_oom_handler(dwarf, pmcsdk_exit_for_memory);
    if (dwarf_getalt(dwarf) != NULL)
        dwarf_new_oom_handler(dwarf_getalt(dwarf), pmcsdk_exit_for_memory);
    return dwarf;
}

static void read_units(struct walk *walk, Elf *elf, bool is_zstd)
{
    Dwarf_Off last = 0;

    do {
        Dwarf *dwarf = open_dwarf(elf, is_zstd);

        last = read_some_units(walk, dwarf, last);
        pmcsdk_check_memory();
        pmcsdk_spelling_forget();
        dwarf_end(dwarf);
    } while (last != 0);
}

/* ---- The process ---- */

/* If the machine or the cgroup runs out of memory, the kernel is to kill this process first. And a
 * crash is expected now and then, so it must leave no core file. */
static void become_expendable(void)
{
    static const char highest[] = "1000";
    const int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd >= 0) {
        const ssize_t ignored = write(fd, highest, strlen(highest));

        (void)ignored;
        close(fd);
    }
    prctl(PR_SET_DUMPABLE, 0);
}

void pmcsdk_answer_from_dwarf(int elf_fd, const uint64_t *addresses, size_t count, int answers_fd)
{
    become_expendable();
    elf_version(EV_CURRENT);

    struct walk walk = {.answers = pmcsdk_answers_begin(addresses, count, answers_fd)};
    Elf *elf = elf_begin(elf_fd, ELF_C_READ_MMAP, NULL);
    bool is_zstd = false;

    if (elf != NULL)
        errno = 0; /* if the file could not be mapped, libelf reads the parts that are needed */
    if (has_debug_info(elf, &is_zstd))
        read_units(&walk, elf, is_zstd);
    else
        pmcsdk_read_mini_debug_info(&walk.answers, elf_fd);
    pmcsdk_answers_finish(&walk.answers, walk.lacks_split_units ? ANSWERS_LACK_SPLIT_UNITS : 0);
}
