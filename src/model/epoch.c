#include "src/model/epoch.h"

#include "src/model/levels.h"
#include "src/model/now.h"
#include "src/model/rows.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct epoch *pmcsdk_epoch_new(void)
{
    struct arena first = {0};
    struct epoch *epoch = ARENA_NEW(&first, struct epoch, 1);

    if (epoch == NULL)
        return NULL;
    struct arena *arena = &epoch->arena;

    *arena = first;
    epoch->texts = epoch->warnings = epoch->label_sets = table_in(arena, 0);
    epoch->processes = table_in(arena, sizeof(struct process));
    epoch->threads = table_in(arena, sizeof(struct thread_row));
    epoch->modules = table_in(arena, sizeof(struct module_info));
    epoch->locations = table_in(arena, sizeof(struct place_name));
    epoch->scopes = table_in(arena, sizeof(struct scope_row));
    epoch->shares = table_in(arena, sizeof(struct scope_times));
    epoch->stacks = table_in(arena, sizeof(struct stack_totals));
    epoch->levels = table_in(arena, sizeof(struct level));
    epoch->slow_names = table_in(arena, sizeof(struct slow_name));
    epoch->nows = table_in(arena, sizeof(struct now));
    return epoch;
}

struct epoch *pmcsdk_epoch_like(const struct epoch *other)
{
    struct epoch *epoch = pmcsdk_epoch_new();

    if (epoch == NULL)
        return NULL;
    epoch->admission = other->admission;
    for (uint32_t i = 0; i < other->event_count; i++)
        pmcsdk_epoch_event(epoch, other->events[i]);
    return epoch;
}

void pmcsdk_epoch_free(struct epoch *epoch)
{
    if (epoch == NULL)
        return;
    struct arena arena = epoch->arena;

    pmcsdk_buffer_free(&epoch->timeline);
    pmcsdk_arena_clear(&arena);
}

/* The old array is left behind, so growing by halves bounds the waste. */
bool pmcsdk_epoch_grow(struct epoch *epoch, struct growing *array, size_t bytes)
{
    if (epoch->arena.failed || bytes <= array->bytes)
        return !epoch->arena.failed;
    bytes = max_u64(bytes, array->bytes + array->bytes / 2);
    void *data = pmcsdk_arena_alloc(&epoch->arena, bytes);

    if (data == NULL)
        return false;
    if (array->bytes != 0)
        memcpy(data, array->data, array->bytes);
    *array = (struct growing){data, bytes};
    return true;
}

static uint32_t index_of(const struct table_entry *entry)
{
    return entry != NULL ? entry->index : NO_INDEX;
}

/* ---- Texts ---- */

uint32_t pmcsdk_epoch_text(struct epoch *epoch, const char *text)
{
    return index_of(epoch_intern(&epoch->texts, text, strlen(text)));
}

uint32_t pmcsdk_epoch_thread_name(struct epoch *epoch, const char *thread, const char *process)
{
    char both[512];

    if (process == NULL)
        return pmcsdk_epoch_text(epoch, thread);
    const size_t first = strnlen(thread, sizeof both / 2 - 1),
                 second = strnlen(process, sizeof both / 2);

    memcpy(both, thread, first);
    both[first] = '\0';
    memcpy(both + first + 1, process, second);
    return index_of(epoch_intern(&epoch->texts, both, first + 1 + second));
}

const char *pmcsdk_epoch_kept_text(struct epoch *epoch, const char *text)
{
    const uint32_t index = text != NULL ? pmcsdk_epoch_text(epoch, text) : NO_INDEX;
    return index != NO_INDEX ? text_at(epoch, index) : NULL;
}

void pmcsdk_epoch_warn(struct epoch *epoch, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    epoch_intern(&epoch->warnings, text, strlen(text));
}

/* ---- What is measured ---- */

uint32_t pmcsdk_epoch_find_event(const struct epoch *epoch, struct event_type type)
{
    for (uint32_t i = 0; i < epoch->event_count; i++)
        if (epoch->events[i].unit == type.unit && epoch->events[i].measure == type.measure &&
            strcmp(epoch->events[i].name, type.name) == 0)
            return i;
    return NO_INDEX;
}

uint32_t pmcsdk_epoch_event(struct epoch *epoch, struct event_type type)
{
    if ((type.name = pmcsdk_epoch_kept_text(epoch, type.name)) == NULL)
        return NO_INDEX;
    const uint32_t index = pmcsdk_epoch_find_event(epoch, type);

    if (index != NO_INDEX) {
        struct event_type *known = &epoch->events[index];

        known->period = known->period == type.period ? type.period : 0;
        known->is_borrowed &= type.is_borrowed;
        return index;
    }
    if (epoch->event_count == MAX_PROFILE_EVENTS) {
        pmcsdk_epoch_warn(epoch, "a profile has at most %d events, so '%s' is left out",
                          MAX_PROFILE_EVENTS, type.name);
        return NO_INDEX;
    }
    epoch->events[epoch->event_count] = type;
    return epoch->event_count++;
}

uint32_t pmcsdk_epoch_counter(struct epoch *epoch, const char *name, enum value_unit unit)
{
    if ((name = pmcsdk_epoch_kept_text(epoch, name)) == NULL)
        return NO_INDEX;
    for (uint32_t i = 0; i < epoch->counter_count; i++)
        if (epoch->counters[i].name == name && epoch->counters[i].unit == unit)
            return i;
    if (epoch->counter_count == MAX_PROFILE_COUNTERS) {
        pmcsdk_epoch_warn(epoch, "a profile has at most %d counters, so '%s' is left out",
                          MAX_PROFILE_COUNTERS, name);
        return NO_INDEX;
    }
    epoch->counters[epoch->counter_count] = (struct counter_type){.name = name, .unit = unit};
    return epoch->counter_count++;
}

/* ---- Processes ---- */

static void add_time_and_sums(struct process *sum, const struct process *more)
{
    if (more->count != 0) {
        sum->start_unix_ns = sum->count != 0 ? min_u64(sum->start_unix_ns, more->start_unix_ns)
                                             : more->start_unix_ns;
        sum->end_unix_ns = max_u64(sum->end_unix_ns, more->end_unix_ns);
    }
    sum->samples_cpu_time |= more->samples_cpu_time;
    sum->is_tick_only |= more->is_tick_only;
    ADD_SUMS(&sum->sums, &more->sums);
}

uint32_t pmcsdk_epoch_process(struct epoch *epoch, const struct process *process)
{
    const char *program = pmcsdk_epoch_kept_text(epoch, process->program);
    struct table_entry *entry =
        epoch_intern(&epoch->processes, &process->identity, sizeof process->identity);

    if (entry == NULL)
        return NO_INDEX;
    struct process *kept = entry_value(entry);

    if (kept->program == NULL)
        *kept = (struct process){.identity = process->identity,
                                 .program = program,
                                 .pid = process->pid,
                                 .executable = NO_INDEX};
    if (kept->executable == NO_INDEX)
        kept->executable = process->executable;
    if (!epoch->only_makes_room) {
        if (HAS_SUMS(&process->resident) &&
            (process->end_unix_ns >= kept->end_unix_ns || !HAS_SUMS(&kept->resident)))
            kept->resident = process->resident;
        add_time_and_sums(kept, process);
        kept->count = (uint32_t)max_u64(kept->count, process->count);
    }
    return entry->index;
}

struct process pmcsdk_epoch_whole(const struct epoch *epoch)
{
    struct process whole = {.program = "[unknown]", .executable = NO_INDEX};
    uint64_t busiest_ns = 0;

    for (uint32_t i = 0; i < epoch->processes.count; i++) {
        struct process each = *ROW_AT(epoch->processes, struct process, i);

        if (each.count == 0)
            continue;
        SETTLE_SUMS(&each.sums);
        if (whole.count == 0 || each.sums.cpu_ns / each.count > busiest_ns) {
            busiest_ns = each.sums.cpu_ns / each.count;
            whole.program = each.program;
            whole.pid = each.pid;
            whole.executable = each.executable;
        }
        whole.identity = whole.count == 0 ? each.identity : MADE_UP;
        add_time_and_sums(&whole, &each);
        ADD_SUMS(&whole.resident, &each.resident);
        whole.count = (uint32_t)min_u64((uint64_t)whole.count + each.count, INT32_MAX);
    }
    return whole;
}

/* ---- Code ---- */

uint32_t pmcsdk_epoch_module(struct epoch *epoch, const struct module_info *module)
{
    const bool has_id = module->build_id[0] != '\0';
    const char *path = pmcsdk_epoch_kept_text(epoch, module->path),
               *id = pmcsdk_epoch_kept_text(epoch, module->build_id);
    const uint64_t key[] = {has_id, (uintptr_t)(has_id ? id : path),
                            has_id ? 0 : module->fingerprint};
    struct table_entry *entry = epoch_intern(&epoch->modules, key, sizeof key);
    struct module_info *kept = entry != NULL ? entry_value(entry) : NULL;

    if (kept != NULL && kept->path == NULL) {
        *kept = *module;
        kept->path = path;
        kept->build_id = id;
    }
    return index_of(entry);
}

uint32_t pmcsdk_epoch_location(struct epoch *epoch, struct place place)
{
    if (place.module == NO_INDEX && place.address >= PSEUDO_FRAMES)
        place.address = FRAME_UNKNOWN;
    return index_of(epoch_intern(&epoch->locations, &place, sizeof place));
}

unsigned pmcsdk_name_rank(const struct place_name *name)
{
    const struct source_frame *frame = name->innermost;

    if (frame == NULL)
        return 0;
    return 1 + 4 * (frame->name != NULL) + 2 * (frame->file != NULL) + name->is_final;
}

void pmcsdk_epoch_name(struct epoch *epoch, uint32_t location, const struct place_name *name)
{
    struct source_frame *innermost = NULL, **link = &innermost;

    if (epoch->arena.failed)
        return;
    struct place_name *kept = ROW_AT(epoch->locations, struct place_name, location);
    if (pmcsdk_name_rank(name) <= pmcsdk_name_rank(kept))
        return;
    for (const struct source_frame *frame = name->innermost;
         frame != NULL && (*link = ARENA_NEW(&epoch->arena, struct source_frame, 1)) != NULL;
         frame = frame->caller, link = &(*link)->caller)
        **link = (struct source_frame){NULL, pmcsdk_epoch_kept_text(epoch, frame->name),
                                       pmcsdk_epoch_kept_text(epoch, frame->file), frame->line,
                                       pmcsdk_epoch_kept_text(epoch, frame->home)};
    if (!epoch->arena.failed)
        *kept = (struct place_name){
            innermost, name->function_start != 0 ? name->function_start : kept->function_start,
            name->is_final};
}

/* ---- Stacks ---- */

uint32_t pmcsdk_epoch_labels(struct epoch *epoch, const struct label_list *list)
{
    uint32_t texts[2 * MAX_LISTED_LABELS], *next = texts;

    for (uint32_t i = 0; i < list->count; i++) {
        *next++ = pmcsdk_epoch_text(epoch, list->labels[i].key);
        *next++ = pmcsdk_epoch_text(epoch, list->labels[i].value);
    }
    return next != texts ? index_of(epoch_intern(&epoch->label_sets, texts,
                                                 (size_t)(next - texts) * sizeof *texts))
                         : NO_INDEX;
}

void pmcsdk_epoch_label_list(const struct epoch *epoch, uint32_t labels, struct label_list *list)
{
    list->count = 0;
    if (labels == NO_INDEX)
        return;
    const uint32_t *texts = KEY_AT(epoch->label_sets, uint32_t, labels);
    const uint32_t *end = texts + epoch->label_sets.entries[labels]->key_bytes / sizeof *texts;

    for (; texts < end; texts += 2)
        list->labels[list->count++] =
            (struct label){text_at(epoch, texts[0]), text_at(epoch, texts[1])};
}

static size_t stack_bytes(size_t depth)
{
    return sizeof(struct stack_head) + depth * sizeof(uint32_t);
}

struct stack_head *pmcsdk_epoch_draft_stack(struct epoch *epoch, size_t depth)
{
    return pmcsdk_epoch_grow(epoch, &epoch->draft, stack_bytes(depth)) ? epoch->draft.data : NULL;
}

uint32_t pmcsdk_epoch_stack(struct epoch *epoch, const struct stack_head *head, size_t depth)
{
    return head->event != NO_INDEX
               ? index_of(epoch_intern(&epoch->stacks, head, stack_bytes(depth)))
               : NO_INDEX;
}

bool pmcsdk_epoch_add_to_stack(struct epoch *epoch, uint32_t stack,
                               const struct stack_totals *totals)
{
    if (stack != NO_INDEX && !epoch->only_makes_room)
        ADD_SUMS(totals_at(epoch, stack), totals);
    return stack != NO_INDEX;
}

/* ---- Scopes ---- */

uint32_t pmcsdk_epoch_scope(struct epoch *epoch, uint32_t parent, const char *name)
{
    const struct scope_key key = {parent, pmcsdk_epoch_text(epoch, name)};
    return index_of(epoch_intern(&epoch->scopes, &key, sizeof key));
}

bool pmcsdk_epoch_add_to_scope(struct epoch *epoch, uint32_t scope, const struct scope_sums *sums,
                               uint64_t max_ns)
{
    if (scope != NO_INDEX && !epoch->only_makes_room) {
        struct scope_row *row = scope_at(epoch, scope);

        ADD_SUMS(&row->sums, sums);
        row->max_ns = max_u64(row->max_ns, max_ns);
    }
    return scope != NO_INDEX;
}

static uint32_t first_bucket_from(const struct scope_row *row, uint64_t ns)
{
    const struct latency_bucket *buckets = row->buckets.data;
    uint32_t low = 0, high = row->bucket_count;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (buckets[middle].ns < ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool pmcsdk_epoch_add_bucket(struct epoch *epoch, uint32_t scope, struct latency_bucket bucket)
{
    if (scope == NO_INDEX)
        return false;
    struct scope_row *row = scope_at(epoch, scope);
    const uint32_t at = first_bucket_from(row, bucket.ns);
    struct latency_bucket *buckets = row->buckets.data;

    if (at == row->bucket_count || buckets[at].ns != bucket.ns) {
        if (!pmcsdk_epoch_grow(epoch, &row->buckets, (row->bucket_count + 1) * sizeof bucket))
            return false;
        buckets = row->buckets.data;
        memmove(&buckets[at + 1], &buckets[at], (row->bucket_count++ - at) * sizeof bucket);
        buckets[at] = (struct latency_bucket){bucket.ns, 0};
    }
    buckets[at].calls += epoch->only_makes_room ? 0 : bucket.calls;
    return true;
}

bool pmcsdk_epoch_add_scope_count(struct epoch *epoch, uint32_t scope, uint32_t counter,
                                  const struct counter_total *count)
{
    if (scope == NO_INDEX || counter == NO_INDEX || !HAS_SUMS(count))
        return scope != NO_INDEX;
    struct growing *counters = &scope_at(epoch, scope)->counters;

    if (!pmcsdk_epoch_grow(epoch, counters, epoch->counter_count * sizeof *count))
        return false;
    if (!epoch->only_makes_room)
        ADD_SUMS((struct counter_total *)counters->data + counter, count);
    return true;
}

bool pmcsdk_epoch_add_share(struct epoch *epoch, struct share_key key,
                            const struct scope_times *times)
{
    struct table_entry *entry = epoch_intern(&epoch->shares, &key, sizeof key);

    if (entry != NULL && !epoch->only_makes_room)
        ADD_SUMS((struct scope_times *)entry_value(entry), times);
    return entry != NULL;
}
