#include "src/cli/debug_files.h"

#include "src/cli/debuginfod.h"
#include "src/cli/tool.h"
#include "src/symbols/helper/dwarf_lines.h"
#include "src/symbols/helper_answers.h"
#include "src/symbols/symbol_table.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define HELPER_CPU_LIMIT_NS (600 * NS_PER_S)

/* What the folders have of one build. */
struct found_files {
    const char *with_code, *with_names;
    unsigned worth; /* of the names */
};

struct namer {
    struct paths folders;
    struct arena arena;
    struct table builds; /* a build id -> struct found_files */
    struct table texts;  /* of the answers */
    bool has_searched, has_used_folders;
};

/* ---- Searching ---- */

static unsigned worth_of_names(struct elf_file *file)
{
    Elf64_Shdr section;
    return 2U * pmcsdk_elf_has_dwarf(file) + pmcsdk_elf_find_section(file, ".symtab", &section);
}

static void note_file(struct namer *namer, const char *path)
{
    struct elf_file file = {0};
    Elf64_Shdr section;

    if (!pmcsdk_elf_open(&file, path))
        return;
    const struct build_id id = pmcsdk_elf_build_id(&file);
    struct table_entry *entry =
        id.text[0] != '\0' ? pmcsdk_table_intern(&namer->builds, id.text, strlen(id.text)) : NULL;

    if (entry != NULL) {
        struct found_files *found = entry_value(entry);
        const unsigned worth = worth_of_names(&file);

        path = pmcsdk_arena_text(&namer->arena, path, strlen(path));
        if (pmcsdk_elf_find_section(&file, ".text", &section))
            found->with_code = path;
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
    namer->has_used_folders |= entry != NULL;
    return entry != NULL ? *(struct found_files *)entry_value(entry) : (struct found_files){0};
}

static void open_files(struct namer *namer, const struct module_info *module,
                       struct module_files *files)
{
    const char *id = module->build_id;
    char fetched[PATH_MAX];

    /* The id comes from a log, and becomes part of a path. */
    if (strlen(id) <= 2 || strlen(id) >= sizeof(struct build_id) || strchr(id, '/') != NULL)
        return;
    const struct found_files found = find_files(namer, id);
    const char *path = found.with_code != NULL ? found.with_code : module->path;

    pmcsdk_open_if_built_as(&files->binary, path, id);
    if (found.with_names != NULL)
        pmcsdk_open_if_built_as(&files->debug, found.with_names, id);
    else
        pmcsdk_module_files_open_debug(files, path, id);
    if (!pmcsdk_elf_has_dwarf(&files->binary) && !pmcsdk_elf_has_dwarf(&files->debug) &&
        fetch_debug_file(id, fetched) && pmcsdk_open_if_built_as(&files->debug, fetched, id))
        namer->has_used_folders = true;
}

/* ---- Naming ---- */

/* libdw may crash on a damaged file. Unlike a host the tool can simply fork, which works even where
 * no program may be run from memory. Returns the child, or -errno. */
static pid_t fork_helper(const struct open_queries *asked, int elf_fd, int *answers_fd)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -errno;
    const pid_t child = fork();
    const int fork_errno = errno;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(ends[0]);
        pmcsdk_answer_from_dwarf(elf_fd, asked->addresses, asked->count, ends[1]);
    }
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return -fork_errno;
    }
    *answers_fd = ends[0];
    return child;
}

/* False after a complaint. */
static bool read_lines(struct lookup *lookup, const struct elf_file *file)
{
    const struct open_queries asked = pmcsdk_lookup_open_queries(lookup, LINES_READ);
    struct helper_pipe answers = {.cpu_limit_ns = HELPER_CPU_LIMIT_NS};
    struct error why;
    int status = 0;

    answers.pid = fork_helper(&asked, file->fd, &answers.fd);
    const int result =
        answers.pid > 0 ? pmcsdk_take_helper_answers(lookup, &asked, &answers) : answers.pid;
    if (answers.pid > 0) {
        if (result != 0 && result != -EPIPE)
            kill(answers.pid, SIGKILL);
        close(answers.fd);
        while (waitpid(answers.pid, &status, 0) < 0 && errno == EINTR)
            continue;
    }
    if (lookup->lacks_split_units)
        complain("some inlined calls in '%s' are missing, because " SPLIT_UNITS_TEXT,
                 lookup->job->module->path);
    if (result == 0)
        return true;
    pmcsdk_explain_helper_failure(result, status, &why);
    complain("some lines in '%s' are missing, because %s", lookup->job->module->path, why.text);
    return false;
}

static void read_files(struct lookup *lookup, struct module_files *files)
{
    struct symbol_job *job = lookup->job;
    const struct elf_file *with_dwarf =
        job->search == FIND_LINES ? pmcsdk_module_files_with_dwarf(files) : NULL;

    pmcsdk_read_symbol_tables(lookup, files);
    job->is_final =
        job->search != FIND_FUNCTIONS && (with_dwarf == NULL || read_lines(lookup, with_dwarf));
}

static void run_job(struct namer *namer, struct symbol_job *job)
{
    struct module_files files = {0};
    struct lookup lookup;

    if (pmcsdk_lookup_begin(&lookup, job, &namer->texts))
        open_files(namer, job->module, &files);
    if (files.binary.is_open || files.debug.is_open)
        read_files(&lookup, &files);
    namer->arena.failed |= !pmcsdk_lookup_has_memory(&lookup);
    pmcsdk_module_files_close(&files);
    pmcsdk_lookup_end(&lookup);
}

bool name_from_debug_files(struct symbol_job *jobs, size_t count, struct paths folders,
                           struct arena *arena)
{
    struct namer namer = {.folders = folders, .texts = table_in(arena, 0)};

    namer.builds = table_in(&namer.arena, sizeof(struct found_files));
    for (size_t i = 0; i < count; i++)
        run_job(&namer, &jobs[i]);
    arena->failed |= namer.arena.failed;
    pmcsdk_arena_clear(&namer.arena);
    return namer.has_used_folders;
}
