/* What a log's threads were doing at one moment. Only times and processes filter it: the
 * holder of a lock is often a thread that another filter would leave out. */
#include "src/analysis/summary.h"
#include "src/log/replay_parts.h"

bool pmcsdk_play_now(struct playing *playing, const struct log_record *record)
{
    const struct log_now *now = &record->now;
    const bool is_incident = now->reason[0] != '\0';

    playing->now = filter_keeps_time(playing->filter, now->unix_ns)
                       ? pmcsdk_now_begin(playing->epoch, (uint32_t)now->pid, now->unix_ns,
                                          is_incident ? now->reason : NULL)
                       : NULL;
    playing->keeps_times |= is_incident;
    return true;
}

static struct activity_facts facts_of(const struct log_activity *activity)
{
    return (struct activity_facts){
        .tid = (uint32_t)activity->tid,
        .count = (uint32_t)min_u64(max_u64(activity->count, 1), INT32_MAX),
        .state = activity->state < ACTIVITY_STATES ? (enum activity_state)activity->state
                                                   : ACTIVITY_BLOCKED,
        .awaited =
            activity->awaited < AWAITED_KINDS ? (enum awaited)activity->awaited : AWAITS_NO_LOCK,
        .holder = (uint32_t)activity->holder,
        .flags = (uint32_t)activity->flags,
        .stack_age_ns = activity->stack_age_ns};
}

static bool read_calls(const struct playing *playing, struct log_list list,
                       struct open_call calls[MAX_SCOPE_LINEAGE])
{
    const struct log_open_call *rows = list.rows;

    for (size_t i = 0; i < list.count; i++) {
        const uint32_t *name = NUMBERED(playing->texts, uint32_t, rows[i].name);

        if (name == NULL || i == MAX_SCOPE_LINEAGE)
            return false;
        calls[i] = (struct open_call){text_at(playing->epoch, *name), rows[i].open_ns_1 - 1};
    }
    return true;
}

bool pmcsdk_play_activity(struct playing *playing, const struct log_record *record)
{
    const struct log_activity *logged = &record->activity;
    struct epoch *epoch = playing->epoch;
    struct stack_head *head = pmcsdk_play_frames(playing, logged->locations);
    struct open_call calls[MAX_SCOPE_LINEAGE];
    struct label_list labels = {.count = 0};

    if (head == NULL || !read_calls(playing, logged->calls, calls))
        return false;
    pmcsdk_label_list_read(&labels, playing->labels, playing->label_bytes);
    const char *process = process_named(playing, logged->process);

    if (playing->now != NULL && pmcsdk_patterns_match(playing->filter->processes, process))
        pmcsdk_now_add(
            epoch, playing->now,
            &(struct activity){.facts = facts_of(logged),
                               .thread = pmcsdk_epoch_thread_name(epoch, logged->thread, process),
                               .labels = pmcsdk_epoch_labels(epoch, &labels),
                               .depth = (uint32_t)logged->locations.count,
                               .call_count = (uint32_t)logged->calls.count,
                               .locations = locations_of(head),
                               .calls = calls});
    playing->label_bytes = 0;
    return true;
}
