/* What the profiler keeps for each thread of the host, and for all of them. */
#pragma once

#include "src/capture/counter_periods.h"
#include "src/capture/counter_policy.h"
#include "src/capture/plan.h"
#include "src/capture/questions.h"
#include "src/capture/ring.h"
#include "src/capture/sample.h"
#include "src/capture/sample_context.h"
#include "src/capture/scope_tree.h"
#include "src/capture/waits.h"
#include "src/kern_iface/chunks.h"
#include "src/kern_iface/perf_sampler.h"
#include "src/kern_iface/source.h"

#include <pmcsdk/pmcsdk.h>

enum { MAX_THREADS = 65536, RING_BYTES_PER_HZ = 16 * sizeof(void *) };

enum thread_life { THREAD_FREE, THREAD_STARTING, THREAD_LIVE, THREAD_ENDED };

/* How one event was sampled on one thread. */
struct event_tally {
    /* What no epoch has yet. */
    uint64_t samples[SAMPLE_SOURCES];
    uint64_t sampled, dropped;

    uint64_t dropped_base, total_base;       /* readings of the struct thread_event */
    uint64_t earlier_sampled, earlier_total; /* what the profile's epochs have */
};

/* The collector's account of a thread. Each base is a reading up to which epochs have all. */
struct thread_tally {
    uint64_t serial;           /* 0 until an epoch has the thread's beginning */
    bool is_listed, has_ended; /* by some epoch of this profile */
    struct thread_name name;
    uint64_t cpu_base_ns, queued_base_ns;
    struct group_reading counted_base;
    struct event_tally events[MAX_SAMPLED_EVENTS];
    uint64_t drain_end;
    struct thread_state *next_to_drain;
};

/* One of the plan's events, on one thread. For `cpu`, only `dropped` is in use. */
struct thread_event {
    /* Guarded by the registry's lock. */
    unsigned descriptors; /* 0 while it is closed */
    int former_fd;        /* to recognize a late signal */
    uint64_t closed_total;
    shared_u64 total; /* as last read, with that of earlier samplers */

    /* The handler's while the thread is armed. */
    struct sampler sampler;
    uint32_t host_end; /* in its ring */
    uint32_t own_streak;
    shared_u64 dropped;
    shared_u64 left_out; /* the weight that a filter refused, or that the handler caused */
};

/* What a thread measures of itself, in its handler. A review reads the first two. */
struct habit_meter {
    shared_u64 run_ns; /* between two switches, on average; 0 until it is known */
    bool faults_often;
    uint64_t ns_to_next;
    uint64_t cpu_ns, switches, faults; /* at the last measure */
};

struct thread_review {
    uint64_t cpu_ns; /* at the last pass; 0 until it is first armed */
    uint64_t ran_ns; /* when it was last seen to have run */
    bool is_young;   /* still in the turn that it was born into */
    struct tick_evidence evidence;
    enum tick_verdict places;
    struct turns turns, audits;
    bool is_audited, is_due_for_audit;
};

/* Lives as long as its thread, across stops and starts: the thread's alternate signal stack and its
 * open scopes are in here. Its fields are grouped by who may touch them, not by size. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct thread_state {
    struct scope_tree scopes; /* first, so that one thread-local pointer leads to both */

    /* Guarded by the registry's lock. */
    uint32_t index;
    int life; /* enum thread_life */
    pid_t tid;
    bool attached;           /* the thread has a pointer to this; it may set that in the handler */
    bool reports_exit;       /* otherwise the service thread must notice it */
    shared_u64 cpu_ns;       /* at its end, or when last seen */
    shared_u64 seen_name[2]; /* likewise; words, because a dump may read them meanwhile */
    struct thread_state *next_ended;
    void *(*start_routine)(void *); /* NULL unless we saw it being created */
    void *start_argument;
    size_t stack_bytes;
    bool is_stalled; /* it stayed in its handler when it was disarmed */
    struct thread_review review;

    /* The handler's while `armed`; others clear that and wait for `in_handler` to fall. */
    bool armed, in_handler;
    bool changes_clock; /* likewise, but keeps the handler from CPU time alone */
    int signo;
    struct source timer, counter;
    unsigned odds; /* of the counter's turns; 0 while user time is the timer's to sample */
    struct counter_periods periods;
    struct question *questions[QUESTIONS_PER_THREAD];

    /* The handler's own. */
    uint64_t random;
    unsigned counter_misses;
    bool counter_was_heard; /* a review clears it */
    uint64_t counted_ns;    /* by the counter, since the timer's last signal */
    struct habit_meter habits;
    bool compares_places; /* a review sets it */
    struct place_evidence places;
    uint64_t ns_to_name;
    struct thread_name name;
    struct stack_bounds bounds;
    /* Its own, once it is attached; and what they were then. */
    const struct allocation_counts *allocations;
    struct allocation_counts earlier_allocations;

    struct wait_place wait; /* the thread writes it, and an inspector reads it */

    struct thread_event events[MAX_SAMPLED_EVENTS];

    struct thread_counters counters;
    /* Guarded by the registry's lock: all that those have counted, up to the last reading. */
    unsigned counter_descriptors;
    struct group_reading last_reading;
    struct shared_reading counted;
    bool was_counted;

    struct ring ring;
    uint64_t ring_words; /* that it may grow to */
    bool pending;        /* on the list of rings to drain */
    struct thread_state *next_pending;
    struct thread_tally tally;

    stack_t own_altstack;
    stack_t hidden_altstack; /* the host's, if it was too small to use and ours stands in */

    /* Not cleared on reuse. */
    struct stack stack;
    uint64_t kernel_frames[MAX_KERNEL_FRAMES];
    struct live_view live;
    struct sample_context context;
};

struct capture {
    bool running;
    int backend; /* PMCSDK_BACKEND_ */
    int signo;   /* 0 while the host has left us none */
    struct plan plan;
    bool changes_plan; /* no thread is armed meanwhile; the registry's lock guards it */
    bool counters_allowed;
    bool host_has_altstack;       /* on some thread, now or earlier */
    bool has_review_requests;     /* in some slot */
    struct thread_state *pending; /* a stack that handlers push and the collector takes whole */
    uintptr_t unlearnt_pc;        /* whose rule a thread has missed; or 0 */
    struct budget memory;

    /* A thread that has no pointer to its state finds it here, without a lock. */
    uint32_t slots_used;
    struct chunks slots;
};

extern struct capture pmcsdk_capture;
extern struct rule_cache *pmcsdk_rules; /* NULL until the first start */

struct thread_slot {
    pid_t tid; /* 0 unless the thread is live */
    bool wants_review;
    struct thread_state *thread;
};

static const struct chunk_shape slot_shape = {sizeof(struct thread_slot), 256};

/* Every index below this has a slot and a lifetime. */
static inline uint32_t slot_count(void)
{
    return LOAD(pmcsdk_capture.slots_used, ACQUIRE); /* pairs with pmcsdk_thread_pool_take() */
}

static inline struct thread_slot *slot_at(uint32_t index)
{
    return (struct thread_slot *)chunks_find(&pmcsdk_capture.slots, slot_shape, index);
}

static inline pid_t slot_tid(uint32_t index)
{
    return LOAD(slot_at(index)->tid, ACQUIRE); /* pairs with the registry's store */
}

static inline struct thread_state *slot_thread(uint32_t index)
{
    return LOAD(slot_at(index)->thread, ACQUIRE); /* pairs with pmcsdk_thread_pool_take() */
}

/* Set once a thread has reported its exit; it is never attached again. */
extern THREAD_LOCAL bool pmcsdk_thread_has_left;

/* NULL until the thread is attached. */
static inline struct thread_state *this_thread(void)
{
    struct pmcsdk_inline_tree *tree = pmcsdk_inline_this_tree;
    return tree != &pmcsdk_no_tree ? (struct thread_state *)tree : NULL;
}

/* The live thread with that id, or NULL. Signal-safe. */
struct thread_state *pmcsdk_thread_find(pid_t tid);

/* Makes `thread` the calling thread's. `altstack` is the one that it has; returns whether that was
 * changed and must be installed. Signal-safe. */
bool pmcsdk_thread_adopt(struct thread_state *thread, stack_t *altstack);

/* Puts ours in place of an alternate stack that is missing, or too small for even one signal. */
bool pmcsdk_thread_choose_altstack(struct thread_state *thread, stack_t *altstack);

/* The least that an alternate stack needs for our signal; set before any thread is armed. */
extern size_t pmcsdk_least_altstack_bytes;

/* The next number of the thread's own random sequence, below `bound`. */
static inline uint64_t thread_random(struct thread_state *thread, uint64_t bound)
{
    return mix_bits(++thread->random) % bound;
}
