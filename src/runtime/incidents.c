#include "src/runtime/incidents.h"

#include "src/base/utf8.h"
#include "src/capture/slots.h"
#include "src/kern_iface/chunks.h"
#include "src/kern_iface/files.h"
#include "src/kern_iface/sync.h"
#include "src/runtime/episodes.h"
#include "src/runtime/snapshot.h"
#include "src/sinks/appended_log.h"
#include "src/sinks/deliver.h"
#include "src/sinks/kept_files.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { DEFAULT_KEEP = 10 };

/* What a crash's files may take to be written a second time. */
#define REWRITE_NS (300 * NS_PER_MS)

typedef char reason_text[MAX_REASON_BYTES + 1];

/* A crash may come while another incident is written. It is never held while anything is named. */
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    const struct settings *settings;
    bool is_child;
    void *reasons; /* one for each slot; mapped at the first */
    struct slots due;
    shared_u64 host_next_ns;

    /* These run on over a restart. */
    unsigned last_number, count;
    struct kept_files files;
} incidents;

struct job {
    struct snapshot snapshot;
    const char *reason;
    struct outputs outputs;
    struct output_fields fields; /* its number is 0 until the first file */
    struct buffer written;
    uint64_t deadline_ns;
};

void pmcsdk_incidents_configure(const struct settings *settings)
{
    incidents.settings = settings;
    STORE(incidents.host_next_ns, 0, RELAXED);
    STORE(incidents.due.published, 0, RELAXED);
    STORE(incidents.due.claimed, 0, RELAXED);
}

/* ---- Asking ---- */

void pmcsdk_incident_ask(const char *reason)
{
    reason_text *reasons = map_once(&incidents.reasons, SLOT_COUNT * sizeof *reasons);
    const int slot = reasons != NULL ? slots_claim(&incidents.due) : -1;

    if (slot < 0)
        return;
    const size_t length = whole_characters(reason, MAX_REASON_BYTES);

    for (size_t i = 0; i <= length; i++)
        STORE(reasons[slot][i], i < length ? reason[i] : '\0', RELAXED);
    slots_publish(&incidents.due, (unsigned)slot);
    pmcsdk_doorbell_ring();
}

void pmcsdk_incident_ask_for_host(const char *reason)
{
    const uint64_t now_ns = sys_now_ns();
    uint64_t next_ns = LOAD(incidents.host_next_ns, RELAXED);

    if (now_ns >= next_ns &&
        COMPARE_AND_SWAP(incidents.host_next_ns, &next_ns, now_ns + TRIGGER_PAUSE_NS))
        pmcsdk_incident_ask(reason[0] != '\0' ? reason : "pmcsdk_trigger() was called");
}

bool pmcsdk_incidents_are_due(void)
{
    return LOAD(incidents.due.published, RELAXED) != 0;
}

/* ---- Files ---- */

/* A path without %n is used as it is for the first incident, and then gets the number. */
static const struct format *path_for(const struct job *job, struct list_item item,
                                     struct buffer *path, struct error *error)
{
    path->size = 0;
    return job->fields.dump_number == 1
               ? pmcsdk_output_path(&job->outputs, item, job->fields, path, error)
               : pmcsdk_output_numbered_path(&job->outputs, item, job->fields, path, error);
}

static bool would_replace_a_file(const struct job *job)
{
    struct buffer path = {0};
    struct error ignored;
    struct stat file;
    bool exists = false;

    for (struct list_item item = {job->outputs.list, 0}; !exists && pmcsdk_list_next(&item);)
        exists = path_for(job, item, &path, &ignored) != NULL &&
                 strcmp(pmcsdk_buffer_string(&path), "-") != 0 && stat(path.data, &file) == 0 &&
                 S_ISREG(file.st_mode) && file.st_size != 0;
    pmcsdk_buffer_free(&path);
    return exists;
}

/* A server in a container has the same pid after each crash, and must not lose the last one's. */
static void choose_number(struct job *job)
{
    pthread_mutex_lock(&files_lock);
    job->fields = (struct output_fields){0, sys_clock_ns(CLOCK_REALTIME), sys_getpid()};
    do
        job->fields.dump_number = ++incidents.last_number;
    while (would_replace_a_file(job));
    pthread_mutex_unlock(&files_lock);
}

static void write_file(struct job *job, struct list_item item)
{
    struct buffer path = {0};
    struct error why;
    const struct format *format = path_for(job, item, &path, &why);

    pmcsdk_snapshot_fail(&job->snapshot,
                         format == NULL ? -ENOMEM
                                        : pmcsdk_deliver(&job->snapshot.profile, format,
                                                         pmcsdk_buffer_string(&path),
                                                         pmcsdk_write_unasked, &job->written, &why),
                         &why);
    pmcsdk_buffer_free(&path);
}

static bool is_log(struct list_item item)
{
    return pmcsdk_format_at_end(item.text, item.length)->render == pmcsdk_render_log;
}

/* Logs come first: they are the quickest, and the tool can make the rest from them. */
static void write_files(struct job *job)
{
    if (job->fields.dump_number == 0)
        choose_number(job);
    job->written.size = 0;
    for (int are_logs = 1; are_logs >= 0; are_logs--)
        for (struct list_item item = {job->outputs.list, 0}; pmcsdk_list_next(&item);)
            if (is_log(item) == are_logs)
                write_file(job, item);
}

static void keep_the_latest(const struct buffer *written)
{
    const unsigned keep = incidents.settings->keep != 0 ? incidents.settings->keep : DEFAULT_KEEP;

    if (written->size == 0)
        return;
    pthread_mutex_lock(&files_lock);
    pmcsdk_kept_files_add(&incidents.files, ++incidents.count, written, keep);
    pthread_mutex_unlock(&files_lock);
}

static void say_outcome(const struct job *job)
{
    const struct buffer *written = &job->written;
    struct buffer line = {0};
    struct error safe;

    pmcsdk_buffer_printf(&line, "incident: %.200s", job->reason);
    for (size_t at = 0; at < written->size; at += strlen(written->data + at) + 1)
        pmcsdk_buffer_printf(&line, "%s%s", at == 0 ? "; wrote " : ", ", written->data + at);
    pmcsdk_utf8_escape(safe.text, sizeof safe.text, pmcsdk_buffer_string(&line), ESCAPE_CONTROLS);
    pmcsdk_say(safe.text);
    if (job->snapshot.result != 0)
        pmcsdk_say(job->snapshot.error->text);
    pmcsdk_buffer_free(&line);
}

/* ---- Writing ---- */

static void write_incident(struct snapshot *snapshot)
{
    write_files((struct job *)snapshot);
    say_outcome((struct job *)snapshot);
}

static void run(struct job *job, const struct crashes *crashes)
{
    struct error error;

    job->outputs = incidents.settings->trigger_outputs;
    job->outputs.add_pid |= incidents.is_child;
    job->snapshot.is_of_last_seconds = job->snapshot.is_on_own_thread = true;
    job->snapshot.wants_now = &(struct now_request){.reason = job->reason, .crashes = crashes};
    job->snapshot.error = &error;
    if (pmcsdk_snapshot_run(&job->snapshot) != 0 && job->fields.dump_number == 0)
        say_outcome(job);
    keep_the_latest(&job->written);
    pmcsdk_buffer_free(&job->written);
}

void pmcsdk_incidents_write_due(void)
{
    for (uint64_t slots = slots_take(&incidents.due); slots != 0; slots &= slots - 1) {
        const unsigned slot = (unsigned)__builtin_ctzll(slots);
        reason_text reason;

        for (size_t i = 0; i < sizeof reason; i++)
            reason[i] = LOAD(((reason_text *)incidents.reasons)[slot][i], RELAXED);
        slots_free(&incidents.due, slot);
        run(&(struct job){.snapshot.use = write_incident, .reason = reason}, NULL);
    }
}

/* The files are written as soon as they have the names of functions, and again with the lines. */
static void write_crash(struct snapshot *snapshot)
{
    struct job *job = (struct job *)snapshot;
    struct error ignored;

    write_incident(snapshot);
    if (snapshot->now != NULL)
        pmcsdk_logging_catch_up(false, snapshot->now);
    pmcsdk_logging_flush(&ignored);
    snapshot->skips_lines = false;
    if (pmcsdk_snapshot_remake(snapshot) && sys_now_ns() + REWRITE_NS < job->deadline_ns)
        write_files(job);
}

void pmcsdk_incident_write_crash(const struct crashes *crashes, uint64_t deadline_ns)
{
    const struct crash *first = &crashes->threads[0];
    char reason[96];
    const int length = snprintf(reason, sizeof reason, "thread %d has crashed with %s", first->tid,
                                pmcsdk_signal_name(first->signo).text);

    if (first->is_fault)
        (void)snprintf(reason + length, sizeof reason - (size_t)length, " at address 0x%llx",
                       (unsigned long long)first->address);
    run(&(struct job){.snapshot = {.use = write_crash, .skips_lines = true},
                      .reason = reason,
                      .deadline_ns = deadline_ns},
        crashes);
}

/* Another thread may have been changing the list of files, so its memory is left alone. */
void pmcsdk_incidents_forget(void)
{
    files_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    incidents.is_child = true;
    incidents.last_number = incidents.count = 0;
    incidents.files = (struct kept_files){{0}};
    pmcsdk_incidents_configure(incidents.settings);
}
