#include "src/runtime/dump.h"

#include "src/base/utf8.h"
#include "src/kern_iface/files.h"
#include "src/kern_iface/sys.h"
#include "src/runtime/collector.h"
#include "src/runtime/interval.h"
#include "src/runtime/snapshot.h"
#include "src/runtime/tree.h"
#include "src/settings/record_protocol.h"
#include "src/sinks/appended_log.h"
#include "src/sinks/deliver.h"
#include "src/sinks/log_spool.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static struct {
    bool has_profile;
    struct outputs outputs;
    char spool[PATH_MAX];
    uint64_t log_limit_bytes;
    size_t memory_bytes;
    unsigned count;
    struct outputs
        chosen; /* of the dump in progress; here, because the caller's stack may be small */
} dumps;

struct job {
    struct snapshot snapshot;
    const char *paths;
    enum dump_occasion occasion;
    bool is_for_the_tool;
};

void pmcsdk_dumps_hold(void)
{
    pthread_mutex_lock(&lock);
}

void pmcsdk_dumps_release(void)
{
    pthread_mutex_unlock(&lock);
}

int pmcsdk_dumps_enter(struct error *error)
{
    if (pthread_mutex_lock(&lock) != 0)
        return pmcsdk_fail(error, EDEADLK,
                           "a signal handler has interrupted a dump, and asks for another");
    if (dumps.has_profile)
        return 0;
    pthread_mutex_unlock(&lock);
    return pmcsdk_fail(error, ENODATA, "there is no profile to dump; call pmcsdk_start() first");
}

void pmcsdk_dumps_configure(const struct settings *settings, const char *spool)
{
    dumps.has_profile = true;
    dumps.outputs = settings->outputs;
    dumps.log_limit_bytes = settings->log_limit_bytes;
    dumps.memory_bytes = settings->memory_bytes;
    (void)snprintf(dumps.spool, sizeof dumps.spool, "%s", spool != NULL ? spool : "");
}

bool pmcsdk_dumps_are_for_tree(void)
{
    return dumps.outputs.is_for_tree;
}

static bool seal_for_the_log(void)
{
    return pmcsdk_collector_seal(COLLECT_SEAL);
}

static bool add_workers_for_the_log(struct epoch *epoch, bool wants_now)
{
    return pmcsdk_tree_add_present(epoch, (struct presence){WITH_STACKS, wants_now, 0});
}

/* Under the tool, each process has a log of its own, and the tool joins them. */
int pmcsdk_dumps_start_log(bool goes_on, bool is_root, struct error *error)
{
    const bool is_recorded = dumps.spool[0] != '\0';
    const bool is_of_tree = dumps.outputs.is_for_tree && !is_recorded;
    const struct log_settings settings = {&dumps.outputs,
                                          is_recorded ? dumps.spool : NULL,
                                          dumps.log_limit_bytes,
                                          dumps.memory_bytes,
                                          seal_for_the_log,
                                          is_of_tree ? add_workers_for_the_log : NULL,
                                          goes_on};

    return is_of_tree && !is_root ? 0 : pmcsdk_logging_start(&settings, error);
}

void pmcsdk_dumps_forget(void)
{
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    dumps.has_profile = false;
    dumps.outputs.add_pid = true;
    dumps.count = 0;
}

void pmcsdk_dumps_go_on_in_child(void)
{
    dumps.has_profile = true;
}

/* ---- What to write ---- */

static bool tool_has_ended(void)
{
    return pmcsdk_tool_has_gone(dumps.spool) ||
           (dumps.outputs.add_pid && access(dumps.spool, F_OK) != 0);
}

static bool leaves_outputs_to_root(void)
{
    return dumps.outputs.is_for_tree && pmcsdk_tree_has_root();
}

static int choose_outputs(struct job *job)
{
    const bool is_asked = job->occasion == DUMP_ASKED || job->occasion == DUMP_SIGNALLED;
    const bool is_configured = job->paths == NULL && dumps.outputs.list[0] != '\0';
    const bool is_recorded = job->occasion == DUMP_FINAL && dumps.spool[0] != '\0';
    const bool has_outlived = is_recorded && tool_has_ended();

    job->is_for_the_tool = is_recorded && !has_outlived;
    dumps.chosen = dumps.outputs;
    job->snapshot.is_of_tree = dumps.outputs.is_for_tree && !job->is_for_the_tool;
    if ((is_configured && pmcsdk_interval_is_on()) /* which writes them itself */ ||
        (job->paths == NULL && leaves_outputs_to_root()))
        return pmcsdk_outputs_set(&dumps.chosen, "", job->snapshot.error);
    if (is_configured && (is_asked || job->occasion == DUMP_FINAL))
        return 0;
    dumps.chosen.add_pid = false;
    return pmcsdk_outputs_set(&dumps.chosen,
                              job->paths != NULL ? job->paths
                              : is_asked         ? DEFAULT_OUTPUTS
                              : has_outlived     ? RECORD_SURVIVOR_OUTPUT
                                                 : "",
                              job->snapshot.error);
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
            pmcsdk_snapshot_fail(&job->snapshot, -ENOMEM, &error);
        else if (!(job->is_for_the_tool && !is_for_each_process(&dumps.chosen, output->item)) &&
                 !(output->format->render == pmcsdk_render_log &&
                   (job->paths != NULL ? pmcsdk_logging_appends_to(path) : pmcsdk_logging_is_on())))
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

static void write_outputs(struct snapshot *snapshot)
{
    struct job *job = (struct job *)snapshot;
    struct buffer written = {0};
    struct error error, why;

    if (job->occasion == DUMP_FINAL && is_idle_child(&dumps.outputs, &snapshot->profile))
        return;
    for (struct output output = first_output(); next_output(job, &output);) {
        const int result =
            pmcsdk_deliver(&snapshot->profile, output.format, output.path.data,
                           job->paths != NULL ? write_for_host : pmcsdk_write_unasked, NULL, &why);

        if (result == 0)
            pmcsdk_buffer_printf(&written, "%s%s", written.size != 0 ? ", " : "wrote ",
                                 output.path.data);
        else
            pmcsdk_snapshot_fail(
                snapshot,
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

/* Once the log has had its last epoch, nothing is sealed before the total is read. So the log and
 * the other final outputs have the same data. */
static bool make_dump(struct snapshot *snapshot)
{
    struct job *job = (struct job *)snapshot;
    const bool is_last = job->occasion == DUMP_FINAL || job->occasion == DUMP_END_OF_LOG;
    bool needs_profile = false;
    struct error error;

    if (job->occasion == DUMP_NAMES) {
        pmcsdk_logging_add_lines();
        return false;
    }
    snapshot->result = choose_outputs(job); /* a wrong path fails before the slow part */
    if (snapshot->result != 0)
        return false;
    for (struct output output = first_output(); next_output(job, &output); needs_profile = true)
        if (output.format->shows_times)
            snapshot->detail = WITH_TIMELINE;
    if (!is_last)
        snapshot->wants_now = pmcsdk_now_for(&dumps.chosen);
    const bool is_sealed = pmcsdk_snapshot_seal(snapshot);

    pmcsdk_logging_catch_up(is_last, job->paths == NULL || !needs_profile ? snapshot->now : NULL);
    const bool has_profile = is_sealed && needs_profile && pmcsdk_snapshot_make(snapshot);

    if (job->paths == NULL || !needs_profile) {
        pmcsdk_logging_add_lines();
        pmcsdk_snapshot_fail(snapshot, pmcsdk_logging_flush(&error), &error);
    }
    return has_profile;
}

static bool has_work(enum dump_occasion occasion)
{
    return occasion == DUMP_ASKED || occasion == DUMP_SIGNALLED ||
           (occasion != DUMP_WINDOW && pmcsdk_logging_is_on()) ||
           (occasion == DUMP_FINAL && (dumps.outputs.list[0] != '\0' || dumps.spool[0] != '\0'));
}

/* Whatever else is written to the configured outputs, they must go on adding up to the whole. */
static bool ends_window(const struct job *job)
{
    return pmcsdk_interval_is_on() && job->paths == NULL && job->occasion != DUMP_NAMES &&
           job->occasion != DUMP_END_OF_LOG && !leaves_outputs_to_root();
}

int pmcsdk_dumps_write(const char *paths, enum dump_occasion occasion, struct error *error)
{
    struct list_item first = {paths, 0};
    struct job job = {.snapshot = {.make = make_dump,
                                   .use = write_outputs,
                                   .is_on_own_thread = dump_is_on_own_thread(occasion),
                                   .error = error},
                      .paths = paths != NULL && pmcsdk_list_next(&first) ? paths : NULL,
                      .occasion = occasion};
    int result = pmcsdk_dumps_enter(error);

    if (result != 0)
        return result;
    if (has_work(occasion))
        result = pmcsdk_snapshot_run(&job.snapshot);
    if (ends_window(&job)) {
        const int ended = pmcsdk_interval_write(&dumps.outputs, occasion, error);
        result = ended != 0 ? ended : result;
    }
    pmcsdk_dumps_release();
    return result;
}
