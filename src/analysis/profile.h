/* A profile: an epoch as reports show it, which every format is a function of. Its parts are in
 * arrays, in the order in which they are shown, and refer to one another by index. Text may hold
 * any bytes. */
#pragma once

#include "src/model/now.h"
#include "src/model/slow_calls.h"

/* ---- Code and data ---- */

struct profile_module {
    struct module_info file;
    bool all_named; /* every location in it has a function's name */
    bool has_lines;
    bool was_read; /* so whatever it lacks, its files lack */
};

struct profile_function {
    const char *name;        /* readable */
    const char *linker_name; /* mangled, in C++ */
    uint32_t module;         /* or NO_INDEX */
    bool is_named;           /* otherwise the name is "module+0xSTART", or a pseudo-frame's */
    uint64_t start;          /* of one without a name */
    const char *home; /* the file that it is local to; "" if it is not local; NULL if unknown */
};

struct profile_frame {
    uint32_t function;
    uint32_t line;    /* or 0 */
    const char *file; /* or NULL */
};

static inline bool has_line(const struct profile_frame *frame)
{
    return frame->file != NULL && frame->line != 0;
}

struct profile_location {
    uint64_t address; /* in the module's file, inside an instruction */
    uint32_t module;  /* or NO_INDEX */
    uint32_t frame_count;
    struct profile_frame *frames; /* the innermost inlined function first; at least one */
};

/* The part of a file that a function is in. A host's profile has none. */
struct listing {
    uint32_t function, first_line, last_line;
    bool is_newer; /* than the profile */
    const char *file;
    const char *const *lines; /* NULL if it was not found */
};

/* What an access touched. */
struct profile_datum {
    uint64_t address;     /* in the module's file; 0 in any other mapping */
    uint32_t module;      /* its path may be that of any mapping, such as "[heap]" */
    const char *variable; /* or NULL */
};

/* ---- Samples ---- */

struct profile_event {
    const char *name;
    enum value_unit unit;
    uint64_t period; /* of a sample, as asked; 0 if the kernel chooses it to reach a rate */
    struct sample_counts counts;
    uint64_t truncated; /* samples */
    bool has_total;     /* a filter may leave `counts.total` unknown */
    enum measure measure;
    uint64_t objects, variance; /* as in struct stack_totals */
};

/* In the order of their keys, which differ. In one profile, equal texts are the same pointer, and
 * so are equal sets. */
struct label_set {
    const struct label *labels;
    uint32_t count;
};

/* Of the live blocks of a stack. */
struct block_ages {
    uint64_t growth_per_hour; /* in bytes; 0 unless it keeps growing */
    uint64_t mean_ms, oldest_ms;
};

struct profile_stack {
    const char *thread, *process; /* their names */
    uint32_t event;
    uint32_t scope; /* or NO_INDEX */
    uint32_t datum; /* or NO_INDEX */
    uint32_t depth;
    uint32_t *locations; /* leaf first; at least one */
    struct label_set labels;
    struct stack_totals totals;
    struct block_ages ages;
    bool has_shrunk; /* in a profile of what has changed: its totals are to be subtracted */
    /* In a slow call, at a lock's holder: that thread's id, or 0; and the call's own stack. */
    uint32_t holder;
    const struct profile_stack *waiter;
};

/* ---- Counters ---- */

struct profile_counter {
    const char *name;
    enum value_unit unit;
    struct counter_total total; /* of all threads */
};

/* ---- Scopes and threads ---- */

/* The part of a scope that ran on the threads of one name, in the processes of one name. */
struct scope_share {
    const char *thread, *process;
    struct scope_times times;
};

/* One path, with all threads merged. A scope comes right before its descendants. */
struct profile_scope {
    const char *name;
    uint32_t parent; /* or NO_INDEX */
    struct scope_times times;
    uint64_t abandoned;
    uint64_t max_ns; /* 0 if unknown */
    /* Ascending, and unevenly spaced. None if no call has finished, or if a filter has kept only
     * some of the threads that ran it. */
    struct latency_bucket *buckets;
    struct scope_share *shares;
    uint32_t bucket_count, share_count;
    struct counter_total *counters; /* one for each of the profile's */
    uint64_t slow_threshold_ns;     /* 0 unless PMCSDK_SLOW names it; the least, if logs differ */
    uint64_t slow_calls;            /* all that were over it, kept or not */
};

/* A live thread, or all the ended ones of one name. */
struct profile_thread {
    const char *name, *process;
    uint32_t tid; /* 0 if ended */
    uint64_t count;
    uint64_t cpu_ns;
    struct sample_counts counts[MAX_PROFILE_EVENTS];
    struct counter_total *counters; /* one for each of the profile's */
};

/* All the processes of one name. */
struct profile_process {
    const char *name;
    uint64_t threads, cpu_ns;
};

/* ---- Slow calls ---- */

/* One call that took longer than its scope's threshold. */
struct slow_call {
    uint32_t scope;
    uint64_t start_unix_ns;
    uint64_t total_ns, cpu_ns;
    const char *program, *process, *thread; /* the thread that it ended on */
    uint32_t pid, tid;
    bool
        was_suspended; /* as a task: it may have used other threads, and overlap this one's calls */
    bool lacks_parts;  /* it had more descendants than a call can follow */
    bool lacks_samples;      /* it outlasted the ring of recent samples, or had too many stacks */
    struct label_set labels; /* all that were on at any time during it, by their last values */
    struct slow_part *parts; /* in the order of the profile's scopes */
    /* Of any event, heaviest first; their totals are of this call alone. */
    struct profile_stack *stacks;
    uint32_t part_count, stack_count;
};

/* ---- Now ---- */

/* What a thread or a suspended task was doing. */
struct profile_activity {
    struct activity_facts facts;
    uint32_t pid, call_count;
    const struct open_call *calls;
    struct profile_stack stack; /* with the thread's name and the labels; it has no event */
};

/* 0 if it has no call of its own. */
static inline uint64_t oldest_open_ns(const struct profile_activity *activity)
{
    for (uint32_t i = 0; i < activity->call_count; i++)
        if (activity->calls[i].open_ns != OPEN_TIME_UNKNOWN)
            return activity->calls[i].open_ns;
    return 0;
}

/* ---- The timeline ---- */

/* A sample or a mark, with its time. */
struct moment {
    uint64_t unix_ns;
    const char *program;
    uint32_t pid, tid;
    uint32_t stack; /* NO_INDEX for a mark */
    uint64_t weight;
    uint64_t address;          /* of the data, or 0 */
    const char *thread, *text; /* of a mark */
    bool is_level;         /* `weight` is all of the event that `text` names; it has no thread */
    uint32_t more_samples; /* of the same stack, which it has been summed with */
};

static inline uint64_t running_cost_ns(const struct profiler_cost *cost)
{
    return excess(cost->threads_ns, cost->reports_ns) + cost->handlers_ns + cost->scopes_ns;
}

struct profile {
    const struct epoch *epoch; /* that it was made from, and whose texts it shares */
    const char *program;       /* of the busiest process */
    uint32_t pid;              /* likewise */
    uint32_t process_count;
    uint64_t start_unix_ns, duration_ns;
    uint64_t cpu_ns;    /* of the host's threads, by the kernel's clock */
    uint64_t queued_ns; /* for which they waited for a CPU */
    struct profiler_cost cost;
    struct resident resident;
    const char *filter;    /* what was kept, in words; NULL if everything */
    bool scopes_uncounted; /* a filter has left them their samples alone */
    bool is_tick_only;     /* some of its CPU time could be sampled by nothing but timers */
    bool is_served;        /* by the endpoint, which can be asked for more */
    const char *incident;  /* its reason; NULL for any other profile */
    uint64_t now_unix_ns;  /* when the activities were seen; 0 if they were not */

    const char **warnings;
    struct profile_event *events; /* none, in a log of counter readings */
    struct profile_counter *counters;
    struct profile_module *modules; /* the executable first */
    struct profile_function *functions;
    struct profile_location *locations;
    struct profile_datum *data;
    struct listing *listings;
    struct profile_stack *stacks; /* after the last come those that only `moments` refer to */
    struct profile_scope *scopes;
    struct profile_thread *threads;    /* busiest first */
    struct profile_process *processes; /* likewise */
    struct moment *moments;            /* in order for each process; only if a timeline is wanted */
    struct slow_call *slow_calls;      /* the slowest and the latest of each name; slowest first */
    struct profile_activity *activities; /* the crashed first, and then the oldest open call */
    uint32_t *stack_indices; /* by those of the epoch; NO_INDEX for one that is left out */
    uint32_t warning_count, event_count, counter_count, module_count, function_count,
        location_count, datum_count, stack_count, scope_count, thread_count, moment_count,
        slow_call_count, activity_count, process_name_count, listing_count;
};

/* Which of so many equal steps of that time a moment is in. */
static inline uint32_t step_of(const struct moment *moment, uint64_t start_unix_ns,
                               uint64_t duration_ns, uint32_t steps)
{
    return (uint32_t)min_u64(excess(moment->unix_ns, start_unix_ns) / (duration_ns / steps + 1),
                             steps - 1);
}

static inline uint64_t unsampled_in(const struct sample_counts *counts)
{
    return excess(counts->total, counts->sampled);
}

static inline bool is_cpu_time(const struct profile_event *event)
{
    return event->measure == MEASURES_CPU_TIME;
}

static inline bool is_elapsed_time(const struct profile_event *event)
{
    return event->measure == MEASURES_ELAPSED_TIME;
}

static inline bool is_of_heap(const struct profile_event *event)
{
    return event->measure >= MEASURES_ALLOCATED_BYTES && event->measure <= MEASURES_PEAK_BYTES;
}

static inline bool is_of_lock_waits(const struct profile_event *event)
{
    return event->measure == MEASURES_LOCK_WAITS;
}

/* Whether each thread has a total of it, which its samples stand for. */
static inline bool is_of_threads(const struct profile_event *event)
{
    return !is_of_heap(event) && !is_of_lock_waits(event);
}

static inline const char *unit_name(enum value_unit unit)
{
    return unit == UNIT_NS ? "ns" : unit == UNIT_BYTES ? "bytes" : "count";
}

/* A timer fires at the kernel's tick, so it misses or magnifies work that keeps step with that. The
 * number of samples then gives no bound on a share's error. */
static inline bool may_follow_the_tick(const struct profile *profile,
                                       const struct profile_event *event)
{
    return profile->is_tick_only && is_cpu_time(event) && event->counts.timer_samples != 0;
}

/* Whichever took more samples; NULL if neither took any. */
static inline const char *main_source_of(const struct sample_counts *counts)
{
    if (samples_in(counts) == 0)
        return NULL;
    return counts->perf_samples > counts->timer_samples ? "perf" : "timer";
}

/* The count, scaled up to all the time and to `calls` (0 outside scopes). False if it was not
 * counted at all. */
static inline bool counter_estimate(const struct counter_total *total, uint64_t calls,
                                    uint64_t *estimate)
{
    double scale = 1;

    *estimate = 0;
    if (total->running_ns == 0 && (total->enabled_ns != 0 || total->calls == 0))
        return false;
    if (total->running_ns < total->enabled_ns)
        scale = (double)total->enabled_ns / (double)total->running_ns;
    if (total->calls != 0 && total->calls < calls)
        scale *= (double)calls / (double)total->calls;
    *estimate = scale == 1 ? total->value : u64_of((double)total->value * scale);
    return true;
}

/* The innermost function at the top of a stack. */
static inline const struct profile_frame *leaf_of(const struct profile *profile,
                                                  const struct profile_stack *stack)
{
    return &profile->locations[stack->locations[0]].frames[0];
}

static inline const char *base_name(const char *path)
{
    const char *slash = __builtin_strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}
