/* The records that define things, for later records to refer to by number. */
#include "src/analysis/summary.h"
#include "src/log/replay_parts.h"

#include <string.h>

enum { MAX_DEPTH = 4096, MAX_INLINED = 1024 };

static bool add_index(struct buffer *indices, uint32_t index)
{
    pmcsdk_buffer_add(indices, &index, sizeof index);
    return true;
}

/* For a field that holds a number plus one. */
static bool look_up(const struct buffer *indices, uint64_t number_1, uint32_t *index)
{
    const uint32_t *found = NUMBERED(*indices, uint32_t, number_1 - 1);

    *index = found != NULL ? *found : NO_INDEX;
    return found != NULL || number_1 == 0;
}

/* ---- What the log is about ---- */

/* Its row is made at once, for threads to refer to, and gets its time at the log's end. */
bool pmcsdk_play_process(struct playing *playing, const struct log_record *record)
{
    const struct log_process *process = &record->process;
    struct epoch *epoch = playing->epoch;

    if (playing->has_process)
        return false;
    playing->process = (struct process){
        .identity = process->identity != 0 ? process->identity & ~MADE_UP
                                           : MADE_UP | epoch->processes.count,
        .program = process->program,
        .pid = (uint32_t)process->pid,
        .executable = NO_INDEX,
        .start_unix_ns = process->start_unix_ns,
    };
    playing->process_index = pmcsdk_epoch_process(epoch, &playing->process);
    playing->has_process = playing->process_index != NO_INDEX;
    playing->process.count = 1 + (uint32_t)min_u64(process->others, INT32_MAX);
    if (playing->has_process) {
        playing->process.program =
            ROW_AT(epoch->processes, struct process, playing->process_index)->program;
        playing->process_name = base_name(playing->process.program);
    }
    return true;
}

bool pmcsdk_play_process_name(struct playing *playing, const struct log_record *record)
{
    playing->process_name = pmcsdk_epoch_kept_text(playing->epoch, record->text);
    return true;
}

static enum value_unit unit_of(const struct log_event *event)
{
    return event->unit <= UNIT_BYTES ? (enum value_unit)event->unit : UNIT_COUNT;
}

static enum measure measure_of(const struct log_event *event)
{
    if (event->unit == UNIT_BYTES && event->measure_1 > MEASURES_ALLOCATED_BYTES &&
        event->measure_1 <= MEASURES_PEAK_BYTES + 1)
        return (enum measure)(event->measure_1 - 1);
    if (event->unit == UNIT_NS && event->measure_1 == MEASURES_LOCK_WAITS + 1)
        return MEASURES_LOCK_WAITS;
    if (event->unit == UNIT_COUNT && event->measure_1 == MEASURES_BRANCHES + 1)
        return MEASURES_BRANCHES;
    if (event->unit != UNIT_NS || event->measure_1 > MEASURES_ELAPSED_TIME + 1)
        return MEASURES_OCCURRENCES;
    if (event->measure_1 != 0)
        return (enum measure)(event->measure_1 - 1);
    return strcmp(event->name, "cpu") == 0    ? MEASURES_CPU_TIME
           : strcmp(event->name, "wall") == 0 ? MEASURES_ELAPSED_TIME
                                              : MEASURES_OCCURRENCES;
}

bool pmcsdk_play_event(struct playing *playing, const struct log_record *record)
{
    const struct log_event *event = &record->event;
    const struct event_type type = {event->name, unit_of(event), measure_of(event), event->period,
                                    false};
    struct log_event_state state = {NO_INDEX, event->period};

    if (pmcsdk_patterns_match(playing->filter->events, event->name))
        state.index = pmcsdk_epoch_event(playing->epoch, type);
    playing->process.samples_cpu_time |= type.measure == MEASURES_CPU_TIME;
    pmcsdk_buffer_add(&playing->events, &state, sizeof state);
    return true;
}

bool pmcsdk_play_counter(struct playing *playing, const struct log_record *record)
{
    return add_index(&playing->counters, pmcsdk_epoch_counter(playing->epoch, record->counter.name,
                                                              unit_of(&record->counter)));
}

bool pmcsdk_play_slow_rule(struct playing *playing, const struct log_record *record)
{
    const struct log_slow_rule *rule = &record->slow_rule;

    pmcsdk_epoch_slow_rule(playing->epoch, rule->name, max_u64(rule->threshold_ns, 1),
                           rule->was_seen != 0);
    return true;
}

/* ---- Code ---- */

bool pmcsdk_play_module(struct playing *playing, const struct log_record *record)
{
    const struct log_module *module = &record->module;
    const struct module_info file = {
        .kind = module->kind <= MODULE_MAPPING ? (enum module_kind)module->kind : MODULE_MAPPING,
        .path = module->path,
        .build_id = module->build_id,
        .fingerprint = module->fingerprint,
        .bias = module->bias,
        .code_start = module->code_start,
        .code_end = module->code_end,
        .code_file_offset = module->code_offset,
    };
    const uint32_t index = pmcsdk_epoch_module(playing->epoch, &file);

    if (file.kind == MODULE_EXECUTABLE && playing->process.executable == NO_INDEX)
        playing->process.executable = index;
    return add_index(&playing->modules, index);
}

bool pmcsdk_play_location(struct playing *playing, const struct log_record *record)
{
    struct place place = {record->location.address, NO_INDEX, record->location.is_data != 0};

    return look_up(&playing->modules, record->location.module_1, &place.module) &&
           !(place.is_data && place.module == NO_INDEX) &&
           add_index(&playing->locations, pmcsdk_epoch_location(playing->epoch, place));
}

bool pmcsdk_play_text(struct playing *playing, const struct log_record *record)
{
    return add_index(&playing->texts, pmcsdk_epoch_text(playing->epoch, record->text));
}

static bool look_up_text(const struct playing *playing, uint64_t number_1, const char **text)
{
    uint32_t index;
    const bool found = look_up(&playing->texts, number_1, &index);

    *text = index != NO_INDEX ? text_at(playing->epoch, index) : NULL;
    return found;
}

bool pmcsdk_play_name(struct playing *playing, const struct log_record *record)
{
    const struct log_name *name = &record->name;
    const struct log_frame *rows = name->frames.rows;
    const uint64_t *homes = name->homes.rows;
    const uint32_t *location = NUMBERED(playing->locations, uint32_t, name->location);
    const size_t count = name->frames.count;

    if (location == NULL || count > MAX_INLINED)
        return false;
    playing->scratch.size = 0;
    struct source_frame *frames = pmcsdk_buffer_extend(&playing->scratch, count * sizeof *frames);
    for (size_t i = 0; i < count && frames != NULL; i++) {
        frames[i].caller = i + 1 < count ? &frames[i + 1] : NULL;
        frames[i].line = (uint32_t)rows[i].line;
        if (!look_up_text(playing, rows[i].function_1, &frames[i].name) ||
            !look_up_text(playing, rows[i].file_1, &frames[i].file) ||
            !look_up_text(playing, i < name->homes.count ? homes[i] : 0, &frames[i].home))
            return false;
    }
    pmcsdk_epoch_name(playing->epoch, *location,
                      &(struct place_name){count != 0 ? frames : NULL, name->function_start,
                                           name->is_final != 0});
    return true;
}

/* ---- Scopes and stacks ---- */

bool pmcsdk_play_scope(struct playing *playing, const struct log_record *record)
{
    const uint64_t parent_1 = record->scope.parent_1;
    const struct log_scope_state *parent =
        NUMBERED(playing->scopes, struct log_scope_state, parent_1 - 1);

    if (parent != NULL ? parent->depth == MAX_SCOPE_LINEAGE : parent_1 != 0)
        return false;
    struct log_scope_state scope = {
        .index = pmcsdk_epoch_scope(playing->epoch, parent != NULL ? parent->index : NO_INDEX,
                                    record->scope.name),
        .depth = parent != NULL ? parent->depth + 1 : 1,
    };

    scope.is_wanted =
        pmcsdk_filter_keeps_scope(playing->filter, playing->epoch, scope.index, &playing->scratch);
    pmcsdk_buffer_add(&playing->scopes, &scope, sizeof scope);
    return true;
}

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

static bool look_up_location(const struct playing *playing, uint64_t number, bool is_data,
                             uint32_t *index)
{
    return look_up(&playing->locations, number + 1, index) && *index != NO_INDEX &&
           KEY_AT(playing->epoch->locations, struct place, *index)->is_data == is_data;
}

struct stack_head *pmcsdk_play_frames(const struct playing *playing, struct log_list locations)
{
    const uint64_t *numbers = locations.rows;
    struct stack_head *head = locations.count != 0 && locations.count <= MAX_DEPTH
                                  ? pmcsdk_epoch_draft_stack(playing->epoch, locations.count)
                                  : NULL;

    for (size_t i = 0; i < locations.count && head != NULL; i++)
        if (!look_up_location(playing, numbers[i], false, &locations_of(head)[i]))
            return NULL;
    return head;
}

static void keep_stack(struct playing *playing, const struct log_stack *stack,
                       struct stack_head *head, struct log_stack_state *state)
{
    struct epoch *epoch = playing->epoch;
    struct label_list labels = {.count = 0};

    pmcsdk_label_list_read(&labels, playing->labels, playing->label_bytes);
    head->thread =
        pmcsdk_epoch_thread_name(epoch, stack->thread, process_named(playing, stack->process));
    head->labels = pmcsdk_epoch_labels(epoch, &labels);
    state->index = pmcsdk_epoch_stack(epoch, head, stack->locations.count);
    state->totals = state->index != NO_INDEX ? totals_at(epoch, state->index) : NULL;
    state->is_cpu_time = epoch->events[head->event].measure == MEASURES_CPU_TIME;
}

bool pmcsdk_play_stack(struct playing *playing, const struct log_record *record)
{
    const struct filter *filter = playing->filter;
    const struct log_stack *stack = &record->stack;
    const struct log_event_state *event =
        NUMBERED(playing->events, struct log_event_state, stack->event);
    const struct log_scope_state *scope =
        NUMBERED(playing->scopes, struct log_scope_state, stack->scope_1 - 1);
    struct stack_head *head = pmcsdk_play_frames(playing, stack->locations);

    if (event == NULL || (scope == NULL && stack->scope_1 != 0) || head == NULL)
        return false;
    struct log_stack_state state = {.period = event->period,
                                    .needs_tid =
                                        !pmcsdk_patterns_match(filter->threads, stack->thread)};

    head->datum = NO_INDEX;
    if (stack->data_1 != 0 && !look_up_location(playing, stack->data_1 - 1, true, &head->datum))
        return false;
    head->event = event->index;
    head->scope = scope != NULL ? scope->index : NO_INDEX;
    if (event->index != NO_INDEX && keeps_waiting_labels(playing) &&
        pmcsdk_patterns_match(filter->processes, process_named(playing, stack->process)) &&
        (scope != NULL ? scope->is_wanted : filter->scopes.count == 0) &&
        (!state.needs_tid || pmcsdk_patterns_have_ids(filter->threads)))
        keep_stack(playing, stack, head, &state);
    playing->label_bytes = 0;
    pmcsdk_buffer_add(&playing->stacks, &state, sizeof state);
    return true;
}
