/* The numbers that an epoch holds. Each struct is nothing but sums, so the macros of base/sums.h
 * add them up. A sum wraps around, and one that ends below zero counts as zero. */
#pragma once

#include "src/base/sums.h"

#define NO_INDEX UINT32_MAX

/* Stands for whatever was too light to keep apart: frames, a label, a thread's name or a scope. */
#define OTHER_TEXT "[other]"

/* A process has fewer of each at a time. */
enum { MAX_PROFILE_EVENTS = 16, MAX_PROFILE_COUNTERS = 32 };

/* The log has the values of these two enums. */
enum value_unit { UNIT_COUNT, UNIT_NS, UNIT_BYTES };

/* What an event's weight is. Reports go by this, and never by the event's name. */
enum measure {
    MEASURES_OCCURRENCES,
    MEASURES_CPU_TIME,     /* so its total is the CPU time of the threads */
    MEASURES_ELAPSED_TIME, /* of every thread, whether it runs or not */
    MEASURES_ALLOCATED_BYTES,
    MEASURES_LIVE_BYTES, /* at the end */
    MEASURES_PEAK_BYTES, /* live at the highest point */
    MEASURES_LOCK_WAITS, /* the time that other threads waited, at the stack of the lock's holder */
    MEASURES_BRANCHES, /* those that samples' branch stacks held; they have no callers and no total
                        */
};

/* What a thread can wait for that another thread holds. The log has these values too. */
enum awaited { AWAITS_NO_LOCK, AWAITS_MUTEX, AWAITS_RWLOCK, AWAITS_JOIN, AWAITED_KINDS };

/* How the values of two epochs of one process combine. All but sums are in model/levels.h. */
enum combine { COMBINE_SUM, COMBINE_MAX, COMBINE_LEVEL };

static inline enum combine combine_of(enum measure measure)
{
    return measure == MEASURES_LIVE_BYTES   ? COMBINE_LEVEL
           : measure == MEASURES_PEAK_BYTES ? COMBINE_MAX
                                            : COMBINE_SUM;
}

/* Weights are in the event's unit. */
struct stack_totals {
    uint64_t samples;
    uint64_t perf_samples, truncated; /* of those */
    uint64_t weight;
    uint64_t latency; /* of all its accesses, in cycles; 0 if the CPU gives none */
    /* The part that was sampled inside slow calls, whether or not those were kept. */
    uint64_t slow_samples, slow_weight;
    uint64_t
        objects; /* the blocks that a weight in bytes stands for; or the waits for locks seen */
    uint64_t variance; /* of that weight, in KiB squared */
};

/* How well one event was sampled. */
struct sample_counts {
    uint64_t timer_samples, perf_samples;
    uint64_t dropped;
    uint64_t sampled; /* the weight of the samples */
    uint64_t total;   /* all that there was to sample, by the kernel's clock or counter */
};

/* `value` is only what was counted while the counter ran; counter_estimate() scales it. */
struct counter_total {
    uint64_t value;
    uint64_t enabled_ns, running_ns;
    uint64_t calls; /* in a scope, those that were measured */
};

struct scope_times {
    uint64_t calls;
    uint64_t total_ns, self_ns, cpu_ns;
};

struct latency_bucket {
    uint64_t ns; /* its middle */
    uint64_t calls;
};

/* What profiling took. */
struct profiler_cost {
    uint64_t threads_ns; /* the CPU time of our own threads and helpers */
    uint64_t signals;
    uint64_t handlers_ns, scopes_ns; /* parts of the host's CPU time */
    uint64_t reports_ns; /* the part of `threads_ns` that went to reports and their names */
};

/* The log has these values too. */
enum resident_part {
    RESIDENT_HEAP,      /* live blocks */
    RESIDENT_ALLOCATOR, /* what the allocator holds beyond those */
    RESIDENT_MAPPINGS,  /* the program's own anonymous mappings, and its variables */
    RESIDENT_STACKS,
    RESIDENT_FILES,
    RESIDENT_SHARED,
    RESIDENT_PROFILER,
    RESIDENT_UNKNOWN, /* all anonymous memory, where its pages cannot be seen */
    RESIDENT_PARTS
};

/* They add up to the kernel's figure. All zeros if it was not read. */
struct resident {
    uint64_t bytes[RESIDENT_PARTS];
};

/* Rounds, and stops at the ends of the range. */
static inline uint64_t u64_of(double value)
{
    const double half_up = value + 0.5;
    return half_up >= 0x1p63 ? INT64_MAX : half_up > 0 ? (uint64_t)half_up : 0;
}

/* Keeps eleven bits of a bucket's middle, so that runs whose clocks differ share their buckets. */
static inline uint64_t bucket_ns_near(uint64_t ns)
{
    const uint64_t step = UINT64_C(1) << excess(64 - (uint64_t)__builtin_clzll(ns | 1), 11);
    return (ns + step / 2) & ~(step - 1);
}

static inline uint64_t samples_in(const struct sample_counts *counts)
{
    return counts->timer_samples + counts->perf_samples;
}
