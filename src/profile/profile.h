/* A profile: plain data that every format is a function of. All of it lives in one arena, and its
 * parts refer to one another by index. Text may hold any bytes. */
#pragma once

#include "src/base/util.h"

#define NO_INDEX UINT32_MAX

struct profile_module {
    const char *path;
    const char *build_id; /* hexadecimal, or "" */
    uint64_t bias;
    uint64_t code_start, code_end, code_file_offset;
    bool all_named; /* every location in it has a function's name */
    bool has_lines;
};

struct profile_function {
    const char *name;        /* readable */
    const char *linker_name; /* mangled, in C++ */
    uint32_t module;         /* or NO_INDEX */
    bool is_named;           /* otherwise the name is "module+0xSTART", or a mark in brackets */
};

struct profile_frame {
    uint32_t function;
    uint32_t line;    /* or 0 */
    const char *file; /* or NULL */
};

/* What a location without a module stands for; this is then its address. */
enum profile_mark {
    MARK_UNKNOWN,   /* code in no file that we saw */
    MARK_OTHER,     /* stacks past the memory cap */
    MARK_UNSAMPLED, /* the time of short threads that no sample caught */
    MARK_TRUNCATED, /* the missing root of a stack */
};

struct profile_location {
    uint64_t address; /* in the module's file, inside an instruction */
    uint32_t module;  /* or NO_INDEX */
    uint32_t frame_count;
    struct profile_frame *frames; /* the innermost inlined function first; at least one */
};

struct profile_stack {
    const char *thread;
    uint32_t scope; /* or NO_INDEX */
    uint32_t depth;
    uint32_t *locations; /* leaf first */
    uint64_t samples;
    uint64_t weight_ns;
};

struct latency_bucket {
    uint64_t ns; /* its middle */
    uint64_t calls;
};

/* One path, with all threads merged. Parents come before their children. */
struct profile_scope {
    const char *name;
    uint32_t parent; /* or NO_INDEX */
    uint32_t bucket_count;
    struct latency_bucket *buckets; /* ascending; none if no call has finished */
    uint64_t calls, abandoned;
    uint64_t total_ns, self_ns, cpu_ns, max_ns;
};

struct sample_counts {
    uint64_t timer_samples, perf_samples;
    uint64_t dropped;
    uint64_t sampled_ns;
    uint64_t cpu_ns; /* by the kernel's clock */
};

/* A live thread, or all the ended ones of one name. */
struct profile_thread {
    const char *name;
    uint32_t tid; /* 0 if ended */
    uint64_t count;
    struct sample_counts counts;
};

struct profile {
    const char *program;
    uint32_t pid;
    uint64_t start_unix_ns, duration_ns;
    uint64_t period_ns;
    struct sample_counts counts;
    uint64_t truncated;       /* samples */
    uint64_t profiler_cpu_ns; /* of our own threads */

    const char **warnings;
    struct profile_module *modules; /* the executable first */
    struct profile_function *functions;
    struct profile_location *locations;
    struct profile_stack *stacks;
    struct profile_scope *scopes;
    struct profile_thread *threads; /* busiest first */
    uint32_t warning_count, module_count, function_count, location_count, stack_count, scope_count,
        thread_count;
};

static inline uint64_t samples_in(const struct sample_counts *counts)
{
    return counts->timer_samples + counts->perf_samples;
}

static inline uint64_t unsampled_ns_in(const struct sample_counts *counts)
{
    return excess(counts->cpu_ns, counts->sampled_ns);
}

/* Whichever took more samples; NULL if neither took any. */
static inline const char *main_source_of(const struct sample_counts *counts)
{
    if (samples_in(counts) == 0)
        return NULL;
    return counts->perf_samples > counts->timer_samples ? "perf" : "timer";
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
