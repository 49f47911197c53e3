/* The events of a list, counted on some threads and added up. Not thread-safe. */
#pragma once

#include "src/base/arena.h"
#include "src/events/event.h"

struct counted_thread;

/* All zeros is closed. */
struct counter_set {
    const struct event_list *list;
    struct arena arena;
    struct counted_thread *threads;
    unsigned descriptors;
    bool may_miss_threads; /* they were starting all the time while it was opened */
};

/* These open it stopped, or leave it closed. The list has passed pmcsdk_events_check_counting(),
 * and outlasts the set. */
int pmcsdk_set_open(struct counter_set *set, const struct event_list *list, pid_t tid,
                    enum group_reach reach, struct error *error);
int pmcsdk_set_open_process(struct counter_set *set, const struct event_list *list,
                            struct error *error);

int pmcsdk_set_run(const struct counter_set *set, bool running);

/* Gives each event of the list its count, which stays 0 for those that perf does not count.
 * `on_its_thread` says that the caller is the one thread counted, and may read in user mode. */
int pmcsdk_set_read(const struct counter_set *set, bool on_its_thread, struct timed_count *counts);

/* The page through which the first thread reads an event in user mode, or NULL. */
const struct perf_event_mmap_page *pmcsdk_set_page(const struct counter_set *set, unsigned index);

/* In a forked child, this leaves the parent's counters running. */
void pmcsdk_set_close(struct counter_set *set);

/* For counts of different threads, or of different times. */
static inline void add_timed(struct timed_count *sum, struct timed_count more)
{
    sum->value += more.value;
    sum->enabled_ns += more.enabled_ns;
    sum->running_ns += more.running_ns;
}

/* The part of the time that it ran: 1 if it never waited, 0 if it never ran. */
double pmcsdk_share_of(struct timed_count count);

/* The value, scaled up to the whole time. Its share must be above 0. */
uint64_t pmcsdk_scaled(struct timed_count count);
