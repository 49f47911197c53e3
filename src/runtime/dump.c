#include "src/runtime/dump.h"

#include "src/base/utf8.h"
#include "src/capture/registry.h"
#include "src/kern_iface/files.h"
#include "src/kern_iface/own_thread.h"
#include "src/log/snapshot.h"
#include "src/profile/readable.h"
#include "src/runtime/deliver.h"
#include "src/runtime/logging.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_OUTPUTS "pmcsdk.%p.%n.txt,pmcsdk.%p.%n.html,pmcsdk.%p.%n.pb.gz"

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static struct {
    bool has_profile;
    struct outputs outputs;
    char spool[PATH_MAX];
    unsigned count;
    struct outputs
        chosen; /* of the dump in progress; here, because the caller's stack may be small */
} dumps;

struct job {
    const char *paths;
    enum dump_occasion occasion;
    struct error *error;
    int result;
    bool is_for_the_tool;
    struct arena arena;
    struct profile profile;
    bool needs_demangler;
    demangler *demangle;
};

void pmcsdk_dumps_hold(void)
{
    pthread_mutex_lock(&lock);
}

void pmcsdk_dumps_release(void)
{
    pthread_mutex_unlock(&lock);
}

void pmcsdk_dumps_configure(const struct outputs *outputs, const char *spool)
{
    dumps.has_profile = true;
    dumps.outputs = *outputs;
    (void)snprintf(dumps.spool, sizeof dumps.spool, "%s", spool != NULL ? spool : "");
}

int pmcsdk_dumps_start_log(struct error *error)
{
    return pmcsdk_logging_start(&dumps.outputs, dumps.spool[0] != '\0' ? dumps.spool : NULL, error);
}

void pmcsdk_dumps_after_fork(bool has_profile)
{
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    dumps.has_profile = has_profile;
    dumps.outputs.add_pid = true;
    dumps.count = 0;
}

/* Keeps the first. */
static void note_failure(struct job *job, int result, const struct error *error)
{
    if (job->result == 0 && result != 0) {
        job->result = result;
        *job->error = *error;
    }
}

static void note_lack_of_memory(struct job *job)
{
    struct error error;

    pmcsdk_fail(&error, ENOMEM, "out of memory while making the report; the profile is kept");
    note_failure(job, -ENOMEM, &error);
}

/* ---- What to write ---- */

static int choose_outputs(struct job *job)
{
    const bool is_asked = job->occasion == DUMP_ASKED || job->occasion == DUMP_SIGNALLED;
    const bool is_configured = job->paths == NULL && dumps.outputs.list[0] != '\0';

    /* A child may have outlived the tool. */
    job->is_for_the_tool = job->occasion == DUMP_FINAL && dumps.spool[0] != '\0' &&
                           (!dumps.outputs.add_pid || access(dumps.spool, F_OK) == 0);
    dumps.chosen = dumps.outputs;
    if (is_configured && (is_asked || job->occasion == DUMP_FINAL))
        return 0;
    dumps.chosen.add_pid = false;
    return pmcsdk_outputs_set(&dumps.chosen,
                              job->paths != NULL ? job->paths
                              : is_asked         ? DEFAULT_OUTPUTS
                                                 : "",
                              job->error);
}

struct output {
    struct list_item item;
    struct output_fields fields;
    const struct format *format;
    struct buffer path;
};

static struct output first_output(void)
{
    return (struct output){.item = {dumps.chosen.list, 0},
                           .fields = {dumps.count + 1, sys_clock_ns(CLOCK_REALTIME), sys_getpid()}};
}

/* Passes over the log that is appended to, and what `pmcsdk record` will write for all processes.
 */
static bool next_output(struct job *job, struct output *output)
{
    struct error error;

    while (pmcsdk_list_next(&output->item)) {
        output->path.size = 0;
        output->format =
            pmcsdk_output_path(&dumps.chosen, output->item, output->fields, &output->path, &error);
        const char *path = pmcsdk_buffer_string(&output->path);

        if (output->format == NULL)
            note_failure(job, -ENOMEM, &error);
        else if (!(job->is_for_the_tool && !pmcsdk_output_has_field(output->item, 'p')) &&
                 !(output->format->render == pmcsdk_render_log &&
                   pmcsdk_logging_covers(job->paths != NULL ? path : NULL)))
            return true;
    }
    pmcsdk_buffer_free(&output->path);
    return false;
}

/* ---- Writing it ---- */

static int write_for_host(const void *data, size_t size)
{
    return pmcsdk_stderr_write(data, size, true);
}

static int write_unasked(const void *data, size_t size)
{
    return pmcsdk_stderr_write(data, size, false);
}

/* Most children only wait or execute something, and would leave a litter of empty reports. */
static bool is_idle_child(const struct job *job)
{
    return job->occasion == DUMP_FINAL && dumps.outputs.add_pid && job->profile.stack_count == 0 &&
           job->profile.scope_count == 0;
}

static void write_outputs(void *argument)
{
    struct job *job = argument;
    struct buffer written = {0};
    struct error error, why;

    pmcsdk_make_names_readable(&job->profile, job->demangle, &job->arena);
    if (job->arena.failed)
        note_lack_of_memory(job);
    if (job->arena.failed || is_idle_child(job))
        return;
    for (struct output output = first_output(); next_output(job, &output);) {
        const int result =
            pmcsdk_deliver(&job->profile, output.format, output.path.data,
                           job->paths != NULL ? write_for_host : write_unasked, &why);

        if (result == 0)
            pmcsdk_buffer_printf(&written, "%s%s", written.size != 0 ? ", " : "wrote ",
                                 output.path.data);
        else
            note_failure(
                job,
                pmcsdk_fail(&error, -result, "%s; the profile is kept for another dump", why.text),
                &error);
    }
    dumps.count++;
    if (job->occasion == DUMP_SIGNALLED && dumps.outputs.list[0] == '\0' && written.size != 0) {
        pmcsdk_utf8_escape(error.text, sizeof error.text, pmcsdk_buffer_string(&written),
                           ESCAPE_CONTROLS);
        pmcsdk_say(error.text);
    }
    pmcsdk_buffer_free(&written);
}

/* The log gets the same data and the same names as the other outputs. */
static void collect(void *argument)
{
    struct job *job = argument;
    const bool is_last = job->occasion == DUMP_FINAL || job->occasion == DUMP_END_OF_LOG;
    const uint64_t before_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct snapshot snapshot = {.with_moments = false};
    bool needs_profile = false;
    struct error error;

    job->result = choose_outputs(job); /* a wrong path fails before the slow part */
    if (job->result != 0)
        return;
    for (struct output output = first_output(); next_output(job, &output); needs_profile = true)
        snapshot.with_moments |= output.format->render == pmcsdk_render_trace;

    pmcsdk_logging_catch_up(is_last, needs_profile ? pmcsdk_snapshot_take : NULL, &snapshot);
    if (needs_profile) {
        pmcsdk_snapshot_finish(&snapshot, &job->profile, &job->arena);
    } else {
        snapshot.naming = pmcsdk_logging_unnamed(&job->arena);
        pmcsdk_name_locations(&snapshot.naming, &job->arena);
    }
    if (!job->arena.failed)
        pmcsdk_logging_add_names(&snapshot.naming,
                                 sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    else if (job->occasion != DUMP_NAMES)
        note_lack_of_memory(job);
    if (job->occasion != DUMP_NAMES && (job->paths == NULL || !needs_profile))
        note_failure(job, pmcsdk_logging_flush(&error), &error);

    if (needs_profile && !job->arena.failed) {
        job->needs_demangler = pmcsdk_has_mangled_names(&job->profile);
        if (!job->needs_demangler)
            write_outputs(job);
    }
}

static bool is_on_own_thread(enum dump_occasion occasion)
{
    return occasion == DUMP_SIGNALLED || occasion == DUMP_NAMES;
}

static void run_stage(void (*stage)(void *), struct job *job)
{
    const bool has_own_thread = is_on_own_thread(job->occasion);
    const int result = has_own_thread ? 0 : pmcsdk_own_thread_run("pmcsdk-dump", stage, job);

    if (has_own_thread || (result != 0 && pmcsdk_own_thread_is_caller()))
        stage(job);
    else if (result != 0)
        job->result =
            pmcsdk_fail(job->error, -result,
                        "cannot start a thread to write the report: %s; the profile is kept",
                        pmcsdk_errno_text(-result));
}

static bool has_work(enum dump_occasion occasion)
{
    return occasion == DUMP_ASKED || occasion == DUMP_SIGNALLED || pmcsdk_logging_covers(NULL) ||
           (occasion == DUMP_FINAL && dumps.outputs.list[0] != '\0');
}

int pmcsdk_dumps_write(const char *paths, enum dump_occasion occasion, struct error *error)
{
    struct list_item first = {paths, 0};
    struct job job = {.paths = paths != NULL && pmcsdk_list_next(&first) ? paths : NULL,
                      .occasion = occasion,
                      .error = error};

    if (pthread_mutex_lock(&lock) != 0)
        return pmcsdk_fail(error, EDEADLK,
                           "a signal handler has interrupted a dump, and asks for another");
    if (!dumps.has_profile) {
        job.result =
            pmcsdk_fail(error, ENODATA, "there is no profile to dump; call pmcsdk_start() first");
    } else if (has_work(occasion)) {
        if (!is_on_own_thread(occasion))
            pmcsdk_threads_read_totals();
        run_stage(collect, &job);
        /* Here and not on that thread: we may be in a destructor, holding the loader's lock. */
        if (job.needs_demangler) {
            job.demangle = pmcsdk_find_demangler();
            run_stage(write_outputs, &job);
        }
    }
    pmcsdk_arena_clear(&job.arena);
    pthread_mutex_unlock(&lock);
    return job.result;
}
