/* What the files of the replay share: the state of one process's log. */
#pragma once

#include "src/log/replay.h"

struct log_stack_state {
    struct built_stack *built; /* NULL if the filter leaves it out */
    uint64_t period;
    bool needs_tid; /* the filter keeps it only for some ids of threads */
    bool is_cpu_time;
};

struct log_scope_state {
    uint32_t built, parent, depth;
    const char *name;
    bool is_wanted, is_partial;
    struct scope_times ticks; /* in ticks until the end, when their length is known best */
    uint64_t abandoned, slow_calls, max_ticks;
};

struct log_event_state {
    uint32_t built;
    uint64_t period;
};

struct waiting_sample {
    const struct log_stack_state *stack;
    uint64_t time_ns;
    struct log_sample sample;
};

struct thread_row;

struct playing {
    const struct replay *replay;
    struct builder *builder;
    bool has_process, is_closed;
    struct process_summary process;
    uint64_t last_ns, tick_fs;
    bool keeps_stretch;
    uint64_t cpu_since_stretch_ns; /* as far as samples show */

    /* By the log's numbers. Those without a struct above hold the builder's indices. */
    struct buffer events, counters, modules, locations, texts, scopes, stacks;
    struct buffer scratch;
    uint32_t label_bytes; /* for the next stack or slow call */
    char labels[LABEL_LIST_BYTES];

    size_t waiting_count;
    struct waiting_sample waiting[32];

    struct arena arena;
    struct table buckets; /* a scope and ticks -> calls */
    struct table shares;  /* a scope and a thread's name -> struct scope_times */
    struct table threads; /* a name and an id -> struct thread_row *, or NULL once it has moved */
    struct thread_row *free_rows;
};

/* The element of that number, or NULL if the log has not defined one. */
#define NUMBERED(buffer, type, number)                                                             \
    ((number) < (buffer).size / sizeof(type) ? (type *)(void *)(buffer).data + (number) : NULL)

/* Each returns false if the record refers to something that there is not. */
typedef bool record_player(struct playing *playing, const struct log_record *record);

record_player pmcsdk_play_stretch, pmcsdk_play_stack_totals, pmcsdk_play_scope_totals,
    pmcsdk_play_thread, pmcsdk_play_thread_move, pmcsdk_play_reading, pmcsdk_play_label,
    pmcsdk_play_slow_rule, pmcsdk_play_slow_call;

/* Whether the filter keeps what has the labels that are waiting. */
bool pmcsdk_play_keeps_labels(const struct playing *playing);

/* Hands the totals of scopes and threads to the builder. */
void pmcsdk_play_end_of_totals(struct playing *playing);

/* Gives `text` to the timeline, if the filter keeps it. */
void pmcsdk_play_text(const struct playing *playing, uint64_t time_ns, uint64_t pid,
                      const struct log_mark *mark);

static inline bool keeps_thread(const struct playing *playing, const char *name, uint64_t tid)
{
    const struct patterns threads = playing->replay->filter.threads;
    return pmcsdk_patterns_match(threads, name) || pmcsdk_patterns_have_id(threads, tid);
}
