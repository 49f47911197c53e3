/* The records of a .pmclog, which docs/pmclog.md specifies. One table describes their fields to the
 * writer, the reader and the printer.
 *
 * A field or a type may only ever be added at the end. Things are numbered from 0 in the order of
 * their records; a field whose name ends in _1 holds such a number plus one, or 0 for none. A
 * change is the difference from the stretch before, and wraps around if it is negative. A `process`
 * is the name of a thread's process, or "" for that of the log's own. */
#pragma once

#include "src/base/util.h"

#define LOG_MAGIC "\x89PMCLOG\n"

enum {
    LOG_MAGIC_BYTES = sizeof LOG_MAGIC - 1,
    LOG_HEADER_BYTES = LOG_MAGIC_BYTES + 4,
    LOG_MAJOR = 1,
    LOG_MINOR = 5,
    LOG_CHECKSUM_BYTES = 4,
    LOG_MAX_RECORD_BYTES = 1 << 24,
    LOG_MAX_COLUMNS = 6,
};

#define FS_PER_NS UINT64_C(1000000)

enum log_type {
    LOG_PROCESS = 1,
    LOG_EVENT,
    LOG_COUNTER,
    LOG_MODULE,
    LOG_LOCATION,
    LOG_TEXT,
    LOG_NAME,
    LOG_SCOPE,
    LOG_STACK,
    LOG_SAMPLE,
    LOG_MARK,
    LOG_STRETCH,
    LOG_STACK_TOTALS,
    LOG_SCOPE_TOTALS,
    LOG_THREAD,
    LOG_THREAD_MOVE,
    LOG_READING,
    LOG_WARNING,
    LOG_END,
    LOG_LABEL,
    LOG_SLOW_RULE,
    LOG_SLOW_CALL,
    LOG_LEVEL_ROW,
    LOG_LEVEL,
    LOG_RESIDENT,
    LOG_NOW,
    LOG_ACTIVITY,
    LOG_PROCESS_NAME,
    LOG_TYPES
};

/* Rows of the struct that the field's comment names. */
struct log_list {
    const void *rows;
    size_t count;
};

/* ---- What the log is about ---- */

struct log_process {
    uint64_t start_unix_ns; /* what the time of each record counts from */
    uint64_t pid;
    const char *program;
    uint64_t others;   /* how many more processes were merged into it */
    uint64_t identity; /* the same in all the logs of one process; or 0 */
};

/* Also a counter, which has no period. */
struct log_event {
    const char *name;
    uint64_t unit; /* enum value_unit */
    uint64_t period;
    uint64_t measure_1; /* enum measure; 0 in older logs, where the name tells */
};

struct log_module {
    uint64_t kind; /* enum module_kind */
    const char *path;
    const char *build_id; /* hexadecimal, or "" */
    uint64_t fingerprint; /* tells apart files of one path that have no build id */
    uint64_t bias, code_start, code_end, code_offset;
};

struct log_location {
    uint64_t module_1;
    uint64_t address; /* in the module's file; without a module, an enum pseudo_frame */
    uint64_t is_data;
};

struct log_frame {
    uint64_t function_1, file_1; /* texts */
    uint64_t line;
};

/* Replaces an earlier one for its location that says less. */
struct log_name {
    uint64_t location;
    uint64_t function_start;
    uint64_t is_final;      /* otherwise the debug information was not read yet */
    struct log_list frames; /* struct log_frame, the innermost first */
    struct log_list homes;  /* uint64_t: for each of those, a text plus one, or 0; or none */
};

struct log_scope {
    uint64_t parent_1;
    const char *name;
};

/* Belongs to the next stack, slow call or activity. Its texts are not numbered, since they may be
 * endless. */
struct log_label {
    const char *key, *value;
};

struct log_slow_rule {
    const char *name;
    uint64_t threshold_ns;
    uint64_t was_seen; /* a scope has had that name, perhaps in an earlier log */
};

struct log_stack {
    uint64_t event;
    const char *thread;
    uint64_t scope_1;
    uint64_t data_1;           /* a location */
    struct log_list locations; /* uint64_t, leaf first */
    const char *process;
};

/* ---- What happened at one moment ---- */

enum { LOG_BY_PERF = 1, LOG_TRUNCATED = 2 };

struct log_sample {
    uint64_t tid;
    uint64_t stack;
    uint64_t flags;
    uint64_t weight; /* 0 for the event's period */
    uint64_t address, latency;
};

struct log_mark {
    uint64_t tid;
    const char *thread;
    const char *text;
};

struct log_slow_part {
    uint64_t scope, calls, total_ns;
};

struct log_slow_stack {
    uint64_t stack, samples, weight;
};

/* For a row of a call's stacks that is a lock's holder. */
struct log_slow_wait {
    uint64_t row, waiter_stack, holder_tid;
};

/* Written some time after its end. */
struct log_slow_call {
    uint64_t scope;
    uint64_t pid; /* 0 for the log's own */
    uint64_t tid;
    const char *thread;
    uint64_t start_ns, total_ns, cpu_ns;
    uint64_t flags;         /* SLOW_, of model/slow_calls.h */
    struct log_list parts;  /* struct log_slow_part */
    struct log_list stacks; /* struct log_slow_stack */
    struct log_list waits;  /* struct log_slow_wait */
    const char *process;
};

struct log_count {
    uint64_t counter;
    uint64_t value, enabled_ns, running_ns;
    uint64_t calls; /* in a scope, those that were measured */
};

enum log_occasion { LOG_TOTAL, LOG_EXIT, LOG_SWITCH_OUT, LOG_SWITCH_IN };

/* Counters of a whole command, or of one of its threads since that began. */
struct log_reading {
    uint64_t occasion;
    uint64_t pid, tid;
    const char *thread;
    struct log_list counts; /* struct log_count; may be empty at a switch */
};

/* ---- What changed in a stretch of time ---- */

/* Ends at its own time, and has the totals that follow it. */
struct log_stretch {
    uint64_t since_ns;
    uint64_t tick_fs; /* the best estimate so far, in femtoseconds */
    uint64_t cpu_ns, profiler_cpu_ns;
    uint64_t lost_calls, lost_marks;
    uint64_t signals, handler_ticks, scope_ticks; /* our cost on the host's threads */
    uint64_t is_tick_only; /* CPU time could be sampled by nothing but timers */
    uint64_t folded_calls;
    uint64_t others; /* as in struct log_process, so far */
    uint64_t reports_ns, queued_ns;
};

/* Samples whose times were not kept, and those that have turned out to be of slow calls. */
struct log_stack_totals {
    uint64_t stack;
    uint64_t samples, weight, perf_samples, truncated, latency, slow_samples, slow_weight;
    uint64_t objects, variance;
};

struct log_bucket {
    uint64_t ticks, calls;
};

struct log_share {
    uint64_t thread; /* a text */
    uint64_t calls, total_ticks, self_ticks, cpu_ticks;
};

struct log_scope_totals {
    uint64_t scope;
    uint64_t calls, total_ticks, self_ticks, cpu_ticks, abandoned;
    uint64_t max_ticks;
    struct log_list buckets; /* struct log_bucket */
    struct log_list threads; /* struct log_share */
    struct log_list counts;  /* struct log_count */
    uint64_t slow_calls;
    struct log_list processes; /* uint64_t: for each of `threads`, a text plus one, or 0; or none */
};

struct log_sampling {
    uint64_t event;
    uint64_t timer_samples, perf_samples, dropped, sampled, total;
};

/* With a tid of 0, all the ended threads of that name. */
struct log_thread {
    uint64_t tid;
    const char *name;
    uint64_t count, cpu_ns;
    struct log_list events; /* struct log_sampling */
    struct log_list counts; /* struct log_count */
    uint64_t serial;        /* or 0; with one, the name may change and no move is needed */
    uint64_t has_ended;
    const char *process;
};

/* A thread without a serial has ended or taken another name, and its totals so far go with it. */
struct log_thread_move {
    uint64_t tid;
    const char *name;
    uint64_t new_tid;
    const char *new_name;
};

/* ---- What was read at the end of a stretch ---- */

/* Replaces what its stack has had in the log's earlier levels. */
struct log_level_row {
    uint64_t stack;
    uint64_t samples, weight, objects, variance;
    uint64_t mean_born_ms, first_born_ms; /* before the log's start, they wrap around */
    uint64_t growth_per_hour;
};

/* The rows so far are the event's level. */
struct log_level {
    uint64_t event, weight, read_ns;
};

struct log_resident {
    struct log_list parts; /* uint64_t, by enum resident_part */
};

/* ---- What the threads were doing at one moment ---- */

/* The activities that follow are its own. */
struct log_now {
    uint64_t pid, unix_ns;
    const char *reason; /* of an incident, or "" */
};

struct log_open_call {
    uint64_t name; /* a text */
    uint64_t open_ns_1;
};

/* The numbers are those of struct activity_facts. */
struct log_activity {
    uint64_t tid;
    const char *thread;
    uint64_t count, state, awaited, holder, flags, stack_age_ns;
    struct log_list locations; /* uint64_t, leaf first */
    struct log_list calls;     /* struct log_open_call, outermost first */
    const char *process;
};

struct log_record {
    uint64_t type;
    uint64_t time_ns;
    union {
        struct log_process process;
        struct log_event event, counter;
        struct log_module module;
        struct log_location location;
        const char *text; /* also of a warning, and the process's name */
        struct log_name name;
        struct log_scope scope;
        struct log_stack stack;
        struct log_sample sample;
        struct log_mark mark;
        struct log_stretch stretch;
        struct log_stack_totals stack_totals;
        struct log_scope_totals scope_totals;
        struct log_thread thread;
        struct log_thread_move thread_move;
        struct log_reading reading;
        struct log_label label;
        struct log_slow_rule slow_rule;
        struct log_slow_call slow_call;
        struct log_level_row level_row;
        struct log_level level;
        struct log_resident resident;
        struct log_now now;
        struct log_activity activity;
    };
};

/* ---- The table ---- */

enum log_kind { LOG_NUMBER, LOG_ADDRESS, LOG_CHANGE, LOG_STRING, LOG_NUMBERS, LOG_CHANGES };

struct log_field {
    const char *name; /* NULL after the last */
    enum log_kind kind;
    uint16_t offset;
    uint16_t width;      /* of a list's rows */
    const char *columns; /* their names */
};

struct log_layout {
    const char *name;
    struct log_field fields[15];
};

extern const struct log_layout pmcsdk_log_layouts[LOG_TYPES];

/* Changes are stored with their sign in the lowest bit, so that small ones of either are short. */
static inline uint64_t fold_sign(uint64_t change)
{
    return change << 1 ^ (0 - (change >> 63));
}

static inline uint64_t unfold_sign(uint64_t stored)
{
    return stored >> 1 ^ (0 - (stored & 1));
}
