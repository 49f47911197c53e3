#include "src/runtime/rendering.h"

#include "src/base/warnings.h"
#include "src/export/formats.h"
#include "src/export/metrics.h"
#include "src/runtime/dump.h"
#include "src/runtime/listening.h"
#include "src/runtime/taking.h"
#include "src/runtime/window.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

struct pmcsdk_window {
    struct window window;
    struct arena home; /* holds this */
};

struct job {
    struct taking taking;
    const struct format *format; /* NULL for metrics */
    struct buffer *out;
};

/* The dumps' lock guards it. */
static struct {
    uint64_t generation;
    struct metrics_history history;
} scrapes;

static void render_metrics(struct job *job)
{
    struct taking *taking = &job->taking;
    struct profiler_health health = {LOAD(pmcsdk_capture.memory.used_bytes, RELAXED),
                                     LOAD(pmcsdk_capture.memory.limit_bytes, RELAXED), 0};

    for (unsigned kind = 0; kind < WARN_KINDS; kind++)
        health.warnings += pmcsdk_warning((enum warning)kind) != NULL;
    if (scrapes.generation != taking->snapshot.generation)
        pmcsdk_metrics_forget(&scrapes.history);
    scrapes.generation = taking->snapshot.generation;
    pmcsdk_render_metrics(&taking->profile, &health, &scrapes.history, &taking->arena, job->out);
}

static void render(struct taking *taking)
{
    struct job *job = (struct job *)taking;

    if (job->format != NULL)
        job->format->render(&taking->profile, &taking->arena, job->out);
    else
        render_metrics(job);
    if (taking->arena.failed || job->out->failed)
        pmcsdk_taking_lacks_memory(taking);
}

static int choose_format(struct job *job, const char *name, bool is_window)
{
    name = name != NULL ? name : "";
    if (strcasecmp(name, "metrics") == 0) {
        job->taking.snapshot.detail = SNAPSHOT_SUMS;
        return is_window ? pmcsdk_fail(job->taking.error, EINVAL,
                                       "metrics count from the start, and have no window; use "
                                       "pmcsdk_render()")
                         : 0;
    }
    job->format = pmcsdk_format_named(name);
    if (job->format == NULL)
        return pmcsdk_fail(job->taking.error, EINVAL,
                           "'%.100s' is not a format; use txt, html, json, folded, pb.gz, pmclog, "
                           "trace.json or metrics",
                           name);
    if (job->format->render == pmcsdk_render_trace)
        job->taking.snapshot.detail = SNAPSHOT_MOMENTS;
    return 0;
}

static int run(struct taking *taking)
{
    int result = pmcsdk_dumps_enter(taking->error);

    if (result == 0) {
        taking->is_on_own_thread = pmcsdk_listening_is_caller();
        result = pmcsdk_taking_run(taking);
        pmcsdk_dumps_release();
    }
    return result;
}

int pmcsdk_rendering_make(struct pmcsdk_window *window, const char *format, struct buffer *out,
                          struct error *error)
{
    struct job job = {.taking = {.use = render, .error = error}, .out = out};
    int result = choose_format(&job, format, window != NULL);

    if (result != 0)
        return result;
    if (window != NULL)
        window_aim(&window->window, &job.taking.snapshot);
    result = run(&job.taking);
    if (window != NULL)
        window_settle(&window->window, result == 0);
    return result;
}

static bool take_baseline(struct taking *taking)
{
    struct baseline *baseline = taking->snapshot.since;

    pmcsdk_collector_read(&taking->arena, false, pmcsdk_baseline_take, baseline);
    if (taking->arena.failed || baseline->arena.failed)
        pmcsdk_taking_lacks_memory(taking);
    return false;
}

int pmcsdk_rendering_open(struct pmcsdk_window **window, struct error *error)
{
    struct arena home = {0};
    struct taking taking = {.collect = take_baseline, .error = error};

    *window = ARENA_NEW(&home, struct pmcsdk_window, 1);
    if (*window == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for a window");
    (*window)->home = home;
    window_aim(&(*window)->window, &taking.snapshot);

    const int result = run(&taking);
    if (result != 0) {
        pmcsdk_rendering_close(*window);
        *window = NULL;
    }
    return result;
}

void pmcsdk_rendering_close(struct pmcsdk_window *window)
{
    struct arena home = window->home;

    window_free(&window->window);
    pmcsdk_arena_clear(&home);
}

/* Another thread may have been changing it, so its memory is left alone. */
void pmcsdk_rendering_forget(void)
{
    memset(&scrapes, 0, sizeof scrapes);
}
