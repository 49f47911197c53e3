/* The labels and slow calls of a log. */
#include "src/log/replay_parts.h"

#include <string.h>

bool pmcsdk_play_label(struct playing *playing, const struct log_record *record)
{
    const size_t key = strlen(record->label.key) + 1, value = strlen(record->label.value) + 1;

    if (playing->label_bytes + key + value <= sizeof playing->labels) {
        memcpy(playing->labels + playing->label_bytes, record->label.key, key);
        memcpy(playing->labels + playing->label_bytes + key, record->label.value, value);
        playing->label_bytes += (uint32_t)(key + value);
    }
    return true;
}

bool pmcsdk_play_keeps_labels(const struct playing *playing)
{
    struct label_list list = {.count = 0};

    if (playing->replay->filter.labels.count == 0)
        return true;
    pmcsdk_label_list_read(&list, playing->labels, playing->label_bytes);
    return pmcsdk_patterns_match_labels(playing->replay->filter.labels, &list);
}

bool pmcsdk_play_slow_rule(struct playing *playing, const struct log_record *record)
{
    pmcsdk_builder_slow_rule(playing->builder, record->slow_rule.name,
                             record->slow_rule.threshold_ns);
    return true;
}

static bool read_parts(const struct playing *playing, struct log_list parts,
                       struct slow_record *record)
{
    const struct log_slow_part *rows = parts.rows;

    for (size_t i = 0; i < parts.count; i++) {
        const struct log_scope_state *scope =
            NUMBERED(playing->scopes, struct log_scope_state, rows[i].scope);

        if (scope == NULL)
            return false;
        if (record->part_count == MAX_RECORD_PARTS)
            record->flags |= SLOW_LACKS_PARTS;
        else
            record->parts[record->part_count++] =
                (struct slow_part){scope->built, rows[i].calls, rows[i].total_ns};
    }
    return true;
}

/* Those that the filter leaves out of the profile are left out here too. */
static bool read_stacks(const struct playing *playing, struct log_list stacks,
                        struct slow_record *record)
{
    const struct log_slow_stack *rows = stacks.rows;

    for (size_t i = 0; i < stacks.count; i++) {
        const struct log_stack_state *stack =
            NUMBERED(playing->stacks, struct log_stack_state, rows[i].stack);

        if (stack == NULL)
            return false;
        if (record->stack_count == MAX_RECORD_STACKS)
            record->flags |= SLOW_LACKS_SAMPLES;
        else if (stack->built != NULL && at_least_zero(rows[i].weight) != 0)
            record->stacks[record->stack_count++] = (struct slow_stack){
                stack->built->number, (uint32_t)rows[i].samples, rows[i].weight};
    }
    return true;
}

/* A call belongs to the moment of its end, as its count does. */
bool pmcsdk_play_slow_call(struct playing *playing, const struct log_record *record)
{
    const struct log_slow_call *slow = &record->slow_call;
    const struct log_scope_state *scope =
        NUMBERED(playing->scopes, struct log_scope_state, slow->scope);
    const uint64_t start_unix_ns = playing->process.start_unix_ns + slow->start_ns;
    struct built_call call = {
        .program = playing->process.program,
        .pid = slow->pid != 0 ? (uint32_t)slow->pid : playing->process.pid,
        .record = {.start_ns = start_unix_ns,
                   .total_ns = at_least_zero(slow->total_ns),
                   .cpu_ns = slow->cpu_ns,
                   .scope = NO_INDEX,
                   .tid = (uint32_t)slow->tid,
                   .flags = (uint32_t)slow->flags,
                   .label_bytes = playing->label_bytes},
    };
    const bool is_kept =
        scope != NULL && scope->is_wanted && pmcsdk_play_keeps_labels(playing) &&
        keeps_thread(playing, slow->thread, slow->tid) &&
        filter_keeps_time(&playing->replay->filter, start_unix_ns + slow->total_ns);

    memcpy(call.record.labels, playing->labels, playing->label_bytes);
    playing->label_bytes = 0;
    if (scope == NULL || !read_parts(playing, slow->parts, &call.record) ||
        !read_stacks(playing, slow->stacks, &call.record))
        return false;
    if (is_kept) {
        call.thread = pmcsdk_builder_text(playing->builder, slow->thread);
        call.record.scope = scope->built;
        pmcsdk_builder_add_slow_call(playing->builder, &call);
    }
    return true;
}
