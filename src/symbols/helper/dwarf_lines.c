/* dwarf_getscopes() would search a whole compilation unit for each address. This walks each unit
 * that holds some address once, and hands every function that it meets to the addresses inside it.
 */
#include "src/symbols/helper/dwarf_lines.h"

#include "src/symbols/helper/spelling.h"
#include "src/symbols/query.h"
#include "src/symbols/suffixes.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    MAX_NESTING = 256,
    UNITS_PER_BATCH = 32, /* libdw keeps all that it has decoded until dwarf_end() */
};

enum stage { WAITING, IN_THIS_UNIT, ANSWERED };

struct place {
    enum stage stage;
    uint32_t depth, flags;
    struct source_frame *innermost;
};

struct walk {
    const uint64_t *addresses;
    struct place *places; /* for each address */
    size_t count, unanswered;
    FILE *out;
    Dwarf_Files *files; /* of the unit in hand */
    bool is_thorough;   /* it looks for functions inside types and other functions too */
    bool lacks_split_units;
};

__attribute__((noreturn)) static void run_out_of_memory(void)
{
    _exit(HELPER_OUT_OF_MEMORY);
}

/* Many of libdw's calls fail alike when something is absent and when memory is short. */
static void check_memory(void)
{
    if (errno == ENOMEM)
        run_out_of_memory();
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (memory == NULL)
        run_out_of_memory();
    return memory;
}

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
    cursor->next =
        start > 1 ? first_address_from(walk->addresses, walk->count, start) : walk->count;
    return cursor->offset > 0;
}

static struct place *next_place(const struct walk *walk, struct range_cursor *cursor)
{
    do {
        while (cursor->next < walk->count && walk->addresses[cursor->next] < cursor->end)
            if (walk->places[cursor->next++].stage == cursor->stage)
                return &walk->places[cursor->next - 1];
    } while (next_range(walk, cursor));
    return NULL;
}

static void push_frame(struct place *place, struct source_frame function)
{
    struct source_frame *frame = allocate(1, sizeof *frame);

    *frame = function;
    frame->caller = place->innermost;
    place->innermost = frame;
    place->depth++;
}

static void drop_frames(struct place *place)
{
    for (struct source_frame *frame; (frame = place->innermost) != NULL; free(frame))
        place->innermost = frame->caller;
    place->depth = place->flags = 0;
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

/* dwarf_decl_file() takes the number 0, which DWARF 5 allows, for none. */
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
        drop_frames(place);
        push_frame(place, function);
        place->flags = beats_symbol ? ANSWER_BEATS_SYMBOL : 0;
    }
    return true;
}

/* Likewise. */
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
        push_frame(place, function);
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

/* ---- Answers ---- */

static void send_bytes(const struct walk *walk, const void *data, size_t bytes)
{
    if (bytes != 0 && fwrite(data, bytes, 1, walk->out) != 1)
        _exit(HELPER_LOST_ITS_HOST);
}

static void flush(const struct walk *walk)
{
    if (fflush(walk->out) != 0)
        _exit(HELPER_LOST_ITS_HOST);
}

static uint32_t length_of(const char *text)
{
    return text != NULL ? (uint32_t)strnlen(text, MAX_NAME_BYTES - 1) : 0;
}

static void send_frames(const struct walk *walk, const struct source_frame *frame)
{
    const struct frame_header header = {
        (uint32_t)min_u64(length_of(frame->name), is_mangled(frame->name)
                                                      ? length_without_suffixes(frame->name)
                                                      : SIZE_MAX),
        length_of(frame->file), length_of(frame->home), frame->line};

    if (frame->caller != NULL)
        send_frames(walk, frame->caller);
    send_bytes(walk, &header, sizeof header);
    send_bytes(walk, frame->name, header.name_bytes);
    send_bytes(walk, frame->file, header.file_bytes);
    send_bytes(walk, frame->home, header.home_bytes);
}

static void add_line(struct place *place, Dwarf_Line *row)
{
    int line = 0;

    if (row == NULL || dwarf_lineno(row, &line) != 0)
        return;
    if (place->depth == 0)
        push_frame(place, (struct source_frame){0});
    place->innermost->file = dwarf_linesrc(row, NULL, NULL);
    place->innermost->line = (uint32_t)line;
}

static void send_answer(struct walk *walk, struct place *place)
{
    const struct answer_header header = {(uint32_t)(place - walk->places), place->depth,
                                         place->flags};

    send_bytes(walk, &header, sizeof header);
    send_frames(walk, place->innermost);
    drop_frames(place);
    place->stage = ANSWERED;
    walk->unanswered--;
}

/* A place of which this unit knows nothing is left for the next. */
static void answer(struct walk *walk, struct place *place, Dwarf_Die *unit)
{
    add_line(place, dwarf_getsrc_die(unit, walk->addresses[place - walk->places]));
    check_memory();
    place->stage = WAITING;
    if (place->depth != 0)
        send_answer(walk, place);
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
    dwarf_new_oom_handler(dwarf_cu_getdwarf(split.cu), run_out_of_memory);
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
    flush(walk);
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
        if (walk->unanswered == 0 || dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, NULL) != 0)
            return 0;
        if ((type == DW_UT_compile || type == DW_UT_skeleton) && claim_places(walk, &unit)) {
            read_unit(walk, &unit, type);
            read++;
        }
    }
    return dwarf_dieoffset(&unit);
}

/* False if there is none. */
static bool find_units(Elf *elf, bool *is_zstd)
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

    check_memory();
    if (dwarf == NULL)
        _exit(is_zstd ? HELPER_LACKS_ZSTD : HELPER_CANNOT_READ_DWARF);
    dwarf_new_oom_handler(dwarf, run_out_of_memory);
    if (dwarf_getalt(dwarf) != NULL)
        dwarf_new_oom_handler(dwarf_getalt(dwarf), run_out_of_memory);
    return dwarf;
}

static void read_units(struct walk *walk, Elf *elf, bool is_zstd)
{
    Dwarf_Off last = 0;

    do {
        Dwarf *dwarf = open_dwarf(elf, is_zstd);

        last = read_some_units(walk, dwarf, last);
        check_memory();
        pmcsdk_spelling_forget();
        dwarf_end(dwarf);
    } while (last != 0);
}

/* ---- MiniDebugInfo: a table of symbols, compressed into a section ---- */

static int find_no_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                        const char *file, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum;
    *found = NULL;
    return -1;
}

static void read_packed_symbols(struct walk *walk, int elf_fd)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_file};
    Dwfl *session = dwfl_begin(&callbacks);
    Dwfl_Module *module =
        session != NULL ? dwfl_report_elf(session, "", "", elf_fd, 0, true) : NULL;
    const int count = module != NULL ? dwfl_module_getsymtab(module) : -1;

    check_memory();
    if (count < 0)
        _exit(HELPER_CANNOT_READ_DWARF);
    for (int i = 0; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start = 0;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);

        if (name == NULL || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        for (size_t at = first_address_from(walk->addresses, walk->count, start);
             at < walk->count && walk->addresses[at] - start < symbol.st_size; at++) {
            char *stem = walk->places[at].stage == WAITING
                             ? strndup(name, length_without_suffixes(name))
                             : NULL;

            if (stem != NULL) {
                push_frame(&walk->places[at], (struct source_frame){.name = stem});
                send_answer(walk, &walk->places[at]);
            }
            free(stem);
        }
    }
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

    struct walk walk = {.addresses = addresses,
                        .places = allocate(count + 1, sizeof(struct place)),
                        .count = count,
                        .unanswered = count,
                        .out = fdopen(answers_fd, "w")};
    Elf *elf = elf_begin(elf_fd, ELF_C_READ_MMAP, NULL);
    bool is_zstd = false;

    if (walk.out == NULL)
        run_out_of_memory();
    if (elf != NULL)
        errno = 0; /* if the file could not be mapped, libelf reads the parts that are needed */
    if (find_units(elf, &is_zstd))
        read_units(&walk, elf, is_zstd);
    else
        read_packed_symbols(&walk, elf_fd);
    const struct answer_header end = {END_OF_ANSWERS, 0,
                                      walk.lacks_split_units ? ANSWERS_LACK_SPLIT_UNITS : 0};

    send_bytes(&walk, &end, sizeof end);
    flush(&walk);
    _exit(HELPER_FINISHED);
}
