/* The events, stacks, slow calls and timeline of a profile. */
#include "src/analysis/make_profile.h"

#include "src/analysis/make_parts.h"
#include "src/analysis/site_summary.h"
#include "src/base/sort.h"
#include "src/model/timeline.h"

#include <string.h>

/* ---- Events and counters ---- */

static void make_events(const struct making *making, bool have_totals)
{
    const struct epoch *epoch = making->epoch;
    struct profile *profile = making->profile;
    uint64_t sampled_cpu_ns = 0;

    for (uint32_t i = 0; i < epoch->processes.count; i++) {
        const struct process *process = ROW_AT(epoch->processes, struct process, i);

        sampled_cpu_ns += process->samples_cpu_time ? at_least_zero(process->sums.cpu_ns) : 0;
    }
    for (const struct event_type *type = epoch->events; type < epoch->events + epoch->event_count;
         type++)
        profile->events[profile->event_count++] = (struct profile_event){
            .name = type->name,
            .unit = type->unit,
            .period = type->period,
            .counts.total = type->measure == MEASURES_CPU_TIME ? sampled_cpu_ns : 0,
            .has_total = have_totals && type->unit != UNIT_BYTES &&
                         type->measure != MEASURES_LOCK_WAITS && type->measure != MEASURES_BRANCHES,
            .measure = type->measure};
    for (const struct counter_type *type = epoch->counters;
         type < epoch->counters + epoch->counter_count; type++)
        profile->counters[profile->counter_count++] =
            (struct profile_counter){type->name, type->unit, type->of_no_thread};
}

/* ---- Stacks ---- */

static void add_up_levels(struct making *making)
{
    const struct epoch *epoch = making->epoch;

    if (epoch->levels.count != 0)
        making->levels = ARENA_NEW(making->arena, struct level_row, epoch->stacks.count);
    for (uint32_t event = 0; event < epoch->event_count && making->levels != NULL; event++) {
        const struct level level = pmcsdk_level_of_all(epoch, event, making->arena);

        making->level_unix_ms[event] = level.unix_ns / NS_PER_MS;
        for (uint32_t i = 0; i < level.row_count; i++)
            pmcsdk_level_row_add(&making->levels[rows_of(&level)[i].stack], &rows_of(&level)[i]);
    }
}

static struct stack_totals totals_with_level(const struct making *making, uint32_t stack)
{
    const struct epoch *epoch = making->epoch;

    if (making->levels == NULL || !is_of_level(epoch, stack))
        return *totals_at(epoch, stack);
    const struct place *root =
        KEY_AT(epoch->locations, struct place,
               locations_of(stack_at(epoch, stack))[depth_at(epoch, stack) - 1]);
    struct stack_totals totals = totals_of_row(&making->levels[stack]);

    totals.truncated =
        root->module == NO_INDEX && root->address == FRAME_TRUNCATED ? totals.samples : 0;
    ADD_SUMS(&totals, totals_at(epoch, stack));
    return totals;
}

/* Only a level can have shrunk; any other sum below zero counts as zero. */
static bool has_weight(const struct making *making, uint32_t stack)
{
    const uint64_t weight = totals_with_level(making, stack).weight;
    return (is_of_level(making->epoch, stack) ? weight : at_least_zero(weight)) != 0;
}

static void need_stack(const struct making *making, uint32_t stack)
{
    const struct stack_head *head = stack_at(making->epoch, stack);

    for (uint32_t frame = 0; frame < depth_at(making->epoch, stack); frame++)
        making->locations[locations_of(head)[frame]] = 1;
    if (head->datum != NO_INDEX)
        making->locations[head->datum] = 1;
    if (head->scope != NO_INDEX)
        making->scopes[head->scope] = 1;
}

/* Numbers the stacks that have a weight, and then those that only the timeline has. Returns how
 * many those are together. */
static uint32_t choose_stacks(const struct making *making)
{
    const struct epoch *epoch = making->epoch;
    uint32_t *indices = making->profile->stack_indices, count = 0;

    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        indices[i] = has_weight(making, i) ? count++ : NO_INDEX;
    making->profile->stack_count = count;
    for (size_t i = 0; i < timeline_length(epoch); i++) {
        const uint32_t stack = timeline_of(epoch)[i].stack;

        if (stack != NO_INDEX && indices[stack] == NO_INDEX && !is_of_level(epoch, stack))
            indices[stack] = count++;
    }
    for (uint32_t i = 0; i < epoch->stacks.count; i++)
        if (indices[i] != NO_INDEX)
            need_stack(making, i);
    return count;
}

static struct label_set label_set_of(const struct making *making, uint32_t labels)
{
    struct label_set *sets = making->label_sets;
    struct label_list list;

    if (labels == NO_INDEX)
        return (struct label_set){NULL, 0};
    if (sets[labels].labels == NULL) {
        pmcsdk_epoch_label_list(making->epoch, labels, &list);
        struct label *copy = ARENA_NEW(making->arena, struct label, list.count);

        if (copy != NULL)
            sets[labels] = (struct label_set){memcpy(copy, list.labels, list.count * sizeof *copy),
                                              list.count};
    }
    return sets[labels];
}

struct profile_stack pmcsdk_make_stack(const struct making *making, const struct stack_head *head,
                                       const uint32_t *locations, uint32_t depth)
{
    uint32_t *made = ARENA_NEW(making->arena, uint32_t, depth);

    for (uint32_t frame = 0; frame < depth && made != NULL; frame++)
        made[frame] = making->locations[locations[frame]];
    return (struct profile_stack){
        .thread = text_at(making->epoch, head->thread),
        .process = process_name_at(making->epoch, head->thread),
        .event = head->event,
        .scope = head->scope != NO_INDEX ? making->scopes[head->scope] : NO_INDEX,
        .datum = head->datum != NO_INDEX ? making->locations[head->datum] : NO_INDEX,
        .depth = depth,
        .locations = made,
        .labels = label_set_of(making, head->labels),
    };
}

static struct profile_stack make_stack(const struct making *making, uint32_t index,
                                       struct stack_totals totals)
{
    const struct stack_head *head = stack_at(making->epoch, index);
    struct profile_stack stack =
        pmcsdk_make_stack(making, head, locations_of(head), depth_at(making->epoch, index));

    SETTLE_SUMS(&totals);
    /* A window may have the end of a call, and not all of its samples. */
    totals.slow_samples = min_u64(totals.slow_samples, totals.samples);
    totals.slow_weight = min_u64(totals.slow_weight, totals.weight);
    stack.totals = totals;
    return stack;
}

/* The remainders of short threads have a weight, but were never sampled. */
static void count_samples(struct profile_event *event, const struct stack_totals *totals)
{
    const uint64_t by_perf = min_u64(totals->perf_samples, totals->samples);

    event->counts.perf_samples += by_perf;
    event->counts.timer_samples += totals->samples - by_perf;
    event->counts.sampled += totals->samples != 0 ? totals->weight : 0;
    event->truncated += totals->truncated;
    event->objects += totals->objects;
    event->variance += totals->variance;
}

static struct block_ages ages_of(const struct making *making, uint32_t stack)
{
    const uint64_t now_ms = making->level_unix_ms[stack_at(making->epoch, stack)->event];
    const struct level_row *row = making->levels != NULL ? &making->levels[stack] : NULL;

    if (row == NULL || row->weight == 0)
        return (struct block_ages){0, 0, 0};
    return (struct block_ages){row->growth_per_hour, excess(now_ms, row->mean_born_unix_ms),
                               excess(now_ms, row->first_born_unix_ms)};
}

static void make_stacks(const struct making *making)
{
    struct profile *profile = making->profile;

    for (uint32_t i = 0; i < making->epoch->stacks.count; i++) {
        if (profile->stack_indices[i] == NO_INDEX)
            continue;
        struct profile_stack *stack = &profile->stacks[profile->stack_indices[i]];
        struct stack_totals totals = totals_with_level(making, i);
        const bool has_shrunk = totals.weight > INT64_MAX && is_of_level(making->epoch, i);

        if (has_shrunk)
            totals =
                (struct stack_totals){.weight = 0 - totals.weight, .objects = 0 - totals.objects};
        *stack = make_stack(making, i, totals);
        stack->ages = ages_of(making, i);
        stack->has_shrunk = has_shrunk;
        count_samples(&profile->events[stack->event], &stack->totals);
        /* A suspended task is on no thread, so the threads' totals lack its time. */
        if (stack->locations != NULL && ends_in_pseudo_frame(profile, stack, FRAME_SUSPENDED))
            profile->events[stack->event].counts.total += stack->totals.weight;
    }
}

/* ---- Slow calls ---- */

static uint32_t labels_of_call(struct epoch *epoch, const struct slow_record *call)
{
    struct label_list list = {.count = 0};

    pmcsdk_label_list_read(&list, call->labels, call->label_bytes);
    return pmcsdk_epoch_labels(epoch, &list);
}

static int slowest_first(const void *a, const void *b)
{
    return pmcsdk_slowest_first(*(const struct slow_record *const *)a,
                                *(const struct slow_record *const *)b);
}

/* Returns the calls, slowest first, and marks the scopes and locations that they need. */
static const struct slow_record **choose_slow_calls(const struct making *making)
{
    const struct slow_record **calls =
        ARENA_NEW(making->arena, const struct slow_record *,
                  (size_t)making->epoch->slow_names.count * 2 * SLOW_CALLS_SHOWN);
    uint32_t *count = &making->profile->slow_call_count;
    struct call_cursor at = {0, 0};

    if (calls == NULL)
        return NULL;
    for (const struct slow_record *call; (call = next_slow_call(making->epoch, &at)) != NULL;) {
        calls[(*count)++] = call;
        making->scopes[call->scope] = 1;
        for (uint32_t i = 0; i < call->part_count; i++)
            making->scopes[call->parts[i].scope] = 1;
        for (uint32_t i = 0; i < call->stack_count; i++) {
            need_stack(making, call->stacks[i].stack);
            if (call->stacks[i].waiter_1 != 0)
                need_stack(making, call->stacks[i].waiter_1 - 1);
        }
        labels_of_call(making->epoch, call);
    }
    pmcsdk_sort(calls, *count, sizeof(const struct slow_record *), slowest_first);
    return calls;
}

static int by_scope(const void *a, const void *b)
{
    return compare_u64(((const struct slow_part *)a)->scope, ((const struct slow_part *)b)->scope);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct slow_stack *x = a, *y = b;
    return x->weight != y->weight ? compare_u64(y->weight, x->weight)
                                  : compare_u64(x->stack, y->stack);
}

static struct profile_stack make_slow_stack(const struct making *making,
                                            const struct slow_stack *slow)
{
    struct profile_stack *waiter =
        slow->waiter_1 != 0 ? ARENA_NEW(making->arena, struct profile_stack, 1) : NULL;
    struct profile_stack stack = make_stack(making, slow->stack,
                                            (struct stack_totals){.samples = slow->samples,
                                                                  .weight = slow->weight,
                                                                  .slow_samples = slow->samples,
                                                                  .slow_weight = slow->weight});

    if (waiter != NULL)
        *waiter = make_stack(making, slow->waiter_1 - 1, (struct stack_totals){0});
    stack.holder = slow->holder;
    stack.waiter = waiter;
    return stack;
}

static struct slow_call make_slow_call(const struct making *making,
                                       const struct slow_record *record)
{
    struct slow_stack stacks[MAX_CALL_STACKS];
    const struct slow_call call = {
        .scope = making->scopes[record->scope],
        .start_unix_ns = record->start_unix_ns,
        .total_ns = record->total_ns,
        .cpu_ns = min_u64(record->cpu_ns, record->total_ns),
        .program = ROW_AT(making->epoch->processes, struct process, record->process)->program,
        .thread = text_at(making->epoch, record->thread),
        .process = process_name_at(making->epoch, record->thread),
        .pid = record->pid,
        .tid = record->tid,
        .was_suspended = (record->flags & SLOW_WAS_SUSPENDED) != 0,
        .lacks_parts = (record->flags & SLOW_LACKS_PARTS) != 0,
        .lacks_samples = (record->flags & SLOW_LACKS_SAMPLES) != 0,
        .labels = label_set_of(making, labels_of_call(making->epoch, record)),
        .parts = ARENA_NEW(making->arena, struct slow_part, record->part_count),
        .stacks = ARENA_NEW(making->arena, struct profile_stack, record->stack_count),
        .part_count = record->part_count,
        .stack_count = record->stack_count,
    };

    if (call.parts == NULL || call.stacks == NULL)
        return call;
    for (uint32_t i = 0; i < call.part_count; i++) {
        call.parts[i] = record->parts[i];
        call.parts[i].scope = making->scopes[record->parts[i].scope];
    }
    pmcsdk_sort(call.parts, call.part_count, sizeof *call.parts, by_scope);
    memcpy(stacks, record->stacks, call.stack_count * sizeof *stacks);
    pmcsdk_sort(stacks, call.stack_count, sizeof *stacks, heaviest_first);
    for (uint32_t i = 0; i < call.stack_count; i++)
        call.stacks[i] = make_slow_stack(making, &stacks[i]);
    return call;
}

/* ---- The timeline ---- */

static void make_moments(const struct making *making)
{
    const struct epoch *epoch = making->epoch;
    struct profile *profile = making->profile;

    profile->moments = ARENA_NEW(making->arena, struct moment, timeline_length(epoch));
    for (size_t i = 0; i < timeline_length(epoch) && profile->moments != NULL; i++) {
        const struct timed_sample *sample = &timeline_of(epoch)[i];
        struct moment moment = {.unix_ns = sample->unix_ns,
                                .program = profile->program,
                                .pid = profile->pid,
                                .tid = sample->tid,
                                .stack = NO_INDEX};

        if (sample->stack != NO_INDEX && is_of_level(epoch, sample->stack)) {
            moment.text = epoch->events[stack_at(epoch, sample->stack)->event].name;
            moment.weight = sample->weight;
            moment.is_level = true;
        } else if (sample->stack != NO_INDEX) {
            moment.stack = profile->stack_indices[sample->stack];
            moment.weight = sample->weight;
            moment.address = data_address_of(sample);
        } else {
            moment.thread = text_at(epoch, sample->mark_thread);
            moment.text = text_at(epoch, sample->mark_text);
        }
        profile->moments[profile->moment_count++] = moment;
    }
}

/* ---- The whole ---- */

static void make_parts(struct making *making, uint32_t executable)
{
    struct profile *profile = making->profile;
    const uint32_t stack_count = choose_stacks(making);
    const struct slow_record **calls = choose_slow_calls(making);

    pmcsdk_choose_activities(making);
    making->label_sets =
        ARENA_NEW(making->arena, struct label_set, making->epoch->label_sets.count);
    profile->stacks = ARENA_NEW(making->arena, struct profile_stack, stack_count);
    profile->slow_calls = ARENA_NEW(making->arena, struct slow_call, profile->slow_call_count);
    pmcsdk_make_code(making, executable);
    pmcsdk_make_scopes(making);
    making->arena->failed |= making->epoch->arena.failed;
    if (making->arena->failed)
        return;
    make_stacks(making);
    for (uint32_t i = 0; i < profile->slow_call_count; i++)
        profile->slow_calls[i] = make_slow_call(making, calls[i]);
    pmcsdk_make_threads(making);
    make_moments(making);
    pmcsdk_make_activities(making);
}

bool pmcsdk_make_profile(struct epoch *epoch, const struct filter *filter, const char *warning,
                         struct arena *arena, struct profile *profile)
{
    static const struct filter keeps_all;
    const struct process whole = pmcsdk_epoch_whole(epoch);
    struct making making = {.epoch = epoch,
                            .arena = arena,
                            .profile = profile,
                            .locations = ARENA_NEW(arena, uint32_t, epoch->locations.count),
                            .scopes = ARENA_NEW(arena, uint32_t, epoch->scopes.count)};

    filter = filter != NULL ? filter : &keeps_all;
    *profile = (struct profile){
        .epoch = epoch,
        .program = whole.program,
        .pid = whole.pid,
        .process_count = whole.count,
        .start_unix_ns = whole.start_unix_ns,
        .duration_ns = excess(whole.end_unix_ns, whole.start_unix_ns),
        .cpu_ns = whole.sums.cpu_ns,
        .queued_ns = whole.sums.queued_ns,
        .cost = whole.sums.cost,
        .resident = whole.resident,
        .filter = filter->words,
        .scopes_uncounted = filter_leaves_scopes_uncounted(filter),
        .is_tick_only = whole.is_tick_only,
        .events = ARENA_NEW(arena, struct profile_event, epoch->event_count),
        .counters = ARENA_NEW(arena, struct profile_counter, epoch->counter_count),
        .stack_indices = ARENA_NEW(arena, uint32_t, epoch->stacks.count),
    };
    add_up_levels(&making);
    if (arena->failed)
        return false;
    make_events(&making,
                filter->scopes.count + filter->labels.count == 0 && !filter_has_window(filter));
    make_parts(&making, whole.executable);
    if (!arena->failed)
        pmcsdk_make_warnings(&making, &whole.sums, warning);
    return !arena->failed;
}
