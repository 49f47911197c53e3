/* The threads of a log, and the counters that `pmcsdk stat` has read. */
#include "src/log/replay_parts.h"

static bool add_counts(const struct playing *playing, struct log_list counts,
                       struct counter_total sums[MAX_PROFILE_COUNTERS])
{
    struct counter_total count;
    uint32_t counter;

    for (size_t i = 0; i < counts.count; i++) {
        if (!read_count(playing, (const struct log_count *)counts.rows + i, &counter, &count))
            return false;
        if (counter != NO_INDEX)
            ADD_SUMS(&sums[counter], &count);
    }
    return true;
}

static uint32_t name_of(struct playing *playing, const char *thread, const char *process)
{
    return pmcsdk_epoch_thread_name(playing->epoch, thread, process_named(playing, process));
}

/* Before version 1.2, a log knows a thread by its name and id, and says when those change. */
static uint64_t *serial_slot(struct playing *playing, uint32_t name, uint64_t tid)
{
    const uint32_t key[] = {name, (uint32_t)tid};
    struct table_entry *entry = pmcsdk_table_intern(&playing->serials, key, sizeof key);

    return entry != NULL ? entry_value(entry) : NULL;
}

static uint64_t unused_serial(const struct playing *playing)
{
    return MADE_UP | playing->epoch->threads.count;
}

static uint64_t serial_of(struct playing *playing, const struct log_thread *thread, uint32_t name)
{
    if (thread->serial != 0 || thread->tid == 0)
        return thread->serial;
    uint64_t *serial = serial_slot(playing, name, thread->tid);

    if (serial != NULL && *serial == 0)
        *serial = unused_serial(playing);
    return serial != NULL ? *serial : 0;
}

/* One that was asked for by its id stays apart from the other ended ones. */
static bool is_asked_by_id(const struct playing *playing, uint64_t tid)
{
    return pmcsdk_patterns_have_id(playing->filter->threads, tid);
}

bool pmcsdk_play_thread(struct playing *playing, const struct log_record *record)
{
    const struct log_thread *change = &record->thread;
    const struct log_sampling *events = change->events.rows;

    if (!playing->keeps_stretch)
        return true;
    struct thread_sums thread = {.process = playing->process_index,
                                 .tid = (uint32_t)change->tid,
                                 .name = name_of(playing, change->name, change->process),
                                 .has_ended = change->has_ended != 0 &&
                                              !is_asked_by_id(playing, change->tid),
                                 .count = change->count,
                                 .cpu_ns = change->cpu_ns};

    for (const struct log_sampling *each = events; each < events + change->events.count; each++) {
        const struct log_event_state *event =
            NUMBERED(playing->events, struct log_event_state, each->event);
        const struct sample_counts more = {each->timer_samples, each->perf_samples, each->dropped,
                                           each->sampled, each->total};

        if (event == NULL)
            return false;
        if (event->index != NO_INDEX)
            ADD_SUMS(&thread.events[event->index], &more);
    }
    if (!add_counts(playing, change->counts, thread.counters))
        return false;
    thread.serial = serial_of(playing, change, thread.name);
    pmcsdk_epoch_add_thread(playing->epoch, &thread);
    return true;
}

bool pmcsdk_play_thread_move(struct playing *playing, const struct log_record *record)
{
    const struct log_thread_move *move = &record->thread_move;
    uint64_t *from = serial_slot(playing, name_of(playing, move->name, ""), move->tid);

    if (from == NULL || *from == 0 || (move->new_tid == 0 && is_asked_by_id(playing, move->tid)))
        return true;
    const struct thread_sums moved = {.process = playing->process_index,
                                      .serial = *from,
                                      .tid = (uint32_t)move->new_tid,
                                      .name = name_of(playing, move->new_name, ""),
                                      .has_ended = move->new_tid == 0};
    uint64_t *to = moved.has_ended ? NULL : serial_slot(playing, moved.name, move->new_tid);

    *from = 0;
    if (to != NULL)
        *to = moved.serial;
    pmcsdk_epoch_add_thread(playing->epoch, &moved);
    return true;
}

/* The total of a command includes its threads, so what their exits have had is taken from it. */
bool pmcsdk_play_reading(struct playing *playing, const struct log_record *record)
{
    const struct log_reading *reading = &record->reading;
    struct epoch *epoch = playing->epoch;
    struct thread_sums thread = {.process = playing->process_index, .count = 1};

    if (!add_counts(playing, reading->counts, thread.counters))
        return false;
    if (!filter_keeps_time(playing->filter, playing->process.start_unix_ns + record->time_ns))
        return true;
    if (reading->occasion == LOG_EXIT) {
        thread.serial = is_asked_by_id(playing, reading->tid) ? unused_serial(playing) : 0;
        thread.tid = (uint32_t)reading->tid;
        thread.name = name_of(playing, reading->thread, "");
        pmcsdk_epoch_add_thread(epoch, &thread);
    }
    for (uint32_t i = 0; i < epoch->counter_count && !filter_chooses_threads(playing->filter);
         i++) {
        if (reading->occasion == LOG_TOTAL)
            ADD_SUMS(&epoch->counters[i].of_no_thread, &thread.counters[i]);
        else if (reading->occasion == LOG_EXIT)
            SUBTRACT_SUMS(&epoch->counters[i].of_no_thread, &thread.counters[i]);
    }
    return true;
}
