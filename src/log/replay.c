/* What a log defines, and its samples and marks. */
#include "src/log/replay_parts.h"

#include "src/profile/summary.h"

#include <string.h>

enum { MAX_DEPTH = 4096, MAX_INLINED = 1024 };

/* ---- Definitions ---- */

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

static bool play_process(struct playing *playing, const struct log_record *record)
{
    const struct log_process *process = &record->process;

    if (playing->has_process)
        return false;
    playing->has_process = true;
    playing->process = (struct process_summary){
        .program = pmcsdk_builder_text(playing->builder, process->program),
        .pid = (uint32_t)process->pid,
        .count = 1 + (uint32_t)min_u64(process->others, INT32_MAX),
        .executable = NO_INDEX,
        .start_unix_ns = process->start_unix_ns,
    };
    return true;
}

static enum profile_unit unit_of(const struct log_event *event)
{
    return event->unit == UNIT_NS ? UNIT_NS : UNIT_COUNT;
}

static bool play_event(struct playing *playing, const struct log_record *record)
{
    const struct log_event *event = &record->event;
    struct log_event_state state = {NO_INDEX, event->period};

    if (pmcsdk_patterns_match(playing->replay->filter.events, event->name))
        state.built =
            pmcsdk_builder_event(playing->builder, event->name, unit_of(event), event->period);
    pmcsdk_buffer_add(&playing->events, &state, sizeof state);
    return true;
}

static bool play_counter(struct playing *playing, const struct log_record *record)
{
    return add_index(
        &playing->counters,
        pmcsdk_builder_counter(playing->builder, record->counter.name, unit_of(&record->counter)));
}

static bool play_module(struct playing *playing, const struct log_record *record)
{
    const struct log_module *module = &record->module;
    const uint32_t index = pmcsdk_builder_module(
        playing->builder, &(struct profile_module){.path = module->path,
                                                   .build_id = module->build_id,
                                                   .bias = module->bias,
                                                   .code_start = module->code_start,
                                                   .code_end = module->code_end,
                                                   .code_file_offset = module->code_offset,
                                                   .kind = module->kind <= MODULE_MAPPING
                                                               ? (enum module_kind)module->kind
                                                               : MODULE_MAPPING,
                                                   .fingerprint = module->fingerprint});

    if (module->kind == MODULE_EXECUTABLE)
        playing->process.executable = index;
    return add_index(&playing->modules, index);
}

static bool play_location(struct playing *playing, const struct log_record *record)
{
    struct place place = {record->location.address, NO_INDEX, record->location.is_data != 0};

    return look_up(&playing->modules, record->location.module_1, &place.module) &&
           !(place.is_data && place.module == NO_INDEX) &&
           add_index(&playing->locations, pmcsdk_builder_location(playing->builder, place));
}

static bool play_text(struct playing *playing, const struct log_record *record)
{
    return add_index(&playing->texts, pmcsdk_builder_text_index(playing->builder, record->text));
}

static bool look_up_text(const struct playing *playing, uint64_t number_1, const char **text)
{
    uint32_t index;
    const bool found = look_up(&playing->texts, number_1, &index);

    *text = index != NO_INDEX ? entry_key(playing->builder->texts.entries[index]) : NULL;
    return found;
}

static bool play_name(struct playing *playing, const struct log_record *record)
{
    const struct log_name *name = &record->name;
    const struct log_frame *rows = name->frames.rows;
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
            !look_up_text(playing, rows[i].file_1, &frames[i].file))
            return false;
    }
    pmcsdk_builder_name(playing->builder, *location,
                        &(struct place_name){count != 0 ? frames : NULL, name->function_start,
                                             name->is_final != 0});
    return true;
}

/* Tries the scope's name, and then ever longer ends of its path. */
static bool scope_matches(struct playing *playing, const struct log_scope_state *scope)
{
    struct buffer *path = &playing->scratch;
    const struct log_scope_state *all = (const void *)playing->scopes.data;

    for (path->size = 0; playing->replay->filter.scopes.count != 0; scope = &all[scope->parent]) {
        const size_t tail = path->size, length = strlen(scope->name);

        if (pmcsdk_buffer_extend(path, length + 1) == NULL)
            return false;
        memmove(path->data + length + 1, path->data, tail);
        memcpy(path->data, scope->name, length);
        path->data[length] = tail != 0 ? '/' : '\0';
        if (pmcsdk_patterns_match(playing->replay->filter.scopes, path->data))
            return true;
        if (scope->parent == NO_INDEX)
            return false;
    }
    return true;
}

static bool play_scope(struct playing *playing, const struct log_record *record)
{
    const uint64_t parent_1 = record->scope.parent_1;
    const struct log_scope_state *parent =
        NUMBERED(playing->scopes, struct log_scope_state, parent_1 - 1);

    if (parent != NULL ? parent->depth == MAX_SCOPE_LINEAGE : parent_1 != 0)
        return false;
    struct log_scope_state scope = {
        .built = pmcsdk_builder_scope(playing->builder, parent != NULL ? parent->built : NO_INDEX,
                                      record->scope.name),
        .parent = (uint32_t)parent_1 - 1,
        .depth = parent != NULL ? parent->depth + 1 : 1,
        .name = pmcsdk_builder_text(playing->builder, record->scope.name),
    };
    scope.is_wanted = (parent != NULL && parent->is_wanted) || scope_matches(playing, &scope);
    pmcsdk_buffer_add(&playing->scopes, &scope, sizeof scope);
    return true;
}

static bool look_up_location(const struct playing *playing, uint64_t number, bool is_data,
                             uint32_t *index)
{
    return look_up(&playing->locations, number + 1, index) && *index != NO_INDEX &&
           ((const struct place *)entry_key(playing->builder->locations.entries[*index]))
                   ->is_data == is_data;
}

static bool play_stack(struct playing *playing, const struct log_record *record)
{
    const struct filter *filter = &playing->replay->filter;
    const struct log_stack *stack = &record->stack;
    const struct log_event_state *event =
        NUMBERED(playing->events, struct log_event_state, stack->event);
    const struct log_scope_state *scope =
        NUMBERED(playing->scopes, struct log_scope_state, stack->scope_1 - 1);
    const size_t depth = stack->locations.count;

    if (event == NULL || (scope == NULL && stack->scope_1 != 0) || depth == 0 || depth > MAX_DEPTH)
        return false;
    playing->scratch.size = 0;
    struct stack_head *head =
        pmcsdk_buffer_extend(&playing->scratch, sizeof *head + depth * sizeof(uint32_t));
    if (head == NULL)
        return true;
    *head = (struct stack_head){
        pmcsdk_builder_text_index(playing->builder, stack->thread), event->built,
        scope != NULL ? scope->built : NO_INDEX, NO_INDEX,
        pmcsdk_builder_labels(playing->builder, playing->labels, playing->label_bytes)};
    if (stack->data_1 != 0 && !look_up_location(playing, stack->data_1 - 1, true, &head->datum))
        return false;
    for (size_t i = 0; i < depth; i++)
        if (!look_up_location(playing, ((const uint64_t *)stack->locations.rows)[i], false,
                              (uint32_t *)(head + 1) + i))
            return false;

    struct log_stack_state state = {.period = event->period,
                                    .needs_tid =
                                        !pmcsdk_patterns_match(filter->threads, stack->thread)};
    if (event->built != NO_INDEX && pmcsdk_play_keeps_labels(playing) &&
        (scope != NULL ? scope->is_wanted : filter->scopes.count == 0) &&
        (!state.needs_tid || pmcsdk_patterns_have_ids(filter->threads))) {
        state.built = pmcsdk_builder_stack(playing->builder, head, depth);
        state.is_cpu_time = is_cpu_time(&playing->builder->profile.events[event->built]);
    }
    playing->label_bytes = 0;
    pmcsdk_buffer_add(&playing->stacks, &state, sizeof state);
    return true;
}

/* ---- Moments ---- */

static void add_sample(struct playing *playing, const struct waiting_sample *waiting)
{
    const struct replay *replay = playing->replay;
    const struct log_sample *sample = &waiting->sample;
    const struct log_stack_state *stack = waiting->stack;
    const uint64_t unix_ns = playing->process.start_unix_ns + waiting->time_ns;

    if (stack->built == NULL || !filter_keeps_time(&replay->filter, unix_ns) ||
        (stack->needs_tid && !pmcsdk_patterns_have_id(replay->filter.threads, sample->tid)))
        return;
    const uint64_t weight = sample->weight != 0 ? sample->weight : stack->period;
    struct stack_totals *totals = &stack->built->totals;

    totals->samples++;
    totals->perf_samples += (sample->flags & LOG_BY_PERF) != 0;
    totals->truncated += (sample->flags & LOG_TRUNCATED) != 0;
    totals->weight += weight;
    totals->latency += sample->latency;
    playing->cpu_since_stretch_ns += stack->is_cpu_time ? weight : 0;
    if (replay->on_moment != NULL)
        replay->on_moment(replay->argument, &(struct moment){.unix_ns = unix_ns,
                                                             .program = playing->process.program,
                                                             .pid = playing->process.pid,
                                                             .tid = (uint32_t)sample->tid,
                                                             .stack = stack->built->number,
                                                             .weight = weight,
                                                             .address = sample->address});
}

static void add_waiting_samples(struct playing *playing)
{
    for (size_t i = 0; i < playing->waiting_count; i++)
        __builtin_prefetch(playing->waiting[i].stack->built, 1);
    for (size_t i = 0; i < playing->waiting_count; i++)
        add_sample(playing, &playing->waiting[i]);
    playing->waiting_count = 0;
}

/* Each misses the cache twice, which is most of the time to read a long log. In a batch, the misses
 * overlap. It ends before any other record. */
static bool play_sample(struct playing *playing, const struct log_record *record)
{
    const struct log_stack_state *stack =
        NUMBERED(playing->stacks, struct log_stack_state, record->sample.stack);

    if (stack == NULL)
        return false;
    __builtin_prefetch(stack);
    playing->waiting[playing->waiting_count++] =
        (struct waiting_sample){stack, record->time_ns, record->sample};
    if (playing->waiting_count == COUNT_OF(playing->waiting))
        add_waiting_samples(playing);
    return true;
}

void pmcsdk_play_text(const struct playing *playing, uint64_t time_ns, uint64_t pid,
                      const struct log_mark *mark)
{
    const struct replay *replay = playing->replay;
    const uint64_t unix_ns = playing->process.start_unix_ns + time_ns;

    if (replay->on_moment != NULL && filter_keeps_time(&replay->filter, unix_ns) &&
        keeps_thread(playing, mark->thread, mark->tid))
        replay->on_moment(replay->argument,
                          &(struct moment){
                              .unix_ns = unix_ns,
                              .program = playing->process.program,
                              .pid = (uint32_t)pid,
                              .tid = (uint32_t)mark->tid,
                              .stack = NO_INDEX,
                              .thread = pmcsdk_builder_text(playing->builder, mark->thread),
                              .text = mark->text,
                          });
}

static bool play_mark(struct playing *playing, const struct log_record *record)
{
    pmcsdk_play_text(playing, record->time_ns, playing->process.pid, &record->mark);
    return true;
}

static bool play_warning(struct playing *playing, const struct log_record *record)
{
    pmcsdk_builder_warn(playing->builder, "%s", record->text);
    return true;
}

static bool play_end(struct playing *playing, const struct log_record *record)
{
    (void)record;
    playing->is_closed = true;
    return true;
}

void pmcsdk_moment_list_add(void *list, const struct moment *moment)
{
    struct moment_list *self = list;
    struct moment kept = *moment;

    if (kept.text != NULL)
        kept.text = pmcsdk_builder_text(self->builder, kept.text);
    pmcsdk_buffer_add(&self->moments, &kept, sizeof kept);
}

void pmcsdk_moment_list_finish(struct moment_list *list, struct profile *profile)
{
    struct arena *arena = list->builder->arena;
    const struct moment *moments = (const void *)list->moments.data;
    const size_t count = list->moments.size / sizeof *moments;

    arena->failed |= list->moments.failed;
    profile->moments = ARENA_NEW(arena, struct moment, count);
    for (size_t i = 0; i < count && !arena->failed; i++) {
        struct moment moment = moments[i];

        if (moment.text == NULL)
            moment.stack = pmcsdk_builder_stack_index(list->builder, moment.stack);
        if (moment.text != NULL || moment.stack != NO_INDEX)
            profile->moments[profile->moment_count++] = moment;
    }
    pmcsdk_buffer_free(&list->moments);
}

/* ---- One log after another ---- */

static bool play(struct playing *playing, const struct log_record *record)
{
    static record_player *const players[LOG_TYPES] = {
        [LOG_PROCESS] = play_process,
        [LOG_EVENT] = play_event,
        [LOG_COUNTER] = play_counter,
        [LOG_MODULE] = play_module,
        [LOG_LOCATION] = play_location,
        [LOG_TEXT] = play_text,
        [LOG_NAME] = play_name,
        [LOG_SCOPE] = play_scope,
        [LOG_STACK] = play_stack,
        [LOG_SAMPLE] = play_sample,
        [LOG_MARK] = play_mark,
        [LOG_STRETCH] = pmcsdk_play_stretch,
        [LOG_STACK_TOTALS] = pmcsdk_play_stack_totals,
        [LOG_SCOPE_TOTALS] = pmcsdk_play_scope_totals,
        [LOG_THREAD] = pmcsdk_play_thread,
        [LOG_THREAD_MOVE] = pmcsdk_play_thread_move,
        [LOG_READING] = pmcsdk_play_reading,
        [LOG_WARNING] = play_warning,
        [LOG_END] = play_end,
        [LOG_LABEL] = pmcsdk_play_label,
        [LOG_SLOW_RULE] = pmcsdk_play_slow_rule,
        [LOG_SLOW_CALL] = pmcsdk_play_slow_call,
    };

    if (record->type >= LOG_TYPES)
        return true;
    if (record->type != LOG_SAMPLE)
        add_waiting_samples(playing);
    playing->last_ns = max_u64(playing->last_ns, record->time_ns);
    return (playing->has_process || record->type == LOG_PROCESS) &&
           players[record->type](playing, record);
}

static void begin_log(struct playing *playing, const struct replay *replay)
{
    *playing = (struct playing){
        .replay = replay,
        .builder = replay->builder,
        .tick_fs = FS_PER_NS,
        .buckets = table_in(&playing->arena, sizeof(uint64_t)),
        .shares = table_in(&playing->arena, sizeof(struct scope_times)),
        .threads = table_in(&playing->arena, sizeof(struct thread_row *)),
    };
}

static void add_process(struct playing *playing)
{
    const struct filter *filter = &playing->replay->filter;
    struct process_summary *process = &playing->process;

    pmcsdk_play_end_of_totals(playing);
    process->end_unix_ns = process->start_unix_ns + playing->last_ns;
    if (filter->until_unix_ns != 0)
        process->end_unix_ns = min_u64(process->end_unix_ns, filter->until_unix_ns);
    process->start_unix_ns = max_u64(process->start_unix_ns, filter->from_unix_ns);
    if (process->start_unix_ns <= process->end_unix_ns)
        pmcsdk_builder_add_process(playing->builder, process);
}

static void end_log(struct playing *playing)
{
    struct buffer *const buffers[] = {&playing->events,    &playing->counters, &playing->modules,
                                      &playing->locations, &playing->texts,    &playing->scopes,
                                      &playing->stacks,    &playing->scratch};
    struct arena *arena = playing->builder->arena;

    add_waiting_samples(playing);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        arena->failed |= buffers[i]->failed;
    arena->failed |= playing->arena.failed;
    if (playing->has_process && !arena->failed)
        add_process(playing);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        pmcsdk_buffer_free(buffers[i]);
    pmcsdk_arena_clear(&playing->arena);
    begin_log(playing, playing->replay);
}

void pmcsdk_replay_note(struct replay_outcome *outcome, enum log_step step, bool was_open,
                        const struct log_reader *reader)
{
    outcome->logs += step == STEP_HEADER;
    outcome->unclosed += was_open && step <= STEP_FINISHED;
    if (step > outcome->flaw) {
        outcome->flaw = step;
        outcome->flaw_offset = reader->offset;
        outcome->major = reader->major;
    }
}

struct replay_outcome pmcsdk_replay(const struct replay *replay, struct log_reader *reader)
{
    struct replay_outcome outcome = {.flaw = STEP_FINISHED};
    struct playing playing;
    struct log_record record;
    enum log_step step;
    bool is_open = false;

    begin_log(&playing, replay);
    do {
        step = pmcsdk_log_next(reader, &record);
        if (step == STEP_RECORD && LIKELY(play(&playing, &record)))
            continue;
        if (step == STEP_RECORD) {
            step = STEP_DAMAGED;
            pmcsdk_log_give_up(reader);
        }
        const bool was_open = is_open && !playing.is_closed;

        end_log(&playing);
        step = replay->builder->arena->failed ? STEP_NO_MEMORY : step;
        pmcsdk_replay_note(&outcome, step, was_open, reader);
        is_open = step == STEP_HEADER;
    } while (log_goes_on_after(step));
    return outcome;
}
