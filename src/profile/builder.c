#include "src/profile/builder_parts.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A latency keeps so many bits, so that runs whose clocks differ share their buckets. */
enum { BUCKET_BITS = 11 };

void pmcsdk_builder_init(struct builder *builder, struct arena *arena)
{
    *builder = (struct builder){
        .arena = arena,
        .profile = {.program = "[unknown]",
                    .events = ARENA_NEW(arena, struct profile_event, MAX_PROFILE_EVENTS),
                    .counters = ARENA_NEW(arena, struct profile_counter, MAX_PROFILE_COUNTERS)},
        .executable = NO_INDEX,
        .texts = table_in(arena, 0),
        .warnings = table_in(arena, 0),
        .modules = table_in(arena, sizeof(struct profile_module)),
        .locations = table_in(arena, sizeof(struct place_name)),
        .scopes = table_in(arena, sizeof(struct built_scope)),
        .buckets = table_in(arena, sizeof(uint64_t)),
        .shares = table_in(arena, sizeof(struct scope_times)),
        .stacks = table_in(arena, sizeof(struct built_stack)),
        .threads = table_in(arena, sizeof(struct profile_thread)),
        .counts = table_in(arena, sizeof(struct counter_total)),
        .label_sets = table_in(arena, sizeof(struct label_set)),
        .slow_names = table_in(arena, sizeof(struct slow_name)),
    };
}

/* A key may be made of what a failed call returned, so nothing is added after a failure. */
static struct table_entry *intern(struct table *table, const void *key, size_t key_bytes)
{
    return table->arena->failed ? NULL : pmcsdk_table_intern(table, key, key_bytes);
}

static uint32_t index_of(const struct table_entry *entry)
{
    return entry != NULL ? entry->index : NO_INDEX;
}

uint32_t pmcsdk_builder_text_index(struct builder *builder, const char *text)
{
    return index_of(intern(&builder->texts, text, strlen(text)));
}

const char *pmcsdk_builder_text(struct builder *builder, const char *text)
{
    const uint32_t index = pmcsdk_builder_text_index(builder, text);
    return index != NO_INDEX ? text_at(builder, index) : "";
}

void pmcsdk_builder_warn(struct builder *builder, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    intern(&builder->warnings, text, strlen(text));
}

void pmcsdk_builder_add_process(struct builder *builder, const struct process_summary *process)
{
    struct profile *profile = &builder->profile;
    const bool is_first = profile->process_count == 0;

    if (is_first || process->cpu_ns > builder->busiest_ns) {
        builder->busiest_ns = process->cpu_ns;
        builder->executable = process->executable;
        profile->program = pmcsdk_builder_text(builder, process->program);
        profile->pid = process->pid;
    }
    if (is_first || process->start_unix_ns < profile->start_unix_ns)
        profile->start_unix_ns = process->start_unix_ns;
    builder->end_unix_ns = max_u64(builder->end_unix_ns, process->end_unix_ns);
    profile->process_count += process->count;
    profile->cpu_ns += process->cpu_ns;
    ADD_SUMS(&profile->cost, &process->cost);
}

uint32_t pmcsdk_builder_event(struct builder *builder, const char *name, enum profile_unit unit,
                              uint64_t period)
{
    struct profile *profile = &builder->profile;

    name = pmcsdk_builder_text(builder, name);
    for (uint32_t i = 0; i < profile->event_count; i++) {
        if (profile->events[i].name == name && profile->events[i].unit == unit) {
            profile->events[i].period = profile->events[i].period == period ? period : 0;
            return i;
        }
    }
    if (profile->event_count == MAX_PROFILE_EVENTS || builder->arena->failed) {
        pmcsdk_builder_warn(builder, "a profile has at most %d events, so '%s' is left out",
                            MAX_PROFILE_EVENTS, name);
        return NO_INDEX;
    }
    profile->events[profile->event_count] =
        (struct profile_event){.name = name, .unit = unit, .period = period, .has_total = true};
    return profile->event_count++;
}

uint32_t pmcsdk_builder_counter(struct builder *builder, const char *name, enum profile_unit unit)
{
    struct profile *profile = &builder->profile;

    name = pmcsdk_builder_text(builder, name);
    for (uint32_t i = 0; i < profile->counter_count; i++)
        if (profile->counters[i].name == name && profile->counters[i].unit == unit)
            return i;
    if (profile->counter_count == MAX_PROFILE_COUNTERS || builder->arena->failed) {
        pmcsdk_builder_warn(builder, "a profile has at most %d counters, so '%s' is left out",
                            MAX_PROFILE_COUNTERS, name);
        return NO_INDEX;
    }
    profile->counters[profile->counter_count] =
        (struct profile_counter){.name = name, .unit = unit};
    return profile->counter_count++;
}

/* ---- Code ---- */

uint32_t pmcsdk_builder_module(struct builder *builder, const struct profile_module *module)
{
    const bool has_id = module->build_id[0] != '\0';
    const uint64_t key[] = {
        has_id, pmcsdk_builder_text_index(builder, has_id ? module->build_id : module->path),
        has_id ? 0 : module->fingerprint};
    struct table_entry *entry = intern(&builder->modules, key, sizeof key);
    struct profile_module *kept = entry != NULL ? entry_value(entry) : NULL;

    if (kept != NULL && kept->path == NULL) {
        *kept = *module;
        kept->path = pmcsdk_builder_text(builder, module->path);
        kept->build_id = pmcsdk_builder_text(builder, module->build_id);
    }
    return index_of(entry);
}

uint32_t pmcsdk_builder_location(struct builder *builder, struct place place)
{
    if (place.module == NO_INDEX && place.address > MARK_WAITING)
        place.address = MARK_UNKNOWN;
    return index_of(intern(&builder->locations, &place, sizeof place));
}

static unsigned fullness_of(const struct place_name *name)
{
    const struct source_frame *frame = name->innermost;

    if (frame == NULL)
        return 0;
    return 1 + 4 * (frame->name != NULL) + 2 * (frame->file != NULL) + name->is_final;
}

static const char *text_or_null(struct builder *builder, const char *text)
{
    return text != NULL ? pmcsdk_builder_text(builder, text) : NULL;
}

void pmcsdk_builder_name(struct builder *builder, uint32_t location, const struct place_name *name)
{
    struct source_frame *innermost = NULL, **link = &innermost;

    if (location == NO_INDEX)
        return;
    struct place_name *kept = entry_value(builder->locations.entries[location]);
    if (fullness_of(name) <= fullness_of(kept))
        return;
    for (const struct source_frame *frame = name->innermost;
         frame != NULL && (*link = ARENA_NEW(builder->arena, struct source_frame, 1)) != NULL;
         frame = frame->caller, link = &(*link)->caller)
        **link = (struct source_frame){NULL, text_or_null(builder, frame->name),
                                       text_or_null(builder, frame->file), frame->line};
    *kept = (struct place_name){
        innermost, name->function_start != 0 ? name->function_start : kept->function_start,
        name->is_final};
}

/* ---- Scopes ---- */

uint32_t pmcsdk_builder_scope(struct builder *builder, uint32_t parent, const char *name)
{
    const struct scope_key key = {parent, pmcsdk_builder_text_index(builder, name)};
    return index_of(intern(&builder->scopes, &key, sizeof key));
}

struct built_scope *pmcsdk_builder_scope_sums(struct builder *builder, uint32_t scope)
{
    return scope != NO_INDEX ? entry_value(builder->scopes.entries[scope]) : NULL;
}

void pmcsdk_builder_add_bucket(struct builder *builder, uint32_t scope,
                               struct latency_bucket bucket)
{
    const uint64_t spare_bits = excess(64 - (uint64_t)__builtin_clzll(bucket.ns | 1), BUCKET_BITS);
    const uint64_t step = UINT64_C(1) << spare_bits;
    const struct scope_part_key key = {scope, (bucket.ns + step / 2) & ~(step - 1)};
    struct table_entry *entry = intern(&builder->buckets, &key, sizeof key);

    if (entry != NULL)
        *(uint64_t *)entry_value(entry) += bucket.calls;
}

void pmcsdk_builder_add_share(struct builder *builder, uint32_t scope,
                              const struct scope_share *share)
{
    const struct scope_part_key key = {scope, pmcsdk_builder_text_index(builder, share->thread)};
    struct table_entry *entry = intern(&builder->shares, &key, sizeof key);

    if (entry != NULL)
        ADD_SUMS((struct scope_times *)entry_value(entry), &share->times);
}

/* ---- Stacks and threads ---- */

uint32_t pmcsdk_builder_labels(struct builder *builder, const char *text, size_t bytes)
{
    struct label_list list = {.count = 0};

    pmcsdk_label_list_read(&list, text, bytes);
    for (struct label *label = list.labels; label < list.labels + list.count; label++)
        *label = (struct label){pmcsdk_builder_text(builder, label->key),
                                pmcsdk_builder_text(builder, label->value)};
    struct table_entry *entry = list.count != 0 ? intern(&builder->label_sets, list.labels,
                                                         list.count * sizeof *list.labels)
                                                : NULL;
    if (entry != NULL)
        *(struct label_set *)entry_value(entry) = (struct label_set){entry_key(entry), list.count};
    return index_of(entry);
}

struct built_stack *pmcsdk_builder_stack(struct builder *builder, const struct stack_head *head,
                                         size_t depth)
{
    struct table_entry *entry =
        intern(&builder->stacks, head, sizeof *head + depth * sizeof(uint32_t));
    struct built_stack *stack = entry != NULL ? entry_value(entry) : NULL;

    if (stack != NULL)
        stack->number = entry->index;
    return stack;
}

uint32_t pmcsdk_builder_stack_index(const struct builder *builder, uint32_t number)
{
    return built_stack_at(builder, number)->index;
}

void pmcsdk_builder_add_thread(struct builder *builder, const struct profile_thread *thread)
{
    const struct thread_row_key key = {pmcsdk_builder_text_index(builder, thread->name),
                                       thread->tid};
    struct table_entry *entry = intern(&builder->threads, &key, sizeof key);

    if (entry == NULL)
        return;
    struct profile_thread *sum = entry_value(entry);
    sum->count += thread->count;
    sum->cpu_ns += thread->cpu_ns;
    ADD_SUMS(&sum->counts, thread->counts);
    for (uint32_t i = 0; thread->counters != NULL && i < builder->profile.counter_count; i++)
        pmcsdk_builder_add_count(builder, OF_THREAD, entry->index, i, &thread->counters[i]);
}

void pmcsdk_builder_add_count(struct builder *builder, enum count_owner owner, uint32_t index,
                              uint32_t counter, const struct counter_total *count)
{
    const struct count_key key = {owner, index, counter};
    struct table_entry *entry = intern(&builder->counts, &key, sizeof key);

    if (entry != NULL)
        ADD_SUMS((struct counter_total *)entry_value(entry), count);
}
