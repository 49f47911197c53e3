/* Events that are counted together, and read at once. Everything here is signal-safe, and what can
 * fail returns 0 or -errno. */
#pragma once

#include "src/base/allocations.h"
#include "src/kern_iface/perf_handle.h"

enum { MAX_GROUP_EVENTS = 8 };

enum group_reach {
    REACH_THREAD,      /* one thread of this process */
    REACH_THREADS,     /* and the threads that descend from it, from now on */
    REACH_THREAD_AFAR, /* one thread of another process, through any exec */
    REACH_COMMAND,     /* a process from its next exec, with all its threads and descendants */
};

/* Intel's TopDown metrics open only in a group that `slots` leads, and only read() gives them. */
enum topdown_role { TOPDOWN_NONE, TOPDOWN_SLOTS, TOPDOWN_METRIC };

/* What a code means on such a CPU, by tools/perf/Documentation/topdown.txt in the kernel's source.
 */
static inline enum topdown_role topdown_role_of(const struct perf_event_attr *attr)
{
    const uint64_t slots = 0x400, first_metric = 0x8000, metric_bits = 0x700;

    return attr->config == slots                           ? TOPDOWN_SLOTS
           : (attr->config & ~metric_bits) == first_metric ? TOPDOWN_METRIC
                                                           : TOPDOWN_NONE;
}

/* What the kernel calls a group. It cannot span PMUs, so there is one for each kind of core. */
struct group_chain {
    unsigned length;
    struct perf_handle handles[MAX_GROUP_EVENTS]; /* the first leads */
};

/* All zeros is closed. */
struct group {
    unsigned count;
    unsigned chain_count;
    uint32_t generation;               /* the pmcsdk_fork_generation() that opened it */
    uint8_t tallies[MAX_GROUP_EVENTS]; /* by member: an enum tally */
    uint8_t members[MAX_GROUP_EVENTS]; /* by place in a chain */
    struct group_chain chains[MAX_CORE_PMUS];
    struct perf_event_mmap_page *pages[MAX_GROUP_EVENTS]; /* by place; all or none */
};

/* Only the difference of two readings has a meaning. If `running_ns` grew as much as `enabled_ns`,
 * even by nothing, the counts are exact. If it grew less, scale those from TALLY_PERF by the ratio,
 * unless it stood still: then they were not counted. */
struct group_reading {
    uint64_t values[MAX_GROUP_EVENTS];
    uint64_t enabled_ns, running_ns;
};

/* Opens it stopped. A null code keeps its place in a reading, and stays 0. -EXDEV if the members
 * are for different kinds of core. Some kernels open a group that can never run, so the codes must
 * have passed one of the checks of events/event.h. */
int pmcsdk_group_open(struct group *group, const struct event_code *const *codes, unsigned count,
                      pid_t tid, enum group_reach reach);

/* Starts or stops the members that perf counts. The other tallies always run. */
int pmcsdk_group_run(const struct group *group, bool running);

/* For the counted thread alone. It makes no system call if every member has a counter that user
 * mode may read. Otherwise it makes one read() for each kind of core, after an fcntl() which proves
 * that the descriptor is still ours, and one call for each other source of tallies.
 * -EBADF if the host has closed a descriptor, or in a forked child. */
int pmcsdk_group_read(const struct group *group, struct group_reading *reading);

/* For any thread. It always asks the kernel, and reads only the members that perf counts. */
int pmcsdk_group_read_afar(const struct group *group, struct group_reading *reading);

/* In a forked child, this abandons the copy and leaves the parent's group running. */
void pmcsdk_group_close(struct group *group);

/* How often the calling thread, or the whole process, has left the CPU. */
struct switches {
    uint64_t waits, preemptions;
};

struct switches pmcsdk_switches(bool of_process);

static inline uint64_t switches_tally(struct switches switches, enum tally tally)
{
    return (tally != TALLY_PREEMPTIONS ? switches.waits : 0) +
           (tally != TALLY_WAITS ? switches.preemptions : 0);
}

static inline bool counts_allocations(enum tally tally)
{
    return tally == TALLY_ALLOCATED_BYTES || tally == TALLY_ALLOCATIONS;
}

static inline uint64_t allocations_tally(const struct allocation_counts *counts, enum tally tally)
{
    return tally == TALLY_ALLOCATIONS ? LOAD(counts->calls, RELAXED) : LOAD(counts->bytes, RELAXED);
}

/* The attribute that counts `asked` in a group of that reach, as its leader or not. */
void pmcsdk_group_describe(struct perf_event_attr *attr, const struct perf_event_attr *asked,
                           enum group_reach reach, bool leads);
