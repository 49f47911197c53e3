#include "src/symbols/symbolize.h"

#include "src/kern_iface/zlib_calls.h"
#include "src/modules/address_map.h"
#include "src/modules/generated.h"
#include "src/symbols/carried_helper.h"
#include "src/symbols/helper_answers.h"
#include "src/symbols/helper_history.h"
#include "src/symbols/kernel_names.h"
#include "src/symbols/name_cache.h"
#include "src/symbols/perf_map.h"
#include "src/symbols/symbol_table.h"

#include <errno.h>

enum loss { LOST_NOTHING, LOST_INLINED_CALLS, LOST_LINES, LOST_NAMES };

/* What the jobs of one call share. */
struct batch {
    struct table texts;
    bool is_over_budget;

    unsigned short_jobs;
    enum loss worst_loss; /* and of the first job that had it: */
    const char *worst_path;
    struct error worst_cause;
    bool needs_newer_libdw;
};

/* ---- One job ---- */

static bool has_reached(const struct lookup *lookup, enum query_progress wanted)
{
    for (size_t i = 0; i < lookup->job->count; i++)
        if (lookup->progress[i] < wanted)
            return false;
    return true;
}

static enum query_progress goal_of(const struct symbol_job *job)
{
    return job->search == FIND_LINES && job->module->kind != MODULE_KERNEL ? LINES_READ
                                                                           : SYMBOLS_READ;
}

struct reading {
    struct lookup *lookup;
    struct module_files *files;
};

/* Without its file, a module that is still loaded gives at least what it exports, and the bounds of
 * its other functions. */
static void read_from_memory(void *argument)
{
    const struct reading *reading = argument;
    const struct placement *placement = pmcsdk_address_map_of(reading->lookup->job->module);
    struct elf_file *binary = &reading->files->binary;

    if (placement != NULL &&
        pmcsdk_elf_open_loaded(binary, placement->start, placement->end, placement->bias))
        pmcsdk_read_symbol_tables(reading->lookup, reading->files);
    pmcsdk_elf_close(binary);
}

static enum loss read_lines(const struct batch *batch, struct lookup *lookup,
                            struct module_files *files, struct error *cause)
{
    const struct elf_file *file = pmcsdk_module_files_with_dwarf(files);

    if (file == NULL)
        return LOST_NOTHING;
    if (batch->is_over_budget) {
        pmcsdk_fail(cause, 0, "reading them now would take over half a percent of a core");
        return LOST_LINES;
    }
    if (pmcsdk_helper_ask(lookup, file, cause) != 0)
        return LOST_LINES;
    if (lookup->lacks_split_units)
        pmcsdk_fail(cause, 0, SPLIT_UNITS_TEXT);
    return lookup->lacks_split_units ? LOST_INLINED_CALLS : LOST_NOTHING;
}

/* What was read from a file that changed meanwhile may belong to another build. */
static void drop_new_answers(struct lookup *lookup)
{
    for (size_t i = 0; i < lookup->job->count; i++) {
        pmcsdk_lookup_set_function(lookup, i, NULL);
        lookup->job->queries[i].function_start = 0;
    }
    pmcsdk_name_cache_recall(lookup);
}

static bool were_read_soundly(struct lookup *lookup, const struct module_files *files,
                              struct error *cause)
{
    const int error = files->binary.error != 0 ? files->binary.error : files->debug.error;

    if (pmcsdk_elf_has_changed(&files->binary) || pmcsdk_elf_has_changed(&files->debug)) {
        drop_new_answers(lookup);
        pmcsdk_fail(cause, 0, "a file was rewritten while it was being read");
    } else if (error != 0) {
        pmcsdk_fail(cause, 0, "a file could not be read (%s)", pmcsdk_errno_text(error));
    } else if (pmcsdk_elf_is_cut_short(&files->binary) || pmcsdk_elf_is_cut_short(&files->debug)) {
        pmcsdk_fail(cause, 0, "a file was incomplete when it was read");
    } else {
        return true;
    }
    return false;
}

static enum loss read_files(const struct batch *batch, struct lookup *lookup, struct error *cause)
{
    struct symbol_job *job = lookup->job;
    struct module_files files = {0};
    enum loss loss = LOST_NOTHING;

    pmcsdk_module_files_open(&files, job->module);
    if (!files.binary.is_open && !has_reached(lookup, SYMBOLS_READ))
        pmcsdk_address_map_pinned(read_from_memory, &(struct reading){lookup, &files});
    pmcsdk_read_symbol_tables(lookup, &files);
    if (job->search == FIND_LINES && pmcsdk_lookup_has_memory(lookup))
        loss = read_lines(batch, lookup, &files, cause);
    if (!were_read_soundly(lookup, &files, cause))
        loss = LOST_NAMES;
    job->is_final = files.binary.is_open || files.debug.is_open;
    pmcsdk_module_files_close(&files);
    return loss;
}

/* A list that is hidden from this user is no cause of ours. */
static enum loss read_kernel(struct lookup *lookup, struct error *cause)
{
    const int result = pmcsdk_read_kernel_names(lookup);

    if (result == 0 || result == -ENOENT || result == -EACCES || result == -EPERM)
        return LOST_NOTHING;
    pmcsdk_fail(cause, 0, "/proc/kallsyms could not be read (%s)", pmcsdk_errno_text(-result));
    return LOST_NAMES;
}

static enum loss look_up(const struct batch *batch, struct lookup *lookup, struct error *cause)
{
    struct symbol_job *job = lookup->job;
    enum loss loss = LOST_NOTHING;

    if (is_generated(job->module)) { /* its names may change, so none is kept */
        pmcsdk_read_perf_map(lookup);
        return LOST_NOTHING;
    }
    job->is_final = true;
    pmcsdk_name_cache_recall(lookup);
    if (!has_reached(lookup, goal_of(job)))
        loss = job->module->kind == MODULE_KERNEL ? read_kernel(lookup, cause)
                                                  : read_files(batch, lookup, cause);
    if (loss != LOST_NAMES && loss != LOST_INLINED_CALLS && pmcsdk_lookup_has_memory(lookup))
        pmcsdk_name_cache_keep(lookup);
    return loss;
}

static void run_job(struct batch *batch, struct symbol_job *job)
{
    struct lookup lookup;
    struct error cause;
    enum loss loss = pmcsdk_lookup_begin(&lookup, job, &batch->texts)
                         ? look_up(batch, &lookup, &cause)
                         : LOST_NAMES;

    if (!pmcsdk_lookup_has_memory(&lookup)) {
        pmcsdk_fail(&cause, 0, "this process is short of memory");
        loss = LOST_NAMES;
    }
    pmcsdk_lookup_end(&lookup);
    job->is_final &= loss == LOST_NOTHING &&
                     (job->search != FIND_FUNCTIONS || job->module->kind == MODULE_KERNEL);
    batch->short_jobs += loss != LOST_NOTHING;
    if (loss > batch->worst_loss) {
        batch->worst_loss = loss;
        batch->worst_path = job->module->path;
        batch->worst_cause = cause;
        batch->needs_newer_libdw =
            loss == LOST_INLINED_CALLS || (loss == LOST_LINES && lookup.lacks_zstd);
    }
}

/* ---- All of them ---- */

static void describe_shortfall(const struct batch *batch, struct error *shortfall)
{
    static const char *const losses[] = {[LOST_INLINED_CALLS] = "inlined calls",
                                         [LOST_LINES] = "lines and inlined calls",
                                         [LOST_NAMES] = "names and lines"};
    /* The tool has the same libdw, so it could not add what that is too old to read. */
    const char *remedy =
        batch->needs_newer_libdw ? "" : "; 'pmcsdk report' on a .pmclog of this run adds them";

    shortfall->text[0] = '\0';
    if (batch->worst_loss != LOST_NOTHING)
        pmcsdk_fail(shortfall, 0, "some %s in '%.200s'%s are missing, because %s%s",
                    losses[batch->worst_loss], batch->worst_path,
                    batch->short_jobs > 1 ? " and elsewhere" : "", batch->worst_cause.text, remedy);
}

static void run_jobs(struct symbol_job *jobs, size_t count, struct arena *arena,
                     bool is_over_budget, struct error *shortfall)
{
    struct batch batch = {.texts = table_in(arena, 0), .is_over_budget = is_over_budget};

    for (size_t i = 0; i < count; i++)
        if (jobs[i].module->kind != MODULE_MAPPING ||
            (is_generated(jobs[i].module) &&
             jobs[i].module->fingerprint == pmcsdk_generated_module().fingerprint))
            run_job(&batch, &jobs[i]);
    describe_shortfall(&batch, shortfall);
}

void pmcsdk_symbolize(struct symbol_job *jobs, size_t count, struct arena *arena,
                      struct error *shortfall)
{
    run_jobs(jobs, count, arena, false, shortfall);
}

void pmcsdk_symbolize_within_budget(struct symbol_job *jobs, size_t count, struct arena *arena,
                                    struct error *shortfall)
{
    run_jobs(jobs, count, arena, pmcsdk_helper_history_is_over_budget(), shortfall);
}

/* ---- The life cycle ---- */

int pmcsdk_symbols_start(struct error *error)
{
    if (pmcsdk_zlib() == NULL) /* for the checksums of debug files */
        return pmcsdk_fail(error, ELIBACC, "cannot load libz.so.1; install zlib1g");
    pmcsdk_helper_prepare();
    pmcsdk_generated_begin();
    pmcsdk_name_cache_open();
    return 0;
}

void pmcsdk_symbols_stop(void)
{
    pmcsdk_name_cache_close();
    pmcsdk_helper_history_forgive();
}

void pmcsdk_symbols_forget_in_child(void)
{
    pmcsdk_generated_begin();
    pmcsdk_name_cache_after_fork();
    pmcsdk_helper_history_after_fork();
}

uint64_t pmcsdk_symbols_helper_cpu_ns(void)
{
    return pmcsdk_helper_history_cpu_ns();
}
