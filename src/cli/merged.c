#include "src/cli/merged.h"

#include "src/analysis/make_profile.h"
#include "src/analysis/readable.h"
#include "src/cli/debug_files.h"
#include "src/cli/debuginfod.h"
#include "src/cli/tool.h"
#include "src/export/trace.h"
#include "src/kern_iface/files.h"
#include "src/model/fold.h"
#include "src/model/merge.h"
#include "src/symbols/naming.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define MOST_BYTES (512 * MIB)

enum { FEW_PROCESSES = 8 };

/* ---- The timeline ---- */

/* Only `text` is copied to the file. The other pointers lead into the epoch, and stay valid. */
struct spooled_moment {
    struct moment moment;
    size_t text_bytes; /* that follow it */
};

static void spool_moment(FILE *file, const struct moment *moment)
{
    const struct spooled_moment spooled = {*moment,
                                           moment->text != NULL ? strlen(moment->text) : 0};

    (void)fwrite_unlocked(&spooled, sizeof spooled, 1, file);
    if (spooled.text_bytes != 0)
        (void)fwrite_unlocked(moment->text, spooled.text_bytes, 1, file);
}

static void keep_moment(void *argument, const struct moment *moment)
{
    struct merged *merged = argument;

    if (merged->with_timeline)
        spool_moment(merged->moments, moment);
    if (merged->with_time_axis)
        add_to_bins(&merged->bins, moment);
}

void prepare_for(struct merged *merged, const struct format *format)
{
    if (format->render == pmcsdk_render_trace)
        merged->with_timeline = true;
    else
        merged->with_time_axis |= format->shows_times;
}

static bool next_moment(const struct merged *merged, struct moment *moment, struct buffer *text)
{
    struct spooled_moment spooled;

    do {
        if (fread_unlocked(&spooled, sizeof spooled, 1, merged->moments) != 1)
            return false;
        *moment = spooled.moment;
        if (moment->text == NULL)
            moment->stack = merged->profile.stack_indices[moment->stack];
    } while (moment->text == NULL && moment->stack == NO_INDEX);
    if (moment->text != NULL) {
        text->size = 0;
        char *room = pmcsdk_buffer_extend(text, spooled.text_bytes);
        if (room == NULL ||
            fread_unlocked(room, 1, spooled.text_bytes, merged->moments) != spooled.text_bytes)
            return false;
        moment->text = pmcsdk_buffer_string(text);
    }
    return true;
}

static int write_timeline(const struct merged *merged, const char *path, struct error *error)
{
    struct buffer out = {0}, text = {0};
    struct arena scratch = {0};
    struct moment moment;
    struct trace trace;
    struct draft draft;

    if (fflush(merged->moments) != 0 || ferror(merged->moments))
        return pmcsdk_fail(error, ENOSPC,
                           "the timeline does not fit in the temporary folder; set TMPDIR, or "
                           "choose less with --from and --to");
    rewind(merged->moments);
    pmcsdk_draft_begin(&draft, path);
    pmcsdk_trace_begin(&trace, &merged->profile, &scratch, &out);
    while (draft.result == 0 && next_moment(merged, &moment, &text)) {
        pmcsdk_trace_add(&trace, &moment);
        if (out.size >= MIB) {
            pmcsdk_draft_add(&draft, out.data, out.size);
            out.size = 0;
        }
    }
    pmcsdk_trace_end(&trace);
    pmcsdk_draft_add(&draft, out.data, out.size);
    if (draft.result == 0 &&
        (out.failed || text.failed || scratch.failed || ferror(merged->moments)))
        draft.result = ferror(merged->moments) ? -EIO : -ENOMEM;
    const int result = pmcsdk_draft_finish(&draft);
    pmcsdk_buffer_free(&out);
    pmcsdk_buffer_free(&text);
    pmcsdk_arena_clear(&scratch);
    if (result == 0 && trace.samples == 0 && !trace.has_levels && merged->profile.stack_count != 0)
        complain("'%s' has no samples, because the logs hold only totals, as one-off dumps do",
                 path);
    return result == 0 ? 0
                       : pmcsdk_fail(error, -result, "cannot write '%s': %s", path,
                                     pmcsdk_output_errno_text(-result));
}

/* ---- Reading ---- */

static void warn(struct merged *merged, const char *text)
{
    if (!merged->is_recording)
        complain("%s", text);
    pmcsdk_epoch_warn(merged->epoch, "%s", text);
}

/* A fleet's live logs are all short, and get one line between them. */
static void warn_of_short_logs(struct merged *merged, size_t count, struct error *first)
{
    struct error all;

    if (merged->is_recording)
        pmcsdk_fail(&all, 0,
                    "%zu process%s killed, executed another program or still ran, so up to a "
                    "second of %s may be missing",
                    count, count == 1 ? " was" : "es were", count == 1 ? "it" : "each");
    else if (count > 1)
        pmcsdk_fail(&all, 0, "%s (and so for %zu more)", first->text, count - 1);
    warn(merged, merged->is_recording || count > 1 ? all.text : first->text);
}

/* A long log may have any number of stacks. A timeline refers to them, and so must keep them all.
 */
static bool fold_if_huge(struct replay *replay, uint64_t offset)
{
    struct merged *merged = replay->argument;

    (void)offset;
    if (epoch_bytes(replay->epoch) > MOST_BYTES && !merged->with_timeline &&
        pmcsdk_epoch_fold_in_place(&replay->epoch, MOST_BYTES / 2,
                                   "the logs hold too much for one report",
                                   "choose a part of them with --from, --to or another filter"))
        give_up_bins(&merged->bins);
    return true;
}

/* Returns how many logs were sound, or only cut short. */
static size_t replay_logs(struct merged *merged, struct paths logs)
{
    struct replay replay = {merged->epoch, merged->filter,
                            merged->with_timeline || merged->with_time_axis ? keep_moment : NULL,
                            fold_if_huge, merged};
    struct progress progress = progress_over(logs);
    struct error error, first_short;
    size_t good = 0, short_count = 0;

    for (size_t i = 0; i < logs.count && !merged->epoch->arena.failed; i++) {
        enum log_health health = LOG_IS_BAD;
        struct log_input input;

        if (log_input_open(&input, logs.paths[i], &progress, &error)) {
            const struct replay_outcome outcome = pmcsdk_replay(&replay, &input.reader);

            merged->epoch = replay.epoch;
            health = log_input_close(&input, &outcome, &error);
        }
        if (health == LOG_IS_BAD)
            warn(merged, error.text);
        if (health == LOG_IS_SHORT && short_count++ == 0)
            first_short = error;
        merged->had_bad_log |= health == LOG_IS_BAD;
        good += health != LOG_IS_BAD;
    }
    if (short_count != 0)
        warn_of_short_logs(merged, short_count, &first_short);
    return good;
}

/* An empty report would look like an answer, when the name is most likely mistyped. */
static bool filter_has_matched(const struct merged *merged)
{
    const struct profile *profile = &merged->profile;
    const struct filter *filter = &merged->filter;

    if (filter->processes.count != 0 && !filter_has_window(filter) && profile->process_count == 0)
        complain("no process matches '%s'; a report without --process names them",
                 filter->processes.texts[0]);
    else if (filter_has_window(filter) && profile->process_count == 0)
        complain(
            "no log%s reaches into that time; a report without --from and --to gives their span",
            filter->processes.count != 0 ? " of that process" : "");
    else if (filter->labels.count != 0 && profile->stack_count + profile->slow_call_count == 0)
        complain("no sample or slow call has %s; a report without filters lists the labels",
                 filter->words);
    else if (filter->events.count != 0 && profile->event_count == 0)
        complain("no event matches '%s'; a report without --event names them",
                 filter->events.texts[0]);
    else if (filter->threads.count != 0 && profile->thread_count + profile->stack_count == 0)
        complain("no thread matches '%s'; a report without --thread names them",
                 filter->threads.texts[0]);
    else if (filter->scopes.count != 0 && profile->scope_count == 0)
        complain("no scope matches '%s'; a report without --scope names them",
                 filter->scopes.texts[0]);
    else
        return true;
    return false;
}

static bool lacks_name(const struct place_name *name)
{
    return !name->is_final || name->innermost == NULL || name->innermost->name == NULL;
}

static bool lacks_name_or_line(const struct place_name *name)
{
    return lacks_name(name) || name->innermost->file == NULL;
}

static void add_names(const struct merged *merged)
{
    const struct paths folders = merged->debug_folders;
    struct naming naming;

    pmcsdk_naming_begin(&naming, merged->epoch, FIND_LINES,
                        folders.count != 0 || has_debuginfod() ? lacks_name_or_line : lacks_name);
    if (!name_from_debug_files(naming.jobs, naming.job_count, folders, &naming.arena) &&
        folders.count != 0 && naming.job_count != 0)
        pmcsdk_epoch_warn(merged->epoch,
                          "no file under '%s' has the build id of the code that lacks names",
                          folders.paths[0]);
    pmcsdk_naming_finish(&naming, merged->epoch);
}

/* A build has thousands of short processes. Their threads are marked as ended, so that a report has
 * one row for each name. */
static void join_short_processes(struct epoch *epoch)
{
    const uint32_t rows = epoch->processes.count > FEW_PROCESSES ? epoch->threads.count : 0;
    struct thread_sums thread;

    for (uint32_t i = 0; i < rows; i++) {
        if (!pmcsdk_epoch_thread_at(epoch, i, &thread) || thread.serial == 0)
            continue;
        const struct process *process = ROW_AT(epoch->processes, struct process, thread.process);

        if (process->end_unix_ns - process->start_unix_ns < NS_PER_S)
            pmcsdk_epoch_add_thread(epoch, &(struct thread_sums){.process = thread.process,
                                                                 .serial = thread.serial,
                                                                 .name = thread.name,
                                                                 .has_ended = true});
    }
}

static bool make_readable_profile(struct merged *merged)
{
    if (pmcsdk_make_profile(merged->epoch, &merged->filter, NULL, &merged->arena, &merged->profile))
        pmcsdk_make_names_readable(&merged->profile, &merged->arena);
    return !merged->arena.failed;
}

static bool make_profile(struct merged *merged)
{
    if (merged->epoch == NULL || !pmcsdk_filter_totals(&merged->filter, merged->epoch))
        return false;
    if (merged->filter.threads.count == 0 && !filter_has_window(&merged->filter))
        join_short_processes(merged->epoch);
    add_names(merged);
    return make_readable_profile(merged);
}

bool merge_logs(struct merged *merged, struct paths logs)
{
    if (merged->with_timeline && (merged->moments = open_temporary()) == NULL)
        return false;
    merged->epoch = pmcsdk_epoch_new();
    if (merged->epoch != NULL && replay_logs(merged, logs) == 0 &&
        (pmcsdk_epoch_whole(merged->epoch).count == 0 || merged->epoch->arena.failed))
        return false;
    if (make_profile(merged))
        return filter_has_matched(merged);
    complain("out of memory while merging the logs");
    return false;
}

bool merge_runs(struct merged *all, const struct merged *runs, size_t count)
{
    bool is_whole = (all->epoch = pmcsdk_epoch_new()) != NULL;

    for (size_t i = 0; i < count && is_whole; i++)
        is_whole = pmcsdk_epoch_merge(all->epoch, runs[i].epoch);
    all->filter = runs->filter;
    if (is_whole && make_readable_profile(all))
        return true;
    complain("out of memory while merging the logs");
    return false;
}

/* ---- Writing ---- */

bool write_merged(struct merged *merged, const struct format *format, const char *path,
                  stream_writer *write_stream)
{
    struct profile profile = merged->profile;
    struct error error;

    if (format->shows_times && profile.incident == NULL)
        moments_from_bins(&merged->bins, &profile);
    const int result = format->render == pmcsdk_render_trace
                           ? write_timeline(merged, path, &error)
                           : pmcsdk_deliver(&profile, format, path, write_stream, NULL, &error);

    if (result != 0)
        complain("%s", error.text);
    return result == 0;
}

void free_merged(struct merged *merged)
{
    if (merged->moments != NULL)
        (void)fclose(merged->moments);
    give_up_bins(&merged->bins);
    pmcsdk_arena_clear(&merged->arena);
    pmcsdk_epoch_free(merged->epoch);
}

static int write_to(FILE *stream, const void *data, size_t size)
{
    return fwrite(data, 1, size, stream) == size && fflush(stream) == 0 ? 0 : -errno;
}

int write_to_stdout(const void *data, size_t size)
{
    return write_to(stdout, data, size);
}

int write_to_stderr(const void *data, size_t size)
{
    return write_to(stderr, data, size);
}
