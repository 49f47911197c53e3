#include "src/model/merge.h"

#include "src/model/levels.h"
#include "src/model/now.h"
#include "src/model/slow_calls.h"
#include "src/model/timeline.h"

static uint32_t admit_event(struct epoch *to, struct event_type type, enum admission admission)
{
    if (type.is_borrowed && to->admission == ADMITS_OWN)
        return NO_INDEX;
    return admission == ADMITS_KNOWN ? pmcsdk_epoch_find_event(to, type)
                                     : pmcsdk_epoch_event(to, type);
}

static struct copier copier_by(struct epoch *to, const struct epoch *from, struct arena *scratch,
                               enum admission admission)
{
    struct copier copier = {.from = from, .to = to};

    for (uint32_t i = 0; i < from->event_count; i++)
        copier.events[i] = admit_event(to, from->events[i], admission);
    for (uint32_t i = 0; i < from->counter_count; i++)
        copier.counters[i] =
            pmcsdk_epoch_counter(to, from->counters[i].name, from->counters[i].unit);
    if (scratch != NULL) {
        copier.modules = ARENA_NEW(scratch, uint32_t, from->modules.count);
        copier.locations = ARENA_NEW(scratch, uint32_t, from->locations.count);
        copier.scopes = ARENA_NEW(scratch, uint32_t, from->scopes.count);
        copier.stacks = ARENA_NEW(scratch, uint32_t, from->stacks.count);
    }
    return copier;
}

struct copier pmcsdk_copier(struct epoch *to, const struct epoch *from, struct arena *scratch)
{
    return copier_by(to, from, scratch, to->admission);
}

struct copier pmcsdk_narrow_copier(struct epoch *to, const struct epoch *from,
                                   struct arena *scratch)
{
    return copier_by(to, from, scratch, ADMITS_KNOWN);
}

/* ---- Single rows ---- */

typedef uint32_t row_copier(struct copier *copier, uint32_t index);

static inline uint32_t copy_once(struct copier *copier, uint32_t *known, uint32_t index,
                                 row_copier *copy)
{
    if (index == NO_INDEX)
        return NO_INDEX;
    if (known == NULL)
        return copy(copier, index);
    if (known[index] == 0)
        known[index] = copy(copier, index) + 1;
    return known[index] - 1;
}

uint32_t pmcsdk_copy_text(struct copier *copier, uint32_t text)
{
    return pmcsdk_epoch_thread_name(copier->to, text_at(copier->from, text),
                                    process_in_name(copier->from, text));
}

static uint32_t copy_module(struct copier *copier, uint32_t index)
{
    return pmcsdk_epoch_module(copier->to,
                               ROW_AT(copier->from->modules, struct module_info, index));
}

uint32_t pmcsdk_copy_module(struct copier *copier, uint32_t module)
{
    return copy_once(copier, copier->modules, module, copy_module);
}

static uint32_t copy_location(struct copier *copier, uint32_t index)
{
    struct place place = *KEY_AT(copier->from->locations, struct place, index);
    const struct place_name *name = ROW_AT(copier->from->locations, struct place_name, index);

    place.module = pmcsdk_copy_module(copier, place.module);
    const uint32_t location = pmcsdk_epoch_location(copier->to, place);

    if (name->innermost != NULL && !copier->skips_names)
        pmcsdk_epoch_name(copier->to, location, name);
    return location;
}

uint32_t pmcsdk_copy_location(struct copier *copier, uint32_t location)
{
    return copy_once(copier, copier->locations, location, copy_location);
}

static uint32_t copy_scope(struct copier *copier, uint32_t index)
{
    return pmcsdk_epoch_scope(copier->to, pmcsdk_copy_scope(copier, parent_at(copier->from, index)),
                              scope_name_at(copier->from, index));
}

uint32_t pmcsdk_copy_scope(struct copier *copier, uint32_t scope)
{
    return copy_once(copier, copier->scopes, scope, copy_scope);
}

uint32_t pmcsdk_copy_frames(struct copier *copier, uint32_t stack, struct stack_head head)
{
    const uint32_t depth = depth_at(copier->from, stack);
    const uint32_t *locations = locations_of(stack_at(copier->from, stack));
    struct stack_head *draft = pmcsdk_epoch_draft_stack(copier->to, depth);

    if (draft == NULL)
        return NO_INDEX;
    *draft = head;
    for (uint32_t i = 0; i < depth; i++)
        locations_of(draft)[i] = pmcsdk_copy_location(copier, locations[i]);
    return pmcsdk_epoch_stack(copier->to, draft, depth);
}

static uint32_t copy_labels(const struct copier *copier, uint32_t labels)
{
    struct label_list list;

    pmcsdk_epoch_label_list(copier->from, labels, &list);
    return pmcsdk_epoch_labels(copier->to, &list);
}

static uint32_t copy_stack(struct copier *copier, uint32_t index)
{
    struct stack_head head = *stack_at(copier->from, index);

    if ((head.event = copier->events[head.event]) == NO_INDEX)
        return NO_INDEX;
    head.thread = pmcsdk_copy_text(copier, head.thread);
    head.scope = pmcsdk_copy_scope(copier, head.scope);
    head.datum = pmcsdk_copy_location(copier, head.datum);
    head.labels = copy_labels(copier, head.labels);
    return pmcsdk_copy_frames(copier, index, head);
}

uint32_t pmcsdk_copy_stack(struct copier *copier, uint32_t stack)
{
    return copy_once(copier, copier->stacks, stack, copy_stack);
}

/* ---- The steps of a merge ---- */

static uint64_t identity_in_to(const struct copier *copier, uint32_t process)
{
    return copier->identity != 0 ? copier->identity
                                 : *KEY_AT(copier->from->processes, uint64_t, process);
}

/* Once the processes are merged. */
static uint32_t process_in_to(const struct copier *copier, uint32_t process)
{
    const uint64_t identity = identity_in_to(copier, process);
    const struct table_entry *entry =
        pmcsdk_table_find(&copier->to->processes, &identity, sizeof identity);

    return entry != NULL ? entry->index : NO_INDEX;
}

void pmcsdk_merge_warnings(struct epoch *to, const struct epoch *from)
{
    for (uint32_t i = 0; i < from->warnings.count; i++)
        if (to->admission != ADMITS_OWN || !is_borrowed_warning(KEY_AT(from->warnings, char, i)))
            pmcsdk_epoch_warn(to, "%s", KEY_AT(from->warnings, char, i));
}

/* The resident size is read for the live heap, and goes where that goes. */
static bool leaves_out_a_level(const struct copier *copier)
{
    for (uint32_t i = 0; i < copier->from->event_count; i++)
        if (copier->events[i] == NO_INDEX &&
            combine_of(copier->from->events[i].measure) == COMBINE_LEVEL)
            return true;
    return false;
}

void pmcsdk_merge_processes(struct copier *copier)
{
    const struct epoch *from = copier->from;
    struct epoch *to = copier->to;

    for (uint32_t i = 0; i < from->processes.count; i++) {
        struct process process = *ROW_AT(from->processes, struct process, i);

        process.identity = identity_in_to(copier, i);
        process.executable = pmcsdk_copy_module(copier, process.executable);
        if (leaves_out_a_level(copier))
            process.resident = (struct resident){{0}};
        pmcsdk_epoch_process(to, &process);
    }
    for (uint32_t i = 0; i < from->counter_count && !to->only_makes_room; i++)
        if (copier->counters[i] != NO_INDEX)
            ADD_SUMS(&to->counters[copier->counters[i]].of_no_thread,
                     &from->counters[i].of_no_thread);
    pmcsdk_merge_warnings(to, from);
    for (uint32_t i = 0; i < from->slow_names.count; i++)
        pmcsdk_epoch_slow_rule(to, slow_text_at(from, i), slow_name_at(from, i)->threshold_ns,
                               slow_name_at(from, i)->was_seen);
    if (from->process_name != NULL)
        to->process_name = pmcsdk_epoch_kept_text(to, from->process_name);
    to->lacks_data |= from->lacks_data;
}

void pmcsdk_merge_scope(struct copier *copier, uint32_t scope, uint32_t to_scope)
{
    const struct scope_row *row = scope_at(copier->from, scope);
    const struct latency_bucket *buckets = row->buckets.data;

    if (!pmcsdk_epoch_add_to_scope(copier->to, to_scope, &row->sums, row->max_ns))
        return;
    scope_at(copier->to, to_scope)->is_partial |= row->is_partial;
    for (uint32_t i = 0; i < row->bucket_count; i++)
        if (buckets[i].calls != 0)
            pmcsdk_epoch_add_bucket(copier->to, to_scope, buckets[i]);
    for (uint32_t i = 0; i < copier->from->counter_count; i++) {
        const struct counter_total count = scope_count_of(row, i);
        pmcsdk_epoch_add_scope_count(copier->to, to_scope, copier->counters[i], &count);
    }
}

void pmcsdk_merge_thread(struct copier *copier, const struct thread_sums *thread, uint32_t name)
{
    struct thread_sums copy = {.process = process_in_to(copier, thread->process),
                               .serial = thread->serial,
                               .tid = thread->tid,
                               .name = name,
                               .has_ended = thread->has_ended,
                               .count = thread->count,
                               .cpu_ns = thread->cpu_ns};

    for (uint32_t i = 0; i < copier->from->event_count; i++)
        if (copier->events[i] != NO_INDEX)
            copy.events[copier->events[i]] = thread->events[i];
    for (uint32_t i = 0; i < copier->from->counter_count; i++)
        if (copier->counters[i] != NO_INDEX)
            copy.counters[copier->counters[i]] = thread->counters[i];
    pmcsdk_epoch_add_thread(copier->to, &copy);
}

/* The rows are put together in `to`, since a merge that has made room must not fail. */
static void merge_level(struct copier *copier, uint32_t index, stack_mapper *stack_in_to)
{
    const struct level *level = level_at(copier->from, index);
    struct level_key key = *KEY_AT(copier->from->levels, struct level_key, index);
    struct epoch *to = copier->to;

    key = (struct level_key){process_in_to(copier, key.process), copier->events[key.event]};
    if (key.event == NO_INDEX || !pmcsdk_level_would_stay(to, key, level->unix_ns, level->weight) ||
        !pmcsdk_epoch_grow(to, &to->level_draft, level->row_count * sizeof(struct level_row)))
        return;
    struct level_row *rows = to->level_draft.data;

    for (uint32_t i = 0; i < level->row_count; i++) {
        rows[i] = rows_of(level)[i];
        rows[i].stack = stack_in_to(copier, (uint32_t)rows[i].stack);
    }
    pmcsdk_epoch_add_level(to, key, level->unix_ns, level->weight, rows,
                           stack_in_to != pmcsdk_copy_stack
                               ? pmcsdk_level_rows_join(rows, level->row_count)
                               : level->row_count);
}

void pmcsdk_merge_levels(struct copier *copier, stack_mapper *stack_in_to)
{
    for (uint32_t i = 0; i < copier->from->levels.count && !copier->skips_levels; i++)
        merge_level(copier, i, stack_in_to);
}

static void merge_slow_call(struct copier *copier, const struct slow_record *call)
{
    struct slow_part parts[MAX_CALL_PARTS];
    struct slow_stack stacks[MAX_CALL_STACKS];
    struct slow_record copy = *call;

    copy.scope = pmcsdk_copy_scope(copier, call->scope);
    copy.process = process_in_to(copier, call->process);
    copy.thread = pmcsdk_copy_text(copier, call->thread);
    copy.parts = parts;
    copy.stacks = stacks;
    copy.stack_count = 0;
    for (uint32_t i = 0; i < call->part_count; i++) {
        parts[i] = call->parts[i];
        parts[i].scope = pmcsdk_copy_scope(copier, parts[i].scope);
    }
    for (uint32_t i = 0; i < call->stack_count && !copier->skips_stacks_of_calls; i++) {
        struct slow_stack *stack = &stacks[copy.stack_count];

        *stack = call->stacks[i];
        stack->stack = pmcsdk_copy_stack(copier, stack->stack);
        stack->waiter_1 = pmcsdk_copy_stack(copier, stack->waiter_1 - 1) + 1;
        copy.stack_count += stack->stack != NO_INDEX;
    }
    pmcsdk_epoch_add_slow_call(copier->to, &copy);
}

void pmcsdk_merge_slow_calls(struct copier *copier)
{
    struct call_cursor at = {0, 0};

    for (const struct slow_record *call; (call = next_slow_call(copier->from, &at)) != NULL;)
        merge_slow_call(copier, call);
}

static void merge_activity(struct copier *copier, struct now *now, const struct activity *activity)
{
    struct stack_head *draft = pmcsdk_epoch_draft_stack(copier->to, activity->depth);
    struct activity copy = *activity;

    if (draft == NULL)
        return;
    for (uint32_t i = 0; i < activity->depth; i++)
        locations_of(draft)[i] = pmcsdk_copy_location(copier, activity->locations[i]);
    copy.locations = locations_of(draft);
    copy.thread = pmcsdk_copy_text(copier, activity->thread);
    copy.labels = copy_labels(copier, activity->labels);
    pmcsdk_now_add(copier->to, now, &copy);
}

void pmcsdk_merge_nows(struct copier *copier)
{
    for (uint32_t i = 0; i < copier->from->nows.count && !copier->to->only_makes_room; i++) {
        const struct now *from = now_at(copier->from, i);
        struct now *to = pmcsdk_now_begin(copier->to, from->pid, from->unix_ns, from->reason);

        for (const struct activity *each = from->first; each != NULL && to != NULL;
             each = each->next)
            merge_activity(copier, to, each);
    }
}

/* ---- Whole epochs ---- */

bool pmcsdk_merge_add(struct copier *copier)
{
    const struct epoch *from = copier->from;
    struct epoch *to = copier->to;
    struct thread_sums thread;

    pmcsdk_merge_processes(copier);
    for (uint32_t i = 0; i < from->stacks.count; i++)
        if (HAS_SUMS(totals_at(from, i)))
            pmcsdk_epoch_add_to_stack(to, pmcsdk_copy_stack(copier, i), totals_at(from, i));
    for (uint32_t i = 0; i < from->scopes.count; i++)
        if (scope_has_data(scope_at(from, i)))
            pmcsdk_merge_scope(copier, i, pmcsdk_copy_scope(copier, i));
    for (uint32_t i = 0; i < from->shares.count; i++) {
        struct share_key key = *KEY_AT(from->shares, struct share_key, i);

        key.scope = pmcsdk_copy_scope(copier, key.scope);
        key.thread = pmcsdk_copy_text(copier, key.thread);
        pmcsdk_epoch_add_share(to, key, ROW_AT(from->shares, struct scope_times, i));
    }
    for (uint32_t i = 0; i < from->threads.count; i++)
        if (pmcsdk_epoch_thread_at(from, i, &thread))
            pmcsdk_merge_thread(copier, &thread, pmcsdk_copy_text(copier, thread.name));
    pmcsdk_merge_levels(copier, pmcsdk_copy_stack);
    pmcsdk_merge_slow_calls(copier);
    pmcsdk_merge_nows(copier);
    return !to->arena.failed;
}

bool pmcsdk_merge_prepare(struct copier *copier)
{
    copier->to->only_makes_room = true;
    const bool has_room = pmcsdk_merge_add(copier);

    copier->to->only_makes_room = false;
    return has_room;
}

bool pmcsdk_epoch_merge(struct epoch *to, const struct epoch *from)
{
    struct arena scratch = {0};
    struct copier copier = pmcsdk_copier(to, from, &scratch);
    const bool has_room = pmcsdk_merge_prepare(&copier);

    if (has_room)
        to->lacks_data |= !pmcsdk_merge_add(&copier);
    epoch_recover(to);
    pmcsdk_arena_clear(&scratch);
    return has_room;
}

static struct epoch *copy_by(const struct epoch *from, bool (*add)(struct copier *copier))
{
    struct epoch *to = pmcsdk_epoch_like(from);
    struct arena scratch = {0};

    if (to == NULL)
        return NULL;
    struct copier copier = pmcsdk_copier(to, from, &scratch);
    const bool is_whole = add(&copier);

    pmcsdk_arena_clear(&scratch);
    if (!is_whole)
        pmcsdk_epoch_free(to);
    return is_whole ? to : NULL;
}

struct epoch *pmcsdk_epoch_copy(const struct epoch *from)
{
    return copy_by(from, pmcsdk_merge_add);
}

static bool add_levels(struct copier *copier)
{
    pmcsdk_merge_processes(copier);
    pmcsdk_merge_levels(copier, pmcsdk_copy_stack);
    return !copier->to->arena.failed;
}

struct epoch *pmcsdk_epoch_copy_levels(const struct epoch *from)
{
    return copy_by(from, add_levels);
}

bool pmcsdk_epoch_subtract_levels(struct epoch *to, const struct epoch *before)
{
    struct arena scratch = {0};
    struct copier copier = pmcsdk_copier(to, before, &scratch);
    struct level_cursor at = {0, 0};

    for (const struct level_row *row; (row = next_level_row(before, &at)) != NULL;) {
        const uint32_t event = stack_at(before, (uint32_t)row->stack)->event;
        const struct stack_totals less = {.weight = 0 - row->weight, .objects = 0 - row->objects};

        if (combine_of(before->events[event].measure) == COMBINE_LEVEL)
            pmcsdk_epoch_add_to_stack(to, pmcsdk_copy_stack(&copier, (uint32_t)row->stack), &less);
    }
    pmcsdk_arena_clear(&scratch);
    return !to->arena.failed;
}

bool pmcsdk_epoch_merge_nows(struct epoch *to, const struct epoch *from)
{
    struct arena scratch = {0};
    struct copier copier = pmcsdk_copier(to, from, &scratch);

    pmcsdk_merge_nows(&copier);
    pmcsdk_merge_warnings(to, from);
    pmcsdk_arena_clear(&scratch);
    return !epoch_recover(to);
}

bool pmcsdk_copy_timeline(struct copier *copier, size_t first)
{
    for (size_t i = first; i < timeline_length(copier->from); i++) {
        struct timed_sample sample = timeline_of(copier->from)[i];

        if (sample.stack == NO_INDEX) {
            sample.mark_text = pmcsdk_copy_text(copier, sample.mark_text);
            sample.mark_thread = pmcsdk_copy_text(copier, sample.mark_thread);
        } else if ((sample.stack = pmcsdk_copy_stack(copier, sample.stack)) == NO_INDEX) {
            continue;
        } else if (sample.has_waiter) {
            sample.waiter = pmcsdk_copy_stack(copier, sample.waiter);
        }
        pmcsdk_timeline_add(copier->to, &sample);
    }
    return !copier->to->arena.failed;
}
