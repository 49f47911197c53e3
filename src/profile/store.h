/* The distinct stacks collected so far, and the latest samples, within the memory cap. Not
 * thread-safe.
 * Past the cap a sample loses the values of its labels first, then its frames, and then its thread
 * and scope, but never its weight. */
#pragma once

#include "src/base/table.h"
#include "src/capture/plan.h"
#include "src/capture/sample.h"

#include "src/modules/address_map.h"
#include "src/profile/label_store.h"

/* Besides the ids of modules, a location may have these. */
#define KERNEL_MODULE (UINT64_C(1) << 32)
#define FIRST_MAPPING (UINT64_C(2) << 32) /* plus the number of a mapping */
#define OF_DATA (UINT64_C(1) << 63)       /* a flag: it is not code */

/* Indices into `locations` follow it, leaf first. Has no padding. */
struct stack_key {
    struct thread_name thread;
    uint32_t scope_path;
    uint32_t event;
    uint32_t datum_1;  /* an index into `locations` plus one, or 0 */
    uint32_t labels_1; /* likewise, into the sets of labels */
};

struct stored_stack {
    struct stack_totals totals; /* the weight of a remainder may be negative, and cancel another */
    const struct stack_key *key;
    struct stored_stack *next; /* in the order of their numbers */
    uint32_t number;
    uint32_t depth; /* 0 if it has lost its frames */
};

struct timed_sample {
    uint64_t ticks;
    uint64_t weight;
    uint64_t address;
    struct stored_stack *stack;
    uint32_t tid;
    uint32_t slow_call;
    uint32_t chain; /* so many samples back is the last whose call has the same hash; or 0 */
    uint16_t latency;
    bool by_perf : 1, truncated : 1, is_slow : 1;
};

enum { LEAST_RECENT_SAMPLES = 256, CALL_CHAINS = 512 };

struct store {
    struct arena detail;    /* may fill five eighths of the cap */
    struct arena essential; /* may fill all of it */
    struct table locations; /* struct location */
    struct table stacks;    /* struct stack_key, then its frames -> struct stored_stack */
    struct table frameless; /* struct stack_key -> struct stored_stack */
    struct {
        struct stack_key key;
        struct stored_stack stack;
    } rest[MAX_SAMPLED_EVENTS];
    struct stored_stack *first, *last;
    uint32_t datum_count;
    struct label_store labels;

    /* A ring: sample number n is at n % recent_capacity. */
    struct timed_sample *recent;
    uint64_t recent_capacity, sample_count;
    struct arena recent_arena;
    uint64_t chain_ends[CALL_CHAINS];                       /* the number of a sample plus one */
    struct timed_sample least_recent[LEAST_RECENT_SAMPLES]; /* for a cap too small to share */
};

/* Empties a store that is in use or all zeros. */
void pmcsdk_store_reset(struct store *store, struct budget *budget);

/* `depth` is at most MAX_STORED_FRAMES. `datum` may be NULL. The sample's `stack` is filled in. */
enum { MAX_STORED_FRAMES = 384 };
void pmcsdk_store_add(struct store *store, struct stack_key key, const struct location *frames,
                      size_t depth, const struct location *datum, const struct label_list *labels,
                      struct timed_sample sample);

/* The recent samples that may be of a named call, from the last to arrive; NULL after the first. */
struct timed_sample *pmcsdk_store_last_of_call(const struct store *store, uint32_t slow_call);
struct timed_sample *pmcsdk_store_earlier_of_call(const struct store *store,
                                                  const struct timed_sample *sample);

/* Whether a sample from after that time may have left the recent ones. */
bool pmcsdk_store_has_lost_times(const struct store *store, uint64_t ticks);

/* A weight that no sample stands for. Past the cap it is left out, and so shows as unsampled. */
void pmcsdk_store_add_remainder(struct store *store, struct stack_key key,
                                const struct location *frames, size_t depth, uint64_t weight);

static inline void add_timed_sample(struct stack_totals *totals, const struct timed_sample *sample)
{
    totals->samples++;
    totals->perf_samples += sample->by_perf;
    totals->truncated += sample->truncated;
    totals->weight += sample->weight;
    totals->latency += sample->latency;
}
