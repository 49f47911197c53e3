/* What the files of the replay share: the state of one log. */
#pragma once

#include "src/log/replay.h"
#include "src/model/levels.h"
#include "src/model/now.h"

#define NO_THREAD_IDS_WARNING                                                                      \
    "samples that have no thread's id, as those of the heap or of a one-off dump, are left out; "  \
    "choose threads by name"

struct log_stack_state {
    struct stack_totals *totals; /* NULL if the filter leaves it out */
    uint64_t period;
    uint32_t index; /* in the epoch */
    bool needs_tid; /* the filter keeps it only for some ids of threads */
    bool is_cpu_time;
};

/* A log's times of scopes stay in ticks until its end, when their length is known best. */
struct tick_sums {
    uint64_t calls, total_ticks, self_ticks, cpu_ticks;
};

struct log_scope_state {
    uint32_t index, depth;
    bool is_wanted, is_partial;
    struct tick_sums ticks;
    uint64_t abandoned, slow_calls, max_ticks;
};

struct log_event_state {
    uint32_t index; /* NO_INDEX if the filter leaves it out */
    uint64_t period;
};

/* What one stack has in its event's levels. */
struct level_rows {
    struct level_row latest, kept;
    uint32_t event;
    bool has_changed; /* since the level that is kept */
};

/* Of the level that is kept of one event. */
struct log_level_state {
    uint64_t unix_ns, weight;
    struct buffer changed;  /* the indices of the rows that have changed since */
    uint64_t chosen_weight; /* of the latest rows that the filter keeps */
};

struct waiting_sample {
    const struct log_stack_state *stack;
    uint64_t time_ns;
    struct log_sample sample;
};

struct playing {
    struct replay *replay;
    struct epoch *epoch;
    const struct filter *filter;
    bool has_process, is_closed;
    struct process process; /* what this log adds; its start is the log's origin */
    uint32_t process_index;
    const char *process_name; /* the epoch's text */
    bool has_chosen_process;  /* the filter keeps one that the log has */
    uint64_t last_ns, tick_fs;
    uint64_t handler_ticks, scope_ticks;
    bool keeps_stretch;
    bool keeps_times;              /* in the epoch's timeline, because the log is an incident */
    struct now *now;               /* that activities go to, or NULL */
    uint64_t cpu_since_stretch_ns; /* as far as samples show */

    /* By the log's numbers. Those without a struct above hold the epoch's indices. */
    struct buffer events, counters, modules, locations, texts, scopes, stacks;
    struct buffer scratch;
    uint32_t label_bytes; /* for the next stack, slow call or activity */
    char labels[LABEL_LIST_BYTES];

    size_t waiting_count;
    struct waiting_sample waiting[32];

    struct arena arena;
    struct table buckets;    /* a scope and ticks -> calls */
    struct table shares;     /* a scope and a thread's name -> struct tick_sums */
    struct table serials;    /* a name and an id -> the serial that was made up for it, or 0 */
    struct table level_rows; /* a stack's number -> struct level_rows */
    struct log_level_state levels[MAX_PROFILE_EVENTS]; /* by the epoch's events */
};

/* The element of that number, or NULL if the log has not defined one. */
#define NUMBERED(buffer, type, number)                                                             \
    ((number) < (buffer).size / sizeof(type) ? (type *)(void *)(buffer).data + (number) : NULL)

/* Each returns false if the record refers to something that there is not. */
typedef bool record_player(struct playing *playing, const struct log_record *record);

/* replay_definitions.c */
record_player pmcsdk_play_process, pmcsdk_play_process_name, pmcsdk_play_event, pmcsdk_play_counter,
    pmcsdk_play_module, pmcsdk_play_location, pmcsdk_play_text, pmcsdk_play_name, pmcsdk_play_scope,
    pmcsdk_play_label, pmcsdk_play_stack, pmcsdk_play_slow_rule;

/* The epoch's draft, with those locations and no head; NULL if they are no stack. */
struct stack_head *pmcsdk_play_frames(const struct playing *playing, struct log_list locations);

/* replay_now.c */
record_player pmcsdk_play_now, pmcsdk_play_activity;

/* replay_totals.c */
record_player pmcsdk_play_stretch, pmcsdk_play_stack_totals, pmcsdk_play_scope_totals,
    pmcsdk_play_slow_call;

/* replay_threads.c */
record_player pmcsdk_play_thread, pmcsdk_play_thread_move, pmcsdk_play_reading;

/* replay_levels.c */
record_player pmcsdk_play_level_row, pmcsdk_play_level, pmcsdk_play_resident;
void pmcsdk_play_end_of_levels(struct playing *playing);

/* Adds to the epoch what had to wait for the length of a tick. */
void pmcsdk_play_end_of_totals(struct playing *playing);

/* For a field `process`. */
static inline const char *process_named(struct playing *playing, const char *field)
{
    const char *name = field[0] != '\0' ? field : playing->process_name;

    playing->has_chosen_process |= pmcsdk_patterns_match(playing->filter->processes, name);
    return name;
}

/* Whether the filter keeps what has the labels that are waiting. */
static inline bool keeps_waiting_labels(const struct playing *playing)
{
    struct label_list list = {.count = 0};

    if (playing->filter->labels.count == 0)
        return true;
    pmcsdk_label_list_read(&list, playing->labels, playing->label_bytes);
    return pmcsdk_patterns_match_labels(playing->filter->labels, &list);
}

/* The epoch's counter for a row, and its counts. False if the log has not defined it. */
static inline bool read_count(const struct playing *playing, const struct log_count *row,
                              uint32_t *counter, struct counter_total *count)
{
    const uint32_t *index = NUMBERED(playing->counters, uint32_t, row->counter);

    *counter = index != NULL ? *index : NO_INDEX;
    *count = (struct counter_total){row->value, row->enabled_ns, row->running_ns, row->calls};
    return index != NULL;
}
