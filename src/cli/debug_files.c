#include "src/cli/debug_files.h"

#include "src/modules/elf_file.h"

#include <fts.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the folders have of one build. */
struct found_files {
    const char *with_code, *with_names;
    unsigned worth; /* of the names */
};

struct namer {
    struct builder *builder;
    struct paths folders;
    struct arena arena;
    struct table builds; /* a build id -> struct found_files */
    bool has_searched;
    unsigned used_files;
};

/* ---- Searching ---- */

static void note_file(struct namer *namer, const char *path)
{
    struct elf_file file = pmcsdk_elf_open(path);
    const struct build_id id = pmcsdk_elf_build_id(&file);
    struct table_entry *entry =
        id.text[0] != '\0' ? pmcsdk_table_intern(&namer->builds, id.text, strlen(id.text)) : NULL;
    unsigned worth = 0;
    size_t names = 0;
    GElf_Shdr header;

    if (entry != NULL && elf_getshdrstrndx(file.elf, &names) == 0) {
        struct found_files *found = entry_value(entry);

        path = pmcsdk_arena_text(&namer->arena, path, strlen(path));
        for (Elf_Scn *section = NULL; (section = elf_nextscn(file.elf, section)) != NULL &&
                                      gelf_getshdr(section, &header) != NULL;) {
            const char *name = elf_strptr(file.elf, names, header.sh_name);

            if (name == NULL || header.sh_type == SHT_NOBITS)
                continue;
            if (strcmp(name, ".text") == 0)
                found->with_code = path;
            worth |= (header.sh_type == SHT_SYMTAB) | 2 * (strstr(name, "debug_info") != NULL);
        }
        if (worth > found->worth)
            *found = (struct found_files){found->with_code, path, worth};
    }
    pmcsdk_elf_close(&file);
}

static void search(struct namer *namer, const char *folder)
{
    char *roots[] = {(char *)folder, NULL};
    FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);

    for (const FTSENT *entry; tree != NULL && (entry = fts_read(tree)) != NULL;)
        if (entry->fts_info == FTS_F)
            note_file(namer, entry->fts_path);
    if (tree != NULL)
        fts_close(tree);
}

/* A store of debug files may be vast, so the places that its layout gives are tried first. */
static struct found_files find_files(struct namer *namer, const char *id)
{
    char path[PATH_MAX];

    for (size_t i = 0; i < namer->folders.count; i++) {
        (void)snprintf(path, sizeof path, "%s/.build-id/%.2s/%s.debug", namer->folders.paths[i], id,
                       id + 2);
        note_file(namer, path);
        (void)snprintf(path, sizeof path, "%s/%s/debuginfo", namer->folders.paths[i], id);
        note_file(namer, path);
    }
    if (pmcsdk_table_find(&namer->builds, id, strlen(id)) == NULL && !namer->has_searched) {
        namer->has_searched = true;
        for (size_t i = 0; i < namer->folders.count; i++)
            search(namer, namer->folders.paths[i]);
    }
    struct table_entry *entry = pmcsdk_table_find(&namer->builds, id, strlen(id));
    namer->used_files += entry != NULL;
    return entry != NULL ? *(struct found_files *)entry_value(entry) : (struct found_files){0};
}

/* ---- Naming ---- */

static int by_module_and_address(const void *a, const void *b)
{
    const struct place *x = entry_key(*(struct table_entry *const *)a);
    const struct place *y = entry_key(*(struct table_entry *const *)b);

    if (x->module != y->module || x->is_data != y->is_data)
        return compare_u64(2ULL * x->module + x->is_data, 2ULL * y->module + y->is_data);
    return compare_u64(x->address, y->address);
}

static bool could_be_better(const struct namer *namer, struct table_entry *location)
{
    const struct place_name *name = entry_value(location);

    return !name->is_final || name->innermost == NULL || name->innermost->name == NULL ||
           (namer->folders.count != 0 && name->innermost->file == NULL);
}

/* The locations are all of one module and one kind, in the order of their addresses. */
static void name_run(struct namer *namer, struct table_entry **locations, size_t count)
{
    const struct place *first = entry_key(locations[0]);
    const struct profile_module *module =
        entry_value(namer->builder->modules.entries[first->module]);
    const char *id = module->build_id;

    if (strlen(id) <= 2 || strlen(id) >= sizeof(struct build_id) || strchr(id, '/') != NULL)
        return;
    const struct found_files found = find_files(namer, id);
    const char *path = found.with_code != NULL ? found.with_code : module->path;
    struct elf_file binary = pmcsdk_elf_open_if_built_as(path, id);
    struct elf_file debug = found.with_names != NULL ? pmcsdk_elf_open(found.with_names)
                                                     : pmcsdk_elf_open_debug(path, id, &binary);
    struct arena arena = {0};
    struct symbol_query *queries = ARENA_NEW(&arena, struct symbol_query, count);

    if (queries != NULL && (binary.elf != NULL || debug.elf != NULL)) {
        for (size_t i = 0; i < count; i++) {
            queries[i].address = ((const struct place *)entry_key(locations[i]))->address;
            queries[i].function_start =
                ((struct place_name *)entry_value(locations[i]))->function_start;
        }
        pmcsdk_symbolize_files(&binary, &debug, first->is_data ? FIND_VARIABLES : FIND_LINES,
                               queries, count, &arena);
        for (size_t i = 0; i < count && !arena.failed; i++)
            pmcsdk_builder_name(
                namer->builder, locations[i]->index,
                &(struct place_name){queries[i].innermost, queries[i].function_start, true});
    }
    namer->arena.failed |= arena.failed;
    pmcsdk_arena_clear(&arena);
    pmcsdk_elf_close(&debug);
    pmcsdk_elf_close(&binary);
}

static bool are_of_one_run(const struct table_entry *a, const struct table_entry *b)
{
    const struct place *x = entry_key(a), *y = entry_key(b);
    return x->module == y->module && x->is_data == y->is_data;
}

void name_from_debug_files(struct builder *builder, struct paths folders)
{
    struct namer namer = {.builder = builder, .folders = folders};
    struct table_entry **wanting =
        ARENA_NEW(&namer.arena, struct table_entry *, builder->locations.count);
    size_t count = 0;

    namer.builds = table_in(&namer.arena, sizeof(struct found_files));
    for (uint32_t i = 0; i < builder->locations.count && wanting != NULL; i++) {
        struct table_entry *location = builder->locations.entries[i];

        if (((const struct place *)entry_key(location))->module != NO_INDEX &&
            could_be_better(&namer, location))
            wanting[count++] = location;
    }
    if (count != 0)
        qsort(wanting, count, sizeof(struct table_entry *), by_module_and_address);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && are_of_one_run(wanting[first], wanting[end]))
            end++;
        name_run(&namer, &wanting[first], end - first);
    }
    if (folders.count != 0 && count != 0 && namer.used_files == 0)
        pmcsdk_builder_warn(builder,
                            "no file under '%s' has the build id of the code that lacks names",
                            folders.paths[0]);
    builder->arena->failed |= namer.arena.failed;
    pmcsdk_arena_clear(&namer.arena);
}
