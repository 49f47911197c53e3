/* The calls of scopes. */
#include "src/capture/registry.h"
#include "src/capture/scope_harvest.h"
#include "src/capture/scope_price.h"
#include "src/producers/intake.h"

/* A thousand named threads in hundreds of scopes must not swell one epoch. */
enum { MAX_SHARES = 16384 };

struct harvest {
    struct intake *intake;
    struct thread_name thread;
    uint64_t calls, lost_calls;
};

static void add_share(struct epoch *open, uint32_t scope, const char *thread,
                      const struct scope_times *times)
{
    struct share_key key = {scope, pmcsdk_epoch_text(open, thread)};

    if (open->shares.count >= MAX_SHARES &&
        pmcsdk_table_find(&open->shares, &key, sizeof key) == NULL)
        key.thread = pmcsdk_epoch_text(open, OTHER_TEXT);
    pmcsdk_epoch_add_share(open, key, times);
}

static void add_change(void *argument, const struct scope_change *change)
{
    struct harvest *harvest = argument;
    struct intake *intake = harvest->intake;
    const uint32_t scope = pmcsdk_intake_scope(intake, change->path);
    const struct scope_sums sums = {{change->calls, intake_ns_in(intake, change->total_ticks),
                                     intake_ns_in(intake, change->self_ticks),
                                     intake_ns_in(intake, change->cpu_ticks)},
                                    change->abandoned,
                                    change->slow_calls};
    struct counter_total counts[MAX_PROFILE_COUNTERS];

    harvest->calls += change->calls;
    if (!pmcsdk_epoch_add_to_scope(intake->open, scope, &sums,
                                   intake_ns_in(intake, change->max_ticks)))
        harvest->lost_calls += change->calls;
    if (HAS_SUMS(&sums.times))
        add_share(intake->open, scope, harvest->thread.text, &sums.times);
    pmcsdk_intake_counts(intake, &change->counted, change->counted_calls, 0, counts);
    for (uint32_t i = 0; i < intake->open->counter_count; i++)
        pmcsdk_epoch_add_scope_count(intake->open, scope, i, &counts[i]);
    intake->open->lacks_data |= epoch_recover(intake->open);
}

static void add_bucket(void *argument, uint32_t path, uint64_t middle_ticks, uint64_t calls)
{
    struct intake *intake = ((struct harvest *)argument)->intake;
    const struct latency_bucket bucket = {bucket_ns_near(intake_ns_in(intake, middle_ticks)),
                                          calls};

    pmcsdk_epoch_add_bucket(intake->open, pmcsdk_intake_scope(intake, path), bucket);
    intake->open->lacks_data |= epoch_recover(intake->open);
}

static void collect(struct intake *intake)
{
    struct harvest harvest = {.intake = intake};
    const struct scope_reader reader = {add_change, add_bucket, &harvest};
    struct process_sums *sums = &intake_process(intake)->sums;
    struct thread_cursor cursor = {NULL, 0};

    for (struct thread_state *thread;
         (thread = pmcsdk_intake_next_thread(intake, &cursor)) != NULL;) {
        harvest.thread =
            thread->tally.is_listed ? thread->tally.name : pmcsdk_thread_last_name(thread);
        const struct scope_losses losses = pmcsdk_scope_tree_harvest(&thread->scopes, &reader);

        sums->lost_calls += losses.lost_calls;
        sums->folded_calls += losses.folded_calls;
        if (losses.lost_buckets != 0)
            pmcsdk_epoch_warn(intake->open, "the memory cap was reached, and the percentiles of "
                                            "scopes leave out some calls; raise PMCSDK_MEMORY");
    }
    sums->lost_calls += harvest.lost_calls;
    sums->cost.scopes_ns += intake_ns_in(intake, pmcsdk_inline_scopes_ticks(harvest.calls));
    if (intake->depth == COLLECT_ROUND)
        return;
    pmcsdk_scope_shared_harvest(&reader);
    if (intake->open->scopes.count != 0 && !pmcsdk_arch_ticks_are_steady())
        pmcsdk_epoch_warn(
            intake->open,
            "this CPU's cycle counter has no steady rate, so scope times are approximate");
}

static void notify_trees(void)
{
    uint32_t cursor = 0;

    for (struct thread_state *thread; (thread = pmcsdk_threads_next(&cursor)) != NULL;)
        pmcsdk_scope_tree_notify(&thread->scopes);
}

static void restart(struct intake *intake)
{
    (void)intake;
    pmcsdk_scope_trees_reset();
    notify_trees();
}

const struct producer pmcsdk_scope_producer = {.restart = restart,
                                               .collect = collect,
                                               .follow_plan = notify_trees,
                                               .forget_in_child = pmcsdk_scope_harvest_forget};
