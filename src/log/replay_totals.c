/* The sums of a log: of the process, of stacks without times and of scopes; and its slow calls. */
#include "src/log/replay_parts.h"

/* A stretch is kept or left out whole, by its middle. */
bool pmcsdk_play_stretch(struct playing *playing, const struct log_record *record)
{
    const struct filter *filter = playing->filter;
    const struct log_stretch *stretch = &record->stretch;
    const uint64_t length_ns = excess(record->time_ns, stretch->since_ns);
    const uint64_t from_ns = playing->process.start_unix_ns + stretch->since_ns;
    const uint64_t ends[] = {filter->from_unix_ns, filter->until_unix_ns};
    const struct process_sums sums = {
        .cpu_ns = !filter_chooses_threads(filter) ? stretch->cpu_ns : 0, /* or those threads' own */
        .cost = {.threads_ns = stretch->profiler_cpu_ns,
                 .signals = stretch->signals,
                 .reports_ns = stretch->reports_ns},
        .queued_ns = stretch->queued_ns,
        .lost_calls = stretch->lost_calls,
        .folded_calls = stretch->folded_calls,
        .lost_marks = stretch->lost_marks};

    playing->keeps_stretch = filter_keeps_time(filter, from_ns + length_ns / 2);
    playing->tick_fs = stretch->tick_fs != 0 ? stretch->tick_fs : playing->tick_fs;
    playing->cpu_since_stretch_ns = 0;
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        if (length_ns > 2 * NS_PER_S && ends[i] > from_ns && ends[i] < from_ns + length_ns)
            pmcsdk_epoch_warn(playing->epoch,
                              "the window cuts through totals that have no times, as those of a "
                              "one-off dump or of an old part of a log; they are in or out whole");
    if (playing->keeps_stretch) {
        ADD_SUMS(&playing->process.sums, &sums);
        playing->handler_ticks += stretch->handler_ticks;
        playing->scope_ticks += stretch->scope_ticks;
        playing->process.is_tick_only |= stretch->is_tick_only != 0;
        playing->process.count =
            (uint32_t)max_u64(playing->process.count, 1 + min_u64(stretch->others, INT32_MAX));
    }
    return true;
}

bool pmcsdk_play_stack_totals(struct playing *playing, const struct log_record *record)
{
    const struct log_stack_totals *change = &record->stack_totals;
    const struct log_stack_state *stack =
        NUMBERED(playing->stacks, struct log_stack_state, change->stack);
    const struct stack_totals more = {
        change->samples,     change->perf_samples, change->truncated,
        change->weight,      change->latency,      change->slow_samples,
        change->slow_weight, change->objects,      change->variance};

    if (stack == NULL || stack->totals == NULL || !playing->keeps_stretch)
        return stack != NULL;
    if (!stack->needs_tid)
        ADD_SUMS(stack->totals, &more);
    else if (more.samples != 0)
        pmcsdk_epoch_warn(playing->epoch, NO_THREAD_IDS_WARNING);
    return true;
}

/* ---- Scopes ---- */

static void *part_of_scope(struct table *table, uint64_t scope, uint64_t part)
{
    const uint64_t key[] = {scope, part};
    struct table_entry *entry = pmcsdk_table_intern(table, key, sizeof key);

    return entry != NULL ? entry_value(entry) : NULL;
}

/* NULL if it is a text that the log has not defined. */
static const char *process_of_share(struct playing *playing, const struct log_scope_totals *change,
                                    size_t share)
{
    const uint64_t text_1 =
        share < change->processes.count ? ((const uint64_t *)change->processes.rows)[share] : 0;
    const uint32_t *text = NUMBERED(playing->texts, uint32_t, text_1 - 1);

    if (text == NULL && text_1 != 0)
        return NULL;
    return process_named(playing, text != NULL ? text_at(playing->epoch, *text) : "");
}

/* Adds up the shares that the filter keeps in `kept`. Returns how many those are, or -1. */
static long add_shares(struct playing *playing, const struct log_scope_totals *change,
                       struct tick_sums *kept)
{
    const struct log_share *shares = change->threads.rows;
    long count = 0;

    for (const struct log_share *share = shares; share < shares + change->threads.count; share++) {
        const struct tick_sums ticks = {share->calls, share->total_ticks, share->self_ticks,
                                        share->cpu_ticks};
        const uint32_t *name = NUMBERED(playing->texts, uint32_t, share->thread);
        const char *process = process_of_share(playing, change, (size_t)(share - shares));

        if (name == NULL || process == NULL)
            return -1;
        const char *thread = text_at(playing->epoch, *name);

        if (!filter_keeps_thread(playing->filter, process, thread, 0))
            continue;
        struct tick_sums *sum =
            part_of_scope(&playing->shares, change->scope,
                          pmcsdk_epoch_thread_name(playing->epoch, thread, process));
        if (sum != NULL)
            ADD_SUMS(sum, &ticks);
        ADD_SUMS(kept, &ticks);
        count++;
    }
    return count;
}

static bool add_whole_scope(struct playing *playing, const struct log_scope_totals *change,
                            struct log_scope_state *scope)
{
    const struct tick_sums ticks = {change->calls, change->total_ticks, change->self_ticks,
                                    change->cpu_ticks};
    const struct log_bucket *buckets = change->buckets.rows;
    struct counter_total count;
    uint32_t counter;

    ADD_SUMS(&scope->ticks, &ticks);
    scope->abandoned += change->abandoned;
    scope->slow_calls += change->slow_calls;
    scope->max_ticks = max_u64(scope->max_ticks, change->max_ticks);
    for (size_t i = 0; i < change->buckets.count; i++) {
        uint64_t *calls = part_of_scope(&playing->buckets, change->scope, buckets[i].ticks);

        if (calls != NULL)
            *calls += buckets[i].calls;
    }
    for (size_t i = 0; i < change->counts.count; i++) {
        if (!read_count(playing, (const struct log_count *)change->counts.rows + i, &counter,
                        &count))
            return false;
        pmcsdk_epoch_add_scope_count(playing->epoch, scope->index, counter, &count);
    }
    return true;
}

/* Histograms and counters are kept for all threads together, so a filter that takes only some of a
 * scope's threads leaves it without them. */
bool pmcsdk_play_scope_totals(struct playing *playing, const struct log_record *record)
{
    const struct log_scope_totals *change = &record->scope_totals;
    struct log_scope_state *scope =
        NUMBERED(playing->scopes, struct log_scope_state, change->scope);
    struct tick_sums kept = {0, 0, 0, 0};

    if (scope == NULL || !playing->keeps_stretch || filter_leaves_scopes_uncounted(playing->filter))
        return scope != NULL;
    const long shares = add_shares(playing, change, &kept);
    if (shares < 0)
        return false;
    if (!filter_chooses_threads(playing->filter) ||
        (shares != 0 && (size_t)shares == change->threads.count && kept.calls == change->calls))
        return add_whole_scope(playing, change, scope);
    ADD_SUMS(&scope->ticks, &kept);
    scope->is_partial |= shares != 0;
    return true;
}

static uint64_t ns_in(const struct playing *playing, uint64_t ticks)
{
    ticks = at_least_zero(ticks);
    return playing->tick_fs == FS_PER_NS
               ? ticks
               : u64_of((double)ticks * (double)playing->tick_fs / FS_PER_NS);
}

static struct scope_times times_in(const struct playing *playing, const struct tick_sums *ticks)
{
    return (struct scope_times){ticks->calls, ns_in(playing, ticks->total_ticks),
                                ns_in(playing, ticks->self_ticks),
                                ns_in(playing, ticks->cpu_ticks)};
}

void pmcsdk_play_end_of_totals(struct playing *playing)
{
    const struct log_scope_state *scopes = (const void *)playing->scopes.data;
    struct process_sums *sums = &playing->process.sums;
    struct epoch *epoch = playing->epoch;

    for (size_t i = 0; i < playing->scopes.size / sizeof *scopes; i++) {
        const struct log_scope_state *scope = &scopes[i];

        pmcsdk_epoch_add_to_scope(epoch, scope->index,
                                  &(struct scope_sums){times_in(playing, &scope->ticks),
                                                       scope->abandoned, scope->slow_calls},
                                  ns_in(playing, scope->max_ticks));
        scope_at(epoch, scope->index)->is_partial |= scope->is_partial;
    }
    for (uint32_t i = 0; i < playing->buckets.count; i++) {
        const uint64_t *key = KEY_AT(playing->buckets, uint64_t, i);

        pmcsdk_epoch_add_bucket(epoch, scopes[key[0]].index,
                                (struct latency_bucket){bucket_ns_near(ns_in(playing, key[1])),
                                                        *ROW_AT(playing->buckets, uint64_t, i)});
    }
    for (uint32_t i = 0; i < playing->shares.count; i++) {
        const uint64_t *key = KEY_AT(playing->shares, uint64_t, i);
        const struct scope_times times =
            times_in(playing, ROW_AT(playing->shares, struct tick_sums, i));

        pmcsdk_epoch_add_share(epoch, (struct share_key){scopes[key[0]].index, (uint32_t)key[1]},
                               &times);
    }
    sums->cpu_ns = at_least_zero(sums->cpu_ns) + playing->cpu_since_stretch_ns;
    sums->cost.handlers_ns = ns_in(playing, playing->handler_ticks);
    sums->cost.scopes_ns = ns_in(playing, playing->scope_ticks);
}

/* ---- Slow calls ---- */

struct read_call {
    struct slow_record record;
    struct slow_part parts[MAX_CALL_PARTS];
    struct slow_stack stacks[MAX_CALL_STACKS];
};

static bool read_parts(const struct playing *playing, struct log_list parts, struct read_call *call)
{
    const struct log_slow_part *rows = parts.rows;

    for (size_t i = 0; i < parts.count; i++) {
        const struct log_scope_state *scope =
            NUMBERED(playing->scopes, struct log_scope_state, rows[i].scope);

        if (scope == NULL)
            return false;
        if (call->record.part_count == MAX_CALL_PARTS)
            call->record.flags |= SLOW_LACKS_PARTS;
        else
            call->parts[call->record.part_count++] =
                (struct slow_part){scope->index, rows[i].calls, rows[i].total_ns};
    }
    return true;
}

/* `waits` loses the one that it begins with, if that is for this row. */
static bool read_wait(const struct playing *playing, struct log_list *waits, size_t row,
                      struct slow_stack *stack)
{
    const struct log_slow_wait *wait = waits->rows;

    if (waits->count == 0 || wait->row != row)
        return true;
    const struct log_stack_state *waiter =
        NUMBERED(playing->stacks, struct log_stack_state, wait->waiter_stack);

    *waits = (struct log_list){wait + 1, waits->count - 1};
    stack->waiter_1 = waiter != NULL && waiter->totals != NULL ? waiter->index + 1 : 0;
    stack->holder = (uint32_t)wait->holder_tid;
    return waiter != NULL;
}

/* Those that the filter leaves out of the profile are left out here too. */
static bool read_stacks(const struct playing *playing, struct log_list stacks,
                        struct log_list waits, struct read_call *call)
{
    const struct log_slow_stack *rows = stacks.rows;

    for (size_t i = 0; i < stacks.count; i++) {
        const struct log_stack_state *stack =
            NUMBERED(playing->stacks, struct log_stack_state, rows[i].stack);
        struct slow_stack read = {.samples = (uint32_t)rows[i].samples, .weight = rows[i].weight};

        if (stack == NULL || !read_wait(playing, &waits, i, &read))
            return false;
        read.stack = stack->index;
        if (call->record.stack_count == MAX_CALL_STACKS)
            call->record.flags |= SLOW_LACKS_SAMPLES;
        else if (stack->totals != NULL && at_least_zero(rows[i].weight) != 0)
            call->stacks[call->record.stack_count++] = read;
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
    const char *process = process_named(playing, slow->process);
    struct read_call call;

    call.record = (struct slow_record){
        .start_unix_ns = start_unix_ns,
        .total_ns = at_least_zero(slow->total_ns),
        .cpu_ns = slow->cpu_ns,
        .process = playing->process_index,
        .pid = slow->pid != 0 ? (uint32_t)slow->pid : playing->process.pid,
        .tid = (uint32_t)slow->tid,
        .flags = (uint32_t)slow->flags,
        .label_bytes = playing->label_bytes,
        .parts = call.parts,
        .stacks = call.stacks,
        .labels = playing->labels,
    };
    if (scope == NULL || !read_parts(playing, slow->parts, &call) ||
        !read_stacks(playing, slow->stacks, slow->waits, &call))
        return false;
    if (scope->is_wanted && keeps_waiting_labels(playing) &&
        filter_keeps_thread(playing->filter, process, slow->thread, slow->tid) &&
        filter_keeps_time(playing->filter, start_unix_ns + slow->total_ns)) {
        call.record.scope = scope->index;
        call.record.thread = pmcsdk_epoch_thread_name(playing->epoch, slow->thread, process);
        pmcsdk_epoch_add_slow_call(playing->epoch, &call.record);
    }
    playing->label_bytes = 0;
    return true;
}
