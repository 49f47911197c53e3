#include "src/events/generic.h"

#include "src/events/syntax.h"

#include <stdio.h>
#include <string.h>

#define HARDWARE(code) TALLY_PERF, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##code
#define SOFTWARE(code) TALLY_PERF, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##code
#define NOT_PERF(tally) tally, PERF_TYPE_MAX, 0

static const struct generic_event plain_events[] = {
    {"cpu", NULL, "CPU time, in user mode and the kernel; needs no permission",
     NOT_PERF(TALLY_CPU_NS), NULL},
    {"wall", NULL, "all of each thread's time, running or waiting; only for sampling",
     NOT_PERF(TALLY_NONE), NULL},
    {"mutex", NULL,
     "time that threads waited for a lock, by what its holder did; only for sampling",
     NOT_PERF(TALLY_NONE), NULL},
    {"heap", NULL, "bytes that are live, by who allocated them; only for sampling",
     NOT_PERF(TALLY_NONE), NULL},
    {"heap-peak", NULL, "bytes that were live at the highest point; comes with heap",
     NOT_PERF(TALLY_NONE), NULL},
    {"allocs", NULL, "bytes allocated; comes with heap, and is exact in scopes",
     NOT_PERF(TALLY_ALLOCATED_BYTES), NULL},
    {"alloc-calls", NULL, "allocations; comes with allocs in scopes", NOT_PERF(TALLY_ALLOCATIONS),
     NULL},
    {"task-clock", NULL, "CPU time, by perf's clock", SOFTWARE(TASK_CLOCK), NULL},
    {"cpu-clock", NULL, "CPU time, by perf's timer for each CPU", SOFTWARE(CPU_CLOCK), NULL},
    {"page-faults", "faults", "page faults", SOFTWARE(PAGE_FAULTS), NULL},
    {"minor-faults", NULL, "page faults that needed no I/O", SOFTWARE(PAGE_FAULTS_MIN), NULL},
    {"major-faults", NULL, "page faults that waited for I/O", SOFTWARE(PAGE_FAULTS_MAJ), NULL},
    {"context-switches", "cs", "times that a thread left the CPU; needs no permission",
     TALLY_SWITCHES, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, NULL},
    {"voluntary-switches", NULL, "context switches to wait for something", NOT_PERF(TALLY_WAITS),
     NULL},
    {"involuntary-switches", NULL, "context switches by preemption", NOT_PERF(TALLY_PREEMPTIONS),
     NULL},
    {"cpu-migrations", "migrations", "moves to another CPU, which only kernel mode sees",
     SOFTWARE(CPU_MIGRATIONS), NULL},
    {"cgroup-switches", NULL, "switches to another cgroup, which only kernel mode sees",
     SOFTWARE(CGROUP_SWITCHES), NULL},
    {"alignment-faults", NULL, "misaligned accesses that the kernel mended",
     SOFTWARE(ALIGNMENT_FAULTS), NULL},
    {"emulation-faults", NULL, "instructions that the kernel emulated", SOFTWARE(EMULATION_FAULTS),
     NULL},

    {"cycles", "cpu-cycles, unhalted-cycles", "cycles while the core is not halted",
     HARDWARE(CPU_CYCLES), "cpu_cycles"},
    {"instructions", NULL, "instructions retired", HARDWARE(INSTRUCTIONS), "inst_retired"},
    {"cache-references", NULL, "cache accesses, mostly to the last level",
     HARDWARE(CACHE_REFERENCES), "l1d_cache"},
    {"cache-misses", NULL, "misses of that cache", HARDWARE(CACHE_MISSES), "l1d_cache_refill"},
    {"branches", "branch-instructions", "branches retired", HARDWARE(BRANCH_INSTRUCTIONS),
     "br_retired"},
    {"branch-misses", "branch-mispredicts", "branches mispredicted", HARDWARE(BRANCH_MISSES),
     "br_mis_pred"},
    {"bus-cycles", NULL, "cycles of the bus's clock", HARDWARE(BUS_CYCLES), "bus_cycles"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", "cycles with no instruction to issue",
     HARDWARE(STALLED_CYCLES_FRONTEND), "stall_frontend"},
    {"stalled-cycles-backend", "idle-cycles-backend", "cycles with no room to issue one",
     HARDWARE(STALLED_CYCLES_BACKEND), "stall_backend"},
    {"ref-cycles", NULL, "cycles at a rate that frequency scaling does not change",
     HARDWARE(REF_CPU_CYCLES), NULL},
};

/* A cache event is CACHE[-OPERATION][-RESULT]. The rows are in the order of perf's codes, and the
 * first word of each is the usual one. */
static const struct {
    const char *words;
    const char *description;
    unsigned operations; /* as a set */
    const char *miss_alias;
} caches[] = {
    {"L1-dcache,l1-d,l1d,L1-data", "in the level 1 data cache", 7, "dc-misses"},
    {"L1-icache,l1-i,l1i,L1-instruction", "in the level 1 instruction cache", 5, "ic-misses"},
    {"LLC,L2", "in the last level of cache", 7, NULL},
    {"dTLB,d-tlb,Data-TLB", "in the data TLB", 7, NULL},
    {"iTLB,i-tlb,Instruction-TLB", "in the instruction TLB", 1, NULL},
    {"branch,bpu,btb,bpc", "in the branch predictor", 1, NULL},
    {"node", "in the memory of the local NUMA node", 7, NULL},
};
static const char *const operations[] = {"load,loads,read", "store,stores,write",
                                         "prefetch,prefetches,speculative-read,speculative-load"};
static const char *const results[] = {"refs,Reference,ops,access", "misses,miss"};

enum { WAYS_PER_CACHE = COUNT_OF(operations) * COUNT_OF(results) };

/* If `*name` begins with one of the words, moves it past that and the '-' after it. */
static bool take_word(const char **name, const char *words)
{
    for (struct term word; pmcsdk_next_term(&words, ',', &word);) {
        if (!pmcsdk_starts_with_word(*name, word.key))
            continue;
        const char *rest = *name + strlen(word.key);
        if (rest[0] == '\0' || (rest[0] == '-' && rest[1] != '\0')) {
            *name = rest + (rest[0] == '-');
            return true;
        }
    }
    return false;
}

/* The row whose word comes next, or 0 if none does. */
static unsigned take_choice(const char **name, const char *const *rows, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        if (take_word(name, rows[i]))
            return i;
    return 0;
}

static bool cache_event(unsigned cache, unsigned operation, unsigned misses,
                        struct generic_event *event)
{
    static const char *const endings[][2] = {
        {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

    *event = (struct generic_event){
        .aliases = operation == 0 && misses ? caches[cache].miss_alias : NULL,
        .description = caches[cache].description,
        .type = PERF_TYPE_HW_CACHE,
        .config = cache | operation << 8 | misses << 16,
    };
    (void)snprintf(event->name, sizeof event->name, "%.*s-%s",
                   (int)strcspn(caches[cache].words, ","), caches[cache].words,
                   endings[operation][misses]);
    return (caches[cache].operations >> operation & 1) != 0;
}

static bool find_cache_event(const char *name, struct generic_event *event)
{
    for (unsigned cache = 0; cache < COUNT_OF(caches); cache++) {
        const char *rest = name;

        if (!take_word(&rest, caches[cache].words))
            continue;
        const unsigned operation = take_choice(&rest, operations, COUNT_OF(operations));
        const unsigned misses = take_choice(&rest, results, COUNT_OF(results));
        return *rest == '\0' && cache_event(cache, operation, misses, event);
    }
    return false;
}

bool pmcsdk_generic_at(unsigned index, struct generic_event *event)
{
    if (index < COUNT_OF(plain_events)) {
        *event = plain_events[index];
        return true;
    }
    index -= COUNT_OF(plain_events);
    for (unsigned i = 0; i < COUNT_OF(caches) * WAYS_PER_CACHE; i++) {
        const unsigned cache = i / WAYS_PER_CACHE, operation = i % WAYS_PER_CACHE / 2;

        if ((caches[cache].operations >> operation & 1) != 0 && index-- == 0)
            return cache_event(cache, operation, i % 2, event);
    }
    return false;
}

bool pmcsdk_generic_find(const char *name, struct generic_event *event)
{
    for (unsigned i = 0; pmcsdk_generic_at(i, event); i++) {
        const char *rest = name;

        if (pmcsdk_same_word(name, event->name) ||
            (event->aliases != NULL && take_word(&rest, event->aliases) && *rest == '\0'))
            return true;
    }
    return find_cache_event(name, event);
}

bool pmcsdk_generic_of(uint32_t type, uint64_t config, struct generic_event *event)
{
    for (unsigned i = 0; type != PERF_TYPE_MAX && pmcsdk_generic_at(i, event); i++)
        if (event->type == type && event->config == config)
            return true;
    return false;
}
