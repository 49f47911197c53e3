/* One log after another, and their samples and marks. */
#include "src/log/replay_parts.h"
#include "src/model/timeline.h"

/* Far more than the recent epochs of one process hold by default. */
enum { MAX_KEPT_TIMES = 1 << 21 };

/* ---- Moments ---- */

static void keep_time(const struct playing *playing, struct timed_sample sample)
{
    sample.ticks = sample.unix_ns;
    if (timeline_length(playing->epoch) < MAX_KEPT_TIMES)
        pmcsdk_timeline_add(playing->epoch, &sample);
}

static void add_sample(struct playing *playing, const struct waiting_sample *waiting)
{
    const struct replay *replay = playing->replay;
    const struct log_sample *sample = &waiting->sample;
    const struct log_stack_state *stack = waiting->stack;
    const uint64_t unix_ns = playing->process.start_unix_ns + waiting->time_ns;
    struct stack_totals *totals = stack->totals;

    if (totals == NULL || !filter_keeps_time(playing->filter, unix_ns) ||
        (stack->needs_tid && !pmcsdk_patterns_have_id(playing->filter->threads, sample->tid)))
        return;
    const uint64_t weight = sample->weight != 0 ? sample->weight : stack->period;

    totals->samples++;
    totals->perf_samples += (sample->flags & LOG_BY_PERF) != 0;
    totals->truncated += (sample->flags & LOG_TRUNCATED) != 0;
    totals->weight += weight;
    totals->latency += sample->latency;
    playing->cpu_since_stretch_ns += stack->is_cpu_time ? weight : 0;
    if (playing->keeps_times)
        keep_time(playing,
                  (struct timed_sample){.unix_ns = unix_ns,
                                        .tid = (uint32_t)sample->tid,
                                        .stack = stack->index,
                                        .weight = weight,
                                        .address = sample->address,
                                        .latency = (uint16_t)sample->latency,
                                        .by_perf = (sample->flags & LOG_BY_PERF) != 0,
                                        .is_truncated = (sample->flags & LOG_TRUNCATED) != 0});
    if (replay->on_moment != NULL)
        replay->on_moment(replay->argument, &(struct moment){.unix_ns = unix_ns,
                                                             .program = playing->process.program,
                                                             .pid = playing->process.pid,
                                                             .tid = (uint32_t)sample->tid,
                                                             .stack = stack->index,
                                                             .weight = weight,
                                                             .address = sample->address});
}

static void add_waiting_samples(struct playing *playing)
{
    for (size_t i = 0; i < playing->waiting_count; i++)
        __builtin_prefetch(playing->waiting[i].stack->totals, 1);
    for (size_t i = 0; i < playing->waiting_count; i++)
        add_sample(playing, &playing->waiting[i]);
    playing->waiting_count = 0;
}

/* Each sample misses the cache twice, which is most of the time to read a long log. So samples wait
 * in a batch, where the misses overlap, until it is full or another kind of record comes. */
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

static void add_mark(const struct playing *playing, uint64_t time_ns, uint64_t pid,
                     const struct log_mark *mark)
{
    const struct replay *replay = playing->replay;
    const uint64_t unix_ns = playing->process.start_unix_ns + time_ns;

    if ((replay->on_moment == NULL && !playing->keeps_times) ||
        !filter_keeps_time(playing->filter, unix_ns) ||
        !filter_keeps_thread(playing->filter, playing->process_name, mark->thread, mark->tid))
        return;
    const uint32_t thread = pmcsdk_epoch_text(playing->epoch, mark->thread);

    if (playing->keeps_times)
        keep_time(playing,
                  (struct timed_sample){.unix_ns = unix_ns,
                                        .tid = (uint32_t)mark->tid,
                                        .stack = NO_INDEX,
                                        .mark_text = pmcsdk_epoch_text(playing->epoch, mark->text),
                                        .mark_thread = thread});
    if (thread != NO_INDEX && replay->on_moment != NULL)
        replay->on_moment(replay->argument,
                          &(struct moment){.unix_ns = unix_ns,
                                           .program = playing->process.program,
                                           .pid = (uint32_t)pid,
                                           .tid = (uint32_t)mark->tid,
                                           .stack = NO_INDEX,
                                           .thread = text_at(playing->epoch, thread),
                                           .text = mark->text});
}

static bool play_mark(struct playing *playing, const struct log_record *record)
{
    add_mark(playing, record->time_ns, playing->process.pid, &record->mark);
    return true;
}

/* A timeline shows a switch as a mark. */
static bool play_reading(struct playing *playing, const struct log_record *record)
{
    const struct log_reading *reading = &record->reading;

    if (!pmcsdk_play_reading(playing, record))
        return false;
    if (reading->occasion == LOG_SWITCH_OUT || reading->occasion == LOG_SWITCH_IN)
        add_mark(
            playing, record->time_ns, reading->pid,
            &(struct log_mark){reading->tid, reading->thread,
                               reading->occasion == LOG_SWITCH_IN ? "switch in" : "switch out"});
    return true;
}

static bool play_warning(struct playing *playing, const struct log_record *record)
{
    pmcsdk_epoch_warn(playing->epoch, "%s", record->text);
    return true;
}

static bool play_end(struct playing *playing, const struct log_record *record)
{
    (void)record;
    playing->is_closed = true;
    return true;
}

/* ---- One log after another ---- */

static bool play(struct playing *playing, const struct log_record *record)
{
    static record_player *const players[LOG_TYPES] = {
        [LOG_PROCESS] = pmcsdk_play_process,
        [LOG_EVENT] = pmcsdk_play_event,
        [LOG_COUNTER] = pmcsdk_play_counter,
        [LOG_MODULE] = pmcsdk_play_module,
        [LOG_LOCATION] = pmcsdk_play_location,
        [LOG_TEXT] = pmcsdk_play_text,
        [LOG_NAME] = pmcsdk_play_name,
        [LOG_SCOPE] = pmcsdk_play_scope,
        [LOG_STACK] = pmcsdk_play_stack,
        [LOG_SAMPLE] = play_sample,
        [LOG_MARK] = play_mark,
        [LOG_STRETCH] = pmcsdk_play_stretch,
        [LOG_STACK_TOTALS] = pmcsdk_play_stack_totals,
        [LOG_SCOPE_TOTALS] = pmcsdk_play_scope_totals,
        [LOG_THREAD] = pmcsdk_play_thread,
        [LOG_THREAD_MOVE] = pmcsdk_play_thread_move,
        [LOG_READING] = play_reading,
        [LOG_WARNING] = play_warning,
        [LOG_END] = play_end,
        [LOG_LABEL] = pmcsdk_play_label,
        [LOG_SLOW_RULE] = pmcsdk_play_slow_rule,
        [LOG_SLOW_CALL] = pmcsdk_play_slow_call,
        [LOG_LEVEL_ROW] = pmcsdk_play_level_row,
        [LOG_LEVEL] = pmcsdk_play_level,
        [LOG_RESIDENT] = pmcsdk_play_resident,
        [LOG_NOW] = pmcsdk_play_now,
        [LOG_ACTIVITY] = pmcsdk_play_activity,
        [LOG_PROCESS_NAME] = pmcsdk_play_process_name,
    };

    if (record->type >= LOG_TYPES)
        return true;
    if (record->type != LOG_SAMPLE)
        add_waiting_samples(playing);
    playing->last_ns = max_u64(playing->last_ns, record->time_ns);
    return (playing->has_process || record->type == LOG_PROCESS) &&
           players[record->type](playing, record) && !playing->epoch->arena.failed;
}

static void begin_log(struct playing *playing, struct replay *replay)
{
    *playing = (struct playing){
        .replay = replay,
        .epoch = replay->epoch,
        .filter = &replay->filter,
        .tick_fs = FS_PER_NS,
        .buckets = table_in(&playing->arena, sizeof(uint64_t)),
        .shares = table_in(&playing->arena, sizeof(struct tick_sums)),
        .serials = table_in(&playing->arena, sizeof(uint64_t)),
        .level_rows = table_in(&playing->arena, sizeof(struct level_rows)),
    };
}

static void add_process(struct playing *playing)
{
    const struct filter *filter = playing->filter;
    struct process *process = &playing->process;

    pmcsdk_play_end_of_totals(playing);
    pmcsdk_epoch_note_seen_names(playing->epoch);
    process->end_unix_ns = process->start_unix_ns + playing->last_ns;
    if (filter->until_unix_ns != 0)
        process->end_unix_ns = min_u64(process->end_unix_ns, filter->until_unix_ns);
    process->start_unix_ns = max_u64(process->start_unix_ns, filter->from_unix_ns);
    if (process->start_unix_ns <= process->end_unix_ns &&
        (filter->processes.count == 0 || playing->has_chosen_process))
        pmcsdk_epoch_process(playing->epoch, process);
}

static void end_log(struct playing *playing)
{
    struct buffer *const buffers[] = {&playing->events,    &playing->counters, &playing->modules,
                                      &playing->locations, &playing->texts,    &playing->scopes,
                                      &playing->stacks,    &playing->scratch};
    struct arena *arena = &playing->epoch->arena;

    add_waiting_samples(playing);
    pmcsdk_play_end_of_levels(playing);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        arena->failed |= buffers[i]->failed;
    arena->failed |= playing->arena.failed;
    if (playing->has_process && !arena->failed)
        add_process(playing);
    if (playing->keeps_times)
        pmcsdk_timeline_sort(playing->epoch);
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        pmcsdk_buffer_free(buffers[i]);
    pmcsdk_arena_clear(&playing->arena);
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

struct replay_outcome pmcsdk_replay(struct replay *replay, struct log_reader *reader)
{
    struct replay_outcome outcome = {.flaw = STEP_FINISHED};
    struct playing playing;
    struct log_record record;
    bool is_open = false;

    for (begin_log(&playing, replay);;) {
        enum log_step step = pmcsdk_log_next(reader, &record);

        if (step == STEP_RECORD && LIKELY(play(&playing, &record)))
            continue;
        if (step == STEP_RECORD) {
            step = STEP_DAMAGED;
            pmcsdk_log_give_up(reader);
        }
        end_log(&playing);
        step = replay->epoch->arena.failed ? STEP_NO_MEMORY : step;
        pmcsdk_replay_note(&outcome, step, is_open && !playing.is_closed, reader);
        is_open = step == STEP_HEADER;
        if (!log_goes_on_after(step) || (is_open && replay->between_logs != NULL &&
                                         !replay->between_logs(replay, reader->offset)))
            return outcome;
        begin_log(&playing, replay);
    }
}
