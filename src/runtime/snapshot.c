#include "src/runtime/snapshot.h"

#include "src/analysis/make_profile.h"
#include "src/analysis/readable.h"
#include "src/capture/registry.h"
#include "src/kern_iface/own_thread.h"
#include "src/runtime/collector.h"
#include "src/runtime/tree.h"
#include "src/symbols/name_epoch.h"

#include <errno.h>

void pmcsdk_snapshot_fail(struct snapshot *snapshot, int result, const struct error *error)
{
    if (snapshot->result == 0 && result != 0) {
        snapshot->result = result;
        *snapshot->error = *error;
    }
}

void pmcsdk_snapshot_lacks_memory(struct snapshot *snapshot)
{
    struct error error;

    pmcsdk_fail(&error, ENOMEM, "out of memory while making the report; the profile is kept");
    pmcsdk_snapshot_fail(snapshot, -ENOMEM, &error);
}

const struct now_request *pmcsdk_now_in(const struct format *format)
{
    static const struct now_request whole;
    return format->shows_now ? &whole : NULL;
}

const struct now_request *pmcsdk_now_for(const struct outputs *outputs)
{
    const struct now_request *request = NULL;

    for (struct list_item item = {outputs->list, 0}; request == NULL && pmcsdk_list_next(&item);)
        request = pmcsdk_now_in(pmcsdk_format_at_end(item.text, item.length));
    return request;
}

bool pmcsdk_snapshot_seal(struct snapshot *snapshot)
{
    const struct now_request *request = snapshot->wants_now;

    if (snapshot->is_of_tree && (request == NULL || !request->only_open_calls))
        snapshot->silent_workers = pmcsdk_tree_call_roll(request != NULL);
    if (snapshot->wants_now != NULL &&
        (snapshot->is_of_last_seconds || LOAD(pmcsdk_capture.running, ACQUIRE)) &&
        (snapshot->now = pmcsdk_look_now(snapshot->wants_now)) == NULL) {
        pmcsdk_snapshot_lacks_memory(snapshot);
        return false;
    }
    const bool is_sealed =
        pmcsdk_collector_seal(snapshot->detail != WITHOUT_STACKS ? COLLECT_THOROUGH : COLLECT_SEAL);

    if (!is_sealed)
        pmcsdk_snapshot_lacks_memory(snapshot);
    return is_sealed;
}

static bool add_workers(const struct snapshot *snapshot, struct epoch *epoch)
{
    if (snapshot->silent_workers != 0)
        pmcsdk_epoch_warn(epoch,
                          "%u of the workers did not answer in time, so the last second of "
                          "those is missing; they may have been killed or stopped",
                          snapshot->silent_workers);
    return !snapshot->is_of_tree ||
           pmcsdk_tree_add_present(epoch,
                                   (struct presence){snapshot->detail, snapshot->wants_now != NULL,
                                                     snapshot->ended_before});
}

bool pmcsdk_snapshot_take_window(const struct snapshot *snapshot, struct window *window)
{
    return pmcsdk_window_take(window, snapshot->detail) && add_workers(snapshot, window->taken);
}

/* NULL if there is no memory. */
static struct epoch *take_epoch(struct snapshot *snapshot)
{
    struct window *window = snapshot->window;

    snapshot->generation = pmcsdk_history_generation();
    if (snapshot->is_of_last_seconds)
        return snapshot->total = pmcsdk_history_last_seconds();
    if (window == NULL) {
        snapshot->total =
            pmcsdk_history_total(snapshot->is_of_tree ? OF_TREE : OF_PROCESS, snapshot->detail);
        return snapshot->total != NULL && add_workers(snapshot, snapshot->total) ? snapshot->total
                                                                                 : NULL;
    }
    if (!pmcsdk_snapshot_take_window(snapshot, window))
        return NULL;
    if (window->was_cut)
        pmcsdk_epoch_warn(window->taken, "the profile was reset or restarted during this window, "
                                         "which shows only what came after that");
    if (snapshot->earlier_levels == NULL)
        return window->taken;
    snapshot->total = pmcsdk_epoch_copy(window->taken);
    return snapshot->total != NULL &&
                   pmcsdk_epoch_subtract_levels(snapshot->total, snapshot->earlier_levels)
               ? snapshot->total
               : NULL;
}

static bool make_of(struct snapshot *snapshot, struct epoch *epoch)
{
    struct error shortfall;

    if (epoch != NULL)
        pmcsdk_name_epoch(epoch, snapshot->skips_lines ? FIND_FUNCTIONS : FIND_LINES,
                          snapshot->window != NULL, &shortfall);
    if (epoch == NULL ||
        !pmcsdk_make_profile(epoch, NULL, shortfall.text, &snapshot->arena, &snapshot->profile))
        snapshot->arena.failed = true;
    else
        pmcsdk_make_names_readable(&snapshot->profile, &snapshot->arena);
    if (snapshot->arena.failed)
        pmcsdk_snapshot_lacks_memory(snapshot);
    return !snapshot->arena.failed;
}

bool pmcsdk_snapshot_make(struct snapshot *snapshot)
{
    struct epoch *epoch = take_epoch(snapshot);
    const bool is_whole =
        epoch != NULL && (snapshot->now == NULL || pmcsdk_epoch_merge_nows(epoch, snapshot->now));

    return make_of(snapshot, is_whole ? epoch : NULL);
}

bool pmcsdk_snapshot_remake(struct snapshot *snapshot)
{
    return make_of(snapshot, snapshot->total);
}

static void make_and_use(void *argument)
{
    struct snapshot *snapshot = argument;

    if (snapshot->make != NULL ? snapshot->make(snapshot)
                               : pmcsdk_snapshot_seal(snapshot) && pmcsdk_snapshot_make(snapshot))
        snapshot->use(snapshot);
}

int pmcsdk_snapshot_run(struct snapshot *snapshot)
{
    int result = 0;

    if (!snapshot->is_on_own_thread) {
        pmcsdk_threads_read_totals(); /* that thread lacks the counters' descriptors */
        result = pmcsdk_own_thread_run("pmcsdk-dump", make_and_use, snapshot);
    }
    if (snapshot->is_on_own_thread || (result != 0 && pmcsdk_own_thread_is_caller()))
        make_and_use(snapshot);
    else if (result != 0)
        snapshot->result =
            pmcsdk_fail(snapshot->error, -result,
                        "cannot start a thread to write the report: %s; the profile is kept",
                        pmcsdk_errno_text(-result));
    pmcsdk_arena_clear(&snapshot->arena);
    pmcsdk_epoch_free(snapshot->now);
    pmcsdk_epoch_free(snapshot->total);
    return snapshot->result;
}
