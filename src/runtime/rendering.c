#include "src/runtime/rendering.h"

#include "src/analysis/summary.h"
#include "src/base/ascii.h"
#include "src/export/formats.h"
#include "src/export/label_ration.h"
#include "src/export/metrics.h"
#include "src/kern_iface/chunks.h"
#include "src/runtime/collector.h"
#include "src/runtime/dump.h"
#include "src/runtime/listening.h"
#include "src/runtime/snapshot.h"
#include "src/runtime/tree.h"
#include "src/runtime/tuning.h"

#include <errno.h>
#include <string.h>

struct pmcsdk_window {
    struct window window;
    struct epoch *levels; /* at its beginning; NULL if there were none */
    uint64_t ended_before;
    struct lending lending;
    struct arena home; /* holds this */
};

struct job {
    struct snapshot snapshot;
    const struct format *format; /* NULL for metrics */
    struct buffer *out;
    struct pmcsdk_window *window;
    enum metrics_dialect dialect;
};

static const struct format other_formats[] = {
    {"profile.pb.gz", pmcsdk_render_pprof_profile, false, false},
    {"heap.pb.gz", pmcsdk_render_pprof_heap, false, false},
    {"allocs.pb.gz", pmcsdk_render_pprof_allocs, false, false},
    {"mutex.pb.gz", pmcsdk_render_pprof_mutex, false, false},
    {"threads", pmcsdk_render_threads, true, false}};

static bool is_of_heap_alone(const struct format *format)
{
    return format != NULL && (format->render == pmcsdk_render_pprof_heap ||
                              format->render == pmcsdk_render_pprof_allocs);
}

/* False, changing nothing, if there is no memory. */
static bool remember_levels(struct pmcsdk_window *window)
{
    const struct epoch *taken = window->window.taken;
    struct epoch *levels = taken->levels.count != 0 ? pmcsdk_epoch_copy_levels(taken) : NULL;

    if (levels != NULL) {
        pmcsdk_epoch_free(window->levels);
        window->levels = levels;
    }
    return levels != NULL || taken->levels.count == 0;
}

/* Those of the process, and those of the tree. The dumps' lock guards them. */
static struct scrapes {
    uint64_t generation;
    struct metrics_history history;
} all_scrapes[2];

static void render_metrics(struct job *job)
{
    struct snapshot *snapshot = &job->snapshot;
    struct scrapes *scrapes = &all_scrapes[snapshot->is_of_tree];
    const struct profiler_health health = {pmcsdk_collector_bytes(),
                                           LOAD(pmcsdk_capture.memory.limit_bytes, RELAXED),
                                           snapshot->profile.warning_count};

    if (scrapes->generation != snapshot->generation)
        pmcsdk_metrics_forget(&scrapes->history);
    scrapes->generation = snapshot->generation;
    pmcsdk_render_metrics(&snapshot->profile, &health, job->dialect, &scrapes->history,
                          &snapshot->arena, job->out);
}

/* False if there is no memory. The dumps' lock is held. */
static bool ration_labels(struct profile *profile)
{
    static void *ration;

    if (map_once(&ration, sizeof(struct label_ration)) != NULL)
        pmcsdk_ration_labels(profile, ration, (uint32_t)(sys_now_ns() / NS_PER_S));
    return ration != NULL;
}

static bool is_go_profile(const struct format *format)
{
    for (size_t i = 0; i < COUNT_OF(other_formats); i++)
        if (format == &other_formats[i])
            return format->render != pmcsdk_render_threads;
    return false;
}

static void render(struct snapshot *snapshot)
{
    struct job *job = (struct job *)snapshot;

    if (is_of_heap_alone(job->format) &&
        pmcsdk_find_event(&snapshot->profile, is_of_heap) == NO_INDEX) {
        snapshot->result = pmcsdk_fail(snapshot->error, ENODATA,
                                       "the heap is not sampled; add 'heap' to PMCSDK_EVENTS");
        return;
    }
    if (job->format != NULL && job->format->render == pmcsdk_render_pprof_mutex &&
        pmcsdk_find_event(&snapshot->profile, is_of_lock_waits) == NO_INDEX) {
        snapshot->result =
            pmcsdk_fail(snapshot->error, ENODATA,
                        "waits for locks are not sampled; add 'mutex' to PMCSDK_EVENTS");
        return;
    }
    snapshot->profile.is_served = snapshot->is_on_own_thread;
    snapshot->arena.failed |= is_go_profile(job->format) && !ration_labels(&snapshot->profile);
    if (job->format != NULL)
        job->format->render(&snapshot->profile, &snapshot->arena, job->out);
    else
        render_metrics(job);
    if (snapshot->arena.failed || job->out->failed ||
        (job->window != NULL && !remember_levels(job->window)))
        pmcsdk_snapshot_lacks_memory(snapshot);
}

static int choose_format(struct job *job, const char *name, bool is_window)
{
    static const struct now_request open_calls = {.only_open_calls = true};

    name = name != NULL ? name : "";
    job->dialect = pmcsdk_same_word(name, "openmetrics") ? OPENMETRICS : PROMETHEUS_TEXT;
    if (pmcsdk_same_word(name, "metrics") || job->dialect == OPENMETRICS) {
        job->snapshot.detail = WITHOUT_STACKS;
        job->snapshot.wants_now = &open_calls;
        return is_window ? pmcsdk_fail(job->snapshot.error, EINVAL,
                                       "metrics count from the start, and have no window; use "
                                       "pmcsdk_render()")
                         : 0;
    }
    job->format = pmcsdk_format_named(name);
    for (size_t i = 0; i < COUNT_OF(other_formats); i++)
        if (pmcsdk_same_word(name, other_formats[i].extension))
            job->format = &other_formats[i];
    if (job->format == NULL)
        return pmcsdk_fail(job->snapshot.error, EINVAL,
                           "'%.100s' is not a format; use txt, html, json, folded, pb.gz, pmclog, "
                           "trace.json, profile.pb.gz, heap.pb.gz, allocs.pb.gz, mutex.pb.gz, "
                           "threads, metrics or openmetrics",
                           name);
    if (job->format->shows_times)
        job->snapshot.detail = WITH_TIMELINE;
    if (job->format->render == pmcsdk_render_threads && !is_window)
        job->snapshot.detail = WITHOUT_STACKS;
    job->snapshot.wants_now = pmcsdk_now_in(job->format);
    return 0;
}

static int run(struct snapshot *snapshot)
{
    int result = pmcsdk_dumps_enter(snapshot->error);

    if (result == 0) {
        snapshot->is_on_own_thread = pmcsdk_listening_is_caller();
        snapshot->is_of_tree = snapshot->is_on_own_thread || pmcsdk_dumps_are_for_tree();
        result = pmcsdk_snapshot_run(snapshot);
        pmcsdk_dumps_release();
    }
    return result;
}

int pmcsdk_rendering_make(struct pmcsdk_window *window, const char *format, struct buffer *out,
                          struct error *error)
{
    struct job job = {.snapshot = {.use = render, .error = error}, .out = out, .window = window};
    int result = choose_format(&job, format, window != NULL);

    if (result != 0)
        return result;
    job.snapshot.window = window != NULL ? &window->window : NULL;
    job.snapshot.ended_before = window != NULL ? window->ended_before : 0;
    job.snapshot.earlier_levels =
        window != NULL && is_of_heap_alone(job.format) ? window->levels : NULL;
    result = run(&job.snapshot);
    if (window != NULL && result == 0)
        pmcsdk_window_release(&window->window);
    return result;
}

/* It takes the epoch before its own, for the levels. */
static bool begin_window(struct snapshot *snapshot)
{
    struct pmcsdk_window *window = ((struct job *)snapshot)->window;

    window->window.whose = snapshot->is_of_tree ? OF_TREE : OF_PROCESS;
    pmcsdk_window_begin(&window->window);
    if (pmcsdk_snapshot_seal(snapshot) &&
        (!pmcsdk_snapshot_take_window(snapshot, &window->window) || !remember_levels(window)))
        pmcsdk_snapshot_lacks_memory(snapshot);
    pmcsdk_window_release(&window->window);
    window->ended_before = pmcsdk_tree_ended_count();
    return false;
}

int pmcsdk_rendering_open(struct pmcsdk_window **window, const struct loan *loan,
                          struct error *error)
{
    struct arena home = {0};
    struct job job = {.snapshot = {.make = begin_window, .error = error}};

    *window = ARENA_NEW(&home, struct pmcsdk_window, 1);
    if (*window == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for a window");
    (*window)->home = home;
    job.window = *window;

    int result = loan != NULL ? pmcsdk_tuning_lend(loan, &(*window)->lending,
                                                   pmcsdk_listening_must_leave, error)
                              : 0;

    (*window)->window.pattern = (*window)->lending.pattern;
    if (result == 0)
        result = run(&job.snapshot);
    if (result != 0) {
        pmcsdk_rendering_close(*window);
        *window = NULL;
    }
    return result;
}

void pmcsdk_rendering_close(struct pmcsdk_window *window)
{
    struct arena home = window->home;

    pmcsdk_window_end(&window->window);
    pmcsdk_tuning_take_back(&window->lending);
    pmcsdk_epoch_free(window->levels);
    pmcsdk_arena_clear(&home);
}

/* Another thread may have been changing it, so its memory is left alone. */
void pmcsdk_rendering_forget(void)
{
    memset(all_scrapes, 0, sizeof all_scrapes);
}
