/* One event, sampled on one thread. Everything here is signal-safe, and what can fail returns 0 or
 * -errno. The caller keeps two threads from using one sampler at once.
 *
 * Each overflow leaves a record in the sampler's ring and sends a signal. Signals do not queue, so
 * on any of them the handler drains every sampler that the thread has. On POWER the signal can come
 * some events late, and then only a record's `ip` says where its event was. */
#pragma once

#include "src/kern_iface/perf_handle.h"

/* All zeros is closed. */
struct sampler {
    struct perf_handle handles[MAX_CORE_PMUS]; /* they share the ring */
    struct perf_event_mmap_page *ring;
    uint64_t sample_type;
    uint64_t fixed_period; /* 0 if the kernel steers towards a rate */
    uint32_t generation;   /* the pmcsdk_fork_generation() that has the ring */

    /* Since it was opened, as far as the ring has been drained. */
    uint64_t lost;      /* samples that found the ring full */
    uint64_t throttles; /* times that the kernel paused it, for overflowing too often */
};

enum { MAX_BRANCHES = 32 };

struct sampler_record {
    uint64_t period;                  /* how many events it stands for */
    uint64_t ip;                      /* where the CPU was, which the signal may have left behind */
    uint64_t address;                 /* of the data; 0 if not asked for, or not given */
    uint64_t latency;                 /* in the PMU's unit, which is mostly cycles; 0 likewise */
    uintptr_t branches[MAX_BRANCHES]; /* the latest taken ones that are in the program */
    uint32_t mispredicted;            /* a bit for each of those */
    unsigned branch_count, kernel_depth;
    bool in_kernel; /* `ip` is not the program's */
    bool exact_ip;  /* the hardware vouches for `ip` */
};

/* Any thread may open it. `code` has passed pmcsdk_events_check_sampling(). It is silent until it
 * is started. -ENOBUFS if the ring would exceed the limit on locked memory. */
int pmcsdk_sampler_open(struct sampler *sampler, const struct event_code *code, pid_t tid,
                        int signo);
int pmcsdk_sampler_start(const struct sampler *sampler);

/* Whether the signal came from this sampler, which may have been closed since. */
bool pmcsdk_sampler_rang(const struct sampler *sampler, const siginfo_t *info);

/* Takes the oldest pending sample; false if there is none. Puts up to `capacity` of its kernel
 * frames in `kernel_frames`, innermost first. Makes no system call. */
bool pmcsdk_sampler_next(struct sampler *sampler, struct sampler_record *record,
                         uint64_t *kernel_frames, unsigned capacity);

/* Every event since the start, sampled or not. It works after the thread has ended too. */
int pmcsdk_sampler_total(const struct sampler *sampler, struct timed_count *total);

/* In a forked child, this abandons the copy and leaves the parent's sampler running. */
void pmcsdk_sampler_close(struct sampler *sampler);

/* A child that skipped the fork handlers has no ring. */
static inline bool sampler_is_open_here(const struct sampler *sampler)
{
    return sampler->ring != NULL && sampler->generation == pmcsdk_fork_generation();
}
