/* The slow calls of a profile: choosing them as they come, and finishing them. */
#include "src/profile/builder_parts.h"

#include <stdlib.h>
#include <string.h>

/* A process has fewer; this is for logs that are merged. */
enum { MAX_SLOW_NAMES = 64 };

void pmcsdk_builder_slow_rule(struct builder *builder, const char *name, uint64_t threshold_ns)
{
    struct slow_name *named =
        pmcsdk_slow_name(builder, pmcsdk_builder_text_index(builder, name), true);

    threshold_ns = max_u64(threshold_ns, 1);
    if (named != NULL && (named->threshold_ns == 0 || threshold_ns < named->threshold_ns))
        named->threshold_ns = threshold_ns;
}

struct slow_name *pmcsdk_slow_name(struct builder *builder, uint32_t name, bool may_add)
{
    struct table *names = &builder->slow_names;
    struct table_entry *entry = may_add && names->count < MAX_SLOW_NAMES && !builder->arena->failed
                                    ? pmcsdk_table_intern(names, &name, sizeof name)
                                    : pmcsdk_table_find(names, &name, sizeof name);

    return entry != NULL ? entry_value(entry) : NULL;
}

/* ---- Choosing ---- */

static uint64_t end_of(const struct built_call *call)
{
    return call->record.start_ns + call->record.total_ns;
}

/* The same whatever the order in which they came. */
static int latest_first(const struct built_call *x, const struct built_call *y)
{
    if (end_of(x) != end_of(y))
        return compare_u64(end_of(y), end_of(x));
    return x->pid != y->pid ? compare_u64(x->pid, y->pid)
                            : compare_u64(x->record.tid, y->record.tid);
}

static int slowest_first(const struct built_call *x, const struct built_call *y)
{
    return x->record.total_ns != y->record.total_ns
               ? compare_u64(y->record.total_ns, x->record.total_ns)
               : latest_first(x, y);
}

static bool is_shown(const struct slow_name *named, uint32_t index)
{
    unsigned later = 0, slower = 0;

    for (uint32_t i = 0; i < named->count; i++) {
        const int by_end = latest_first(named->calls[i], named->calls[index]);
        const int by_time = slowest_first(named->calls[i], named->calls[index]);

        later += by_end < 0 || (by_end == 0 && i < index);
        slower += by_time < 0 || (by_time == 0 && i < index);
    }
    return later < SLOW_CALLS_SHOWN || slower < SLOW_CALLS_SHOWN;
}

/* The place of one that goes is left after the last, to be used again. */
static void drop_unshown(struct slow_name *named)
{
    for (uint32_t i = named->count; i-- > 0;) {
        if (!is_shown(named, i)) {
            struct built_call *gone = named->calls[i];

            named->calls[i] = named->calls[--named->count];
            named->calls[named->count] = gone;
        }
    }
}

void pmcsdk_builder_add_slow_call(struct builder *builder, const struct built_call *call)
{
    if (builder->arena->failed)
        return;
    const struct scope_key *scope = entry_key(builder->scopes.entries[call->record.scope]);
    struct slow_name *named = pmcsdk_slow_name(builder, scope->name, true);

    if (named == NULL)
        return;
    if (named->calls[named->count] == NULL)
        named->calls[named->count] = ARENA_NEW(builder->arena, struct built_call, 1);
    if (named->calls[named->count] == NULL)
        return;
    *named->calls[named->count++] = *call;
    drop_unshown(named);
}

/* ---- Finishing ---- */

static struct slow_name *name_at(const struct builder *builder, uint32_t index)
{
    return entry_value(builder->slow_names.entries[index]);
}

void pmcsdk_choose_for_slow_calls(const struct builder *builder, uint32_t *scopes)
{
    for (uint32_t i = 0; i < builder->slow_names.count; i++) {
        for (uint32_t j = 0; j < name_at(builder, i)->count; j++) {
            const struct slow_record *record = &name_at(builder, i)->calls[j]->record;

            scopes[record->scope] = 1;
            for (uint32_t k = 0; k < record->part_count; k++)
                scopes[record->parts[k].scope] = 1;
            for (uint32_t k = 0; k < record->stack_count; k++)
                built_stack_at(builder, record->stacks[k].stack)->is_needed = true;
        }
    }
}

static int by_scope(const void *a, const void *b)
{
    return compare_u64(((const struct slow_part *)a)->scope, ((const struct slow_part *)b)->scope);
}

static int by_number(const void *a, const void *b)
{
    return compare_u64(((const struct slow_stack *)a)->stack,
                       ((const struct slow_stack *)b)->stack);
}

static int heaviest_first(const void *a, const void *b)
{
    const struct slow_stack *x = a, *y = b;
    return x->weight != y->weight ? compare_u64(y->weight, x->weight) : by_number(a, b);
}

static void finish_stacks(const struct builder *builder, struct slow_record *record,
                          struct slow_call *call)
{
    call->stacks = ARENA_NEW(builder->arena, struct profile_stack, record->stack_count);
    qsort(record->stacks, record->stack_count, sizeof *record->stacks, heaviest_first);
    for (uint32_t i = 0; i < record->stack_count && call->stacks != NULL; i++) {
        const struct slow_stack *part = &record->stacks[i];
        struct profile_stack *stack = &call->stacks[call->stack_count++];

        *stack = pmcsdk_finished_stack(builder, part->stack);
        stack->totals = (struct stack_totals){.samples = part->samples,
                                              .weight = part->weight,
                                              .slow_samples = part->samples,
                                              .slow_weight = part->weight};
    }
}

static struct slow_call finish_call(struct builder *builder, struct built_call *built,
                                    const uint32_t *scopes)
{
    struct slow_record *record = &built->record;
    struct slow_call call = {
        .scope = scopes[record->scope],
        .start_unix_ns = record->start_ns,
        .total_ns = record->total_ns,
        .cpu_ns = min_u64(record->cpu_ns, record->total_ns),
        .program = built->program,
        .thread = built->thread,
        .pid = built->pid,
        .tid = record->tid,
        .was_suspended = (record->flags & SLOW_WAS_SUSPENDED) != 0,
        .lacks_parts = (record->flags & SLOW_LACKS_PARTS) != 0,
        .lacks_samples = (record->flags & SLOW_LACKS_SAMPLES) != 0,
        .labels = label_set_at(builder,
                               pmcsdk_builder_labels(builder, record->labels, record->label_bytes)),
        .parts = record->parts,
        .part_count = record->part_count,
    };

    for (uint32_t i = 0; i < call.part_count; i++)
        call.parts[i].scope = scopes[call.parts[i].scope];
    qsort(call.parts, call.part_count, sizeof *call.parts, by_scope);
    finish_stacks(builder, record, &call);
    return call;
}

static int slowest_pointer_first(const void *a, const void *b)
{
    return slowest_first(*(struct built_call *const *)a, *(struct built_call *const *)b);
}

/* A mistake in the name would otherwise look like a server that is never slow. */
static void warn_of_unseen_names(struct builder *builder)
{
    for (uint32_t i = 0; i < builder->slow_names.count; i++) {
        const uint32_t name = *(const uint32_t *)entry_key(builder->slow_names.entries[i]);
        bool is_seen = false;

        for (uint32_t j = 0; j < builder->scopes.count && !is_seen; j++)
            is_seen =
                ((const struct scope_key *)entry_key(builder->scopes.entries[j]))->name == name;
        if (!is_seen)
            pmcsdk_builder_warn(builder,
                                "PMCSDK_SLOW names '%s', but no scope of that name was seen",
                                text_at(builder, name));
    }
}

void pmcsdk_finish_slow_calls(struct builder *builder, struct profile *profile,
                              const uint32_t *scopes)
{
    const size_t most = (size_t)builder->slow_names.count * 2 * SLOW_CALLS_SHOWN;
    struct built_call **calls = ARENA_NEW(builder->arena, struct built_call *, most);
    size_t count = 0;

    profile->slow_calls = ARENA_NEW(builder->arena, struct slow_call, most);
    if (builder->arena->failed)
        return;
    for (uint32_t i = 0; i < builder->slow_names.count; i++)
        for (uint32_t j = 0; j < name_at(builder, i)->count; j++)
            calls[count++] = name_at(builder, i)->calls[j];
    qsort(calls, count, sizeof(struct built_call *), slowest_pointer_first);
    for (size_t i = 0; i < count; i++)
        profile->slow_calls[profile->slow_call_count++] = finish_call(builder, calls[i], scopes);
    warn_of_unseen_names(builder);
}
