#include "src/runtime/interval.h"

#include "src/kern_iface/sys.h"
#include "src/runtime/snapshot.h"
#include "src/runtime/tree.h"
#include "src/sinks/deliver.h"
#include "src/sinks/kept_files.h"

#include <errno.h>
#include <string.h>

static struct {
    shared_u64 length_ns, due_ns;
    unsigned keep;

    struct window window;
    uint64_t ended_before; /* of the workers */
    unsigned count;        /* of those written; it runs on over a restart, or names would repeat */
    uint64_t last_second;  /* of the last one's %t */
    bool is_failing;
    struct kept_files files;
} interval;

struct job {
    struct snapshot snapshot;
    const struct outputs *outputs;
    bool has_written;
};

static void begin_first_window(void)
{
    STORE(interval.due_ns, sys_now_ns() + interval.length_ns, RELAXED);
}

void pmcsdk_interval_configure(uint64_t length_ns, unsigned keep)
{
    pmcsdk_window_end(&interval.window);
    STORE(interval.length_ns, length_ns, RELAXED);
    interval.keep = keep;
    interval.ended_before = 0;
    interval.is_failing = false;
    begin_first_window();
}

bool pmcsdk_interval_is_on(void)
{
    return LOAD(interval.length_ns, RELAXED) != 0;
}

/* A late window shortens the next, so that they do not drift; turns that were missed are gone. */
bool pmcsdk_interval_take_turn(void)
{
    const uint64_t length_ns = LOAD(interval.length_ns, RELAXED);
    const uint64_t due_ns = LOAD(interval.due_ns, RELAXED);
    const uint64_t now_ns = length_ns != 0 ? sys_now_ns() : 0;

    if (length_ns == 0 || now_ns < due_ns)
        return false;
    STORE(interval.due_ns, now_ns - (now_ns - due_ns) % length_ns + length_ns, RELAXED);
    return true;
}

uint64_t pmcsdk_interval_pause_ns(bool is_writing)
{
    if (!pmcsdk_interval_is_on() || is_writing) /* the writer rings as it ends */
        return UINT64_MAX;
    const uint64_t left_ns = excess(LOAD(interval.due_ns, RELAXED), sys_now_ns());

    return max_u64(left_ns, NS_PER_MS);
}

/* No window may replace another, so a path gets the number unless it is sure to differ without. */
static const struct format *path_for(const struct job *job, struct list_item item, uint64_t unix_ns,
                                     struct buffer *path, struct error *error)
{
    const bool differs =
        pmcsdk_output_has_field(item, 't') && unix_ns / NS_PER_S > interval.last_second;
    const struct output_fields fields = {interval.count + 1, unix_ns, sys_getpid()};

    path->size = 0;
    return (differs ? pmcsdk_output_path : pmcsdk_output_numbered_path)(job->outputs, item, fields,
                                                                        path, error);
}

static void write_window(struct snapshot *snapshot)
{
    struct job *job = (struct job *)snapshot;
    const uint64_t unix_ns = sys_clock_ns(CLOCK_REALTIME);
    struct buffer path = {0}, written = {0};
    struct error error, why;

    if (snapshot->profile.duration_ns == 0 || is_idle_child(job->outputs, &snapshot->profile))
        return;
    for (struct list_item item = {job->outputs->list, 0}; pmcsdk_list_next(&item);) {
        if (pmcsdk_format_at_end(item.text, item.length)->render == pmcsdk_render_log)
            continue;
        const struct format *format = path_for(job, item, unix_ns, &path, &why);
        const int result =
            format == NULL ? -ENOMEM
                           : pmcsdk_deliver(&snapshot->profile, format, pmcsdk_buffer_string(&path),
                                            pmcsdk_write_unasked, &written, &why);

        job->has_written |= result == 0;
        if (result != 0)
            pmcsdk_snapshot_fail(snapshot, result, &why);
    }
    if (job->has_written) {
        interval.count++;
        interval.last_second = max_u64(interval.last_second, unix_ns / NS_PER_S);
        if (interval.keep != 0)
            pmcsdk_kept_files_add(&interval.files, interval.count, &written, interval.keep);
    } else {
        pmcsdk_fail(&error, EIO, "%s; the window is kept, as part of the next",
                    snapshot->error->text);
        *snapshot->error = error;
    }
    pmcsdk_buffer_free(&path);
    pmcsdk_buffer_free(&written);
}

int pmcsdk_interval_write(const struct outputs *outputs, enum dump_occasion occasion,
                          struct error *error)
{
    struct job job = {.snapshot = {.window = &interval.window,
                                   .is_of_tree = outputs->is_for_tree,
                                   .ended_before = interval.ended_before,
                                   .use = write_window,
                                   .is_on_own_thread = dump_is_on_own_thread(occasion),
                                   .error = error},
                      .outputs = outputs};
    const bool was_failing = interval.is_failing;

    if (pmcsdk_outputs_show_times(outputs))
        job.snapshot.detail = WITH_TIMELINE;
    if (occasion != DUMP_FINAL)
        job.snapshot.wants_now = pmcsdk_now_for(outputs);
    if (interval.window.generation == 0)
        interval.window.whose = outputs->is_for_tree ? OF_TREE : OF_PROCESS;
    const int result = pmcsdk_snapshot_run(&job.snapshot);
    if (job.has_written) {
        pmcsdk_window_release(&interval.window);
        interval.ended_before = pmcsdk_tree_ended_count();
    }

    /* A full disk is said once, and not for every window. */
    interval.is_failing = result != 0;
    return occasion == DUMP_WINDOW && was_failing ? 0 : result;
}

/* Another thread may have been changing them, so the parent's window and list are left alone. */
void pmcsdk_interval_forget(void)
{
    const size_t settings = offsetof(__typeof__(interval), window);

    memset((char *)&interval + settings, 0, sizeof interval - settings);
    begin_first_window();
}
