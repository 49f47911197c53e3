/* A perf event's descriptor and its mapping. Everything here is signal-safe, and what can fail
 * returns 0 or -errno. None of it asks whether a seccomp filter is on: see perf_access.h. */
#pragma once

#include "src/kern_iface/fork_generation.h"
#include "src/kern_iface/sys.h"

#include <linux/perf_event.h>

enum { MAX_CORE_PMUS = 4 };

/* Where a count comes from. All but the first need no permission and no descriptor. */
enum tally {
    TALLY_PERF,
    TALLY_CPU_NS,
    TALLY_SWITCHES,
    TALLY_WAITS,
    TALLY_PREEMPTIONS,
    TALLY_ALLOCATED_BYTES,
    TALLY_ALLOCATIONS,
    TALLY_NONE
};

/* What to ask of the kernel for one event. */
struct event_code {
    enum tally tally;
    unsigned pmus;                 /* more than one where the CPU has several kinds of core */
    uint32_t cores[MAX_CORE_PMUS]; /* the type of each core PMU; 0 if it takes no core's counter */
    struct perf_event_attr attrs[MAX_CORE_PMUS];
    uint64_t user_read_config1; /* what this PMU wants in config1 to allow reads in user mode */
};

/* A count, and for how long the event was wanted and really had a counter. */
struct timed_count {
    uint64_t value, enabled_ns, running_ns;
};

/* All zeros is closed. */
struct perf_handle {
    int fd;      /* outlasts its closing, to recognize a late signal */
    uint64_t id; /* proves that the descriptor is still the one that we opened */
};

/* The compiler would call memcpy() for an assignment. */
static inline void copy_attr(struct perf_event_attr *to, const struct perf_event_attr *from)
{
    for (size_t i = 0; i < sizeof *to; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
}

/* `cpu` and `leader_fd` may be -1. Unless `signo` is 0, each overflow sends it to thread `tid`. */
int pmcsdk_perf_open(struct perf_handle *handle, const struct perf_event_attr *attr, pid_t tid,
                     int cpu, int leader_fd, int signo);

/* The host may close our descriptor and reuse its number, so these give -EBADF and touch nothing
 * unless it is still ours. The read is for events that do not signal, and returns the bytes read;
 * the number may have gone to another such event, so compare the id in the data. */
int pmcsdk_perf_control(const struct perf_handle *handle, unsigned long request, uintptr_t value);
long pmcsdk_perf_read(const struct perf_handle *handle, void *data, size_t bytes);
bool pmcsdk_perf_is_ours(const struct perf_handle *handle);

/* `inherited` says that this is a forked child's copy: the parent's event then keeps running. */
void pmcsdk_perf_close(struct perf_handle *handle, bool inherited);

/* Maps the control page and `data_pages` of ring, which is 0 or a power of two, and touches them
 * so that using them causes no fault. -ENOBUFS if the limit on locked memory forbids it.
 * A forked child does not have the mapping. */
int pmcsdk_perf_map(const struct perf_handle *handle, unsigned data_pages,
                    struct perf_event_mmap_page **page);
void pmcsdk_perf_unmap(struct perf_event_mmap_page *page);
