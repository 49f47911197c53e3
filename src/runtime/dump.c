#include "src/runtime/dump.h"

#include "src/kern_iface/files.h"
#include "src/kern_iface/own_thread.h"
#include "src/profile/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_OUTPUTS "pmcsdk.%p.%n.txt,pmcsdk.%p.%n.pb.gz"

static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

static struct {
    bool has_profile;
    struct outputs outputs;
    char spool[PATH_MAX];
    unsigned count;
} dumps;

struct job {
    const char *paths;
    enum dump_occasion occasion;
    struct error *error;
    int result;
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

void pmcsdk_dumps_after_fork(bool has_profile)
{
    lock = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    dumps.has_profile = has_profile;
    dumps.outputs.add_pid = true;
    dumps.count = 0;
}

static int fail_for_memory(struct error *error)
{
    return pmcsdk_fail(error, ENOMEM, "out of memory while making the report; the profile is kept");
}

static int write_one(const struct job *job, const struct format *format, const char *path,
                     struct error *error)
{
    struct arena scratch = {0};
    struct buffer content = {0};
    int result = 0;

    format->render(&job->profile, &scratch, &content);
    if (scratch.failed || content.failed) {
        result = fail_for_memory(error);
    } else {
        result = strcmp(path, "-") == 0
                     ? pmcsdk_stderr_write(content.data, content.size, job->paths != NULL)
                     : pmcsdk_replace_file(path, content.data, content.size);
        if (result != 0)
            pmcsdk_fail(error, -result,
                        "cannot write '%s': %s; the profile is kept for another dump", path,
                        pmcsdk_errno_text(-result));
    }
    pmcsdk_buffer_free(&content);
    pmcsdk_arena_clear(&scratch);
    return result;
}

static int choose_outputs(const struct job *job, struct outputs *outputs)
{
    *outputs = dumps.outputs;
    if (job->paths == NULL && outputs->list[0] != '\0')
        return 0;
    outputs->add_pid = false;
    const char *fallback = job->occasion == DUMP_FINAL ? dumps.spool : DEFAULT_OUTPUTS;
    return pmcsdk_outputs_set(outputs, job->paths != NULL ? job->paths : fallback, job->error);
}

/* Most children only wait or execute something, and would leave a litter of empty reports. */
static bool is_idle_child(const struct job *job)
{
    return job->occasion == DUMP_FINAL && dumps.outputs.add_pid &&
           samples_in(&job->profile.counts) == 0 && job->profile.stack_count == 0 &&
           job->profile.scope_count == 0;
}

static void write_outputs(void *argument)
{
    struct job *job = argument;
    struct outputs outputs;
    struct buffer path = {0}, written = {0};
    struct error later;

    pmcsdk_snapshot_demangle(&job->profile, job->demangle, &job->arena);
    job->result = job->arena.failed ? fail_for_memory(job->error) : choose_outputs(job, &outputs);
    if (job->result != 0 || is_idle_child(job))
        return;

    const struct output_fields fields = {++dumps.count, sys_clock_ns(CLOCK_REALTIME)};
    for (struct list_item item = {outputs.list, 0}; pmcsdk_list_next(&item); path.size = 0) {
        struct error *error = job->result == 0 ? job->error : &later;
        const struct format *format = pmcsdk_output_path(&outputs, item, fields, &path, error);
        const char *name = pmcsdk_buffer_string(&path);
        const int result = format != NULL ? write_one(job, format, name, error) : -ENOMEM;

        if (result == 0)
            pmcsdk_buffer_printf(&written, "%s%s", written.size != 0 ? ", " : "", name);
        job->result = job->result != 0 ? job->result : result;
    }
    if (job->occasion == DUMP_SIGNALLED && dumps.outputs.list[0] == '\0' && written.size != 0) {
        pmcsdk_fail(&later, 0, "wrote %s", pmcsdk_buffer_string(&written));
        pmcsdk_say(later.text);
    }
    pmcsdk_buffer_free(&written);
    pmcsdk_buffer_free(&path);
}

static void take_snapshot(void *argument)
{
    struct job *job = argument;
    struct outputs outputs;

    job->result = choose_outputs(job, &outputs); /* a wrong path fails before the slow part */
    if (job->result != 0)
        return;
    job->needs_demangler = pmcsdk_snapshot(&job->profile, &job->arena);
    if (job->arena.failed)
        job->result = fail_for_memory(job->error);
    else if (!job->needs_demangler)
        write_outputs(job);
}

static void run_stage(void (*stage)(void *), struct job *job)
{
    const int result = job->occasion == DUMP_SIGNALLED
                           ? -EALREADY
                           : pmcsdk_own_thread_run("pmcsdk-dump", stage, job);

    if (result != 0 && pmcsdk_own_thread_is_caller())
        stage(job);
    else if (result != 0)
        job->result =
            pmcsdk_fail(job->error, -result,
                        "cannot start a thread to write the report: %s; the profile is kept",
                        pmcsdk_errno_text(-result));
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
    } else if (occasion != DUMP_FINAL || dumps.outputs.list[0] != '\0' || dumps.spool[0] != '\0') {
        run_stage(take_snapshot, &job);
        /* Here and not on that thread: we may be in a destructor, holding the loader's lock. */
        if (job.result == 0 && job.needs_demangler) {
            job.demangle = pmcsdk_find_demangler();
            run_stage(write_outputs, &job);
        }
    }
    pmcsdk_arena_clear(&job.arena);
    pthread_mutex_unlock(&lock);
    return job.result;
}
