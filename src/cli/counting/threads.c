#include "src/cli/counting/threads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A thread may be kept off the CPU between its exit and its last counts. */
#define PATIENCE_NS NS_PER_S

struct thread {
    struct thread *next_spare;
    char name[THREAD_NAME_BYTES];
    struct switches switches;
    uint64_t lost_at_birth;
    unsigned last_counts; /* that have come */
    struct counts last;
    struct counts sliced; /* the sum of its slices */
    bool missed_a_slice;
};

static struct thread **slot_of(struct threads *threads, pid_t tid)
{
    struct table_entry *entry = pmcsdk_table_intern(&threads->by_tid, &tid, sizeof tid);
    return entry != NULL ? entry_value(entry) : NULL;
}

/* NULL for want of memory. */
static struct thread *thread_of(struct threads *threads, pid_t tid)
{
    struct thread **slot = slot_of(threads, tid), *thread = threads->spare;

    if (slot == NULL || *slot != NULL)
        return slot != NULL ? *slot : NULL;
    if (thread != NULL)
        threads->spare = thread->next_spare;
    else if ((thread = ARENA_NEW(&threads->arena, struct thread, 1)) == NULL)
        return NULL;
    *thread = (struct thread){.lost_at_birth = threads->taps.lost};
    threads->living++;
    return *slot = thread;
}

static void forget(struct threads *threads, pid_t tid)
{
    struct thread **slot = slot_of(threads, tid);

    (*slot)->next_spare = threads->spare;
    threads->spare = *slot;
    *slot = NULL;
    threads->living--;
}

/* ---- What comes in ---- */

static void queue_notice(const struct notice *notice, void *argument)
{
    struct threads *threads = argument;
    pmcsdk_buffer_add(&threads->waiting, notice, sizeof *notice);
}

static void add_last_count(pid_t tid, unsigned event, struct timed_count count, void *argument)
{
    struct thread *thread = thread_of(argument, tid);

    if (thread == NULL)
        return;
    const struct timed_count other_cpus = thread->last.of[event];
    thread->last_counts++;
    set_count(&thread->last, event,
              (struct timed_count){other_cpus.value + count.value, 0,
                                   other_cpus.running_ns + count.running_ns});
}

/* ---- What goes out ---- */

/* getrusage() knows nothing of another process's threads, so their switches are counted here. */
static void set_tallies(const struct event_list *list, struct switches switches,
                        struct counts *counts)
{
    for (unsigned i = 0; i < list->count; i++)
        if (list->events[i].kind == EVENT_RUSAGE && list->events[i].refusal == 0)
            set_count(counts, i,
                      (struct timed_count){
                          .value = switches_tally(switches, list->events[i].code.tally)});
}

static bool has_lost_nothing(const struct threads *threads, const struct thread *thread)
{
    return thread->lost_at_birth == threads->taps.lost;
}

static void report_exit(struct threads *threads, struct thread *thread, struct reading reading)
{
    if (thread->last_counts != threads->taps.counter_count)
        thread->last.known = 0;
    taps_mend_times(threads->run, thread->last.of);
    if (has_lost_nothing(threads, thread))
        set_tallies(threads->run->list, thread->switches, &thread->last);
    reading.occasion = LOG_EXIT;
    reading.life = &thread->last;
    if (threads->run->with_exits)
        threads->report(&reading, threads->argument);
    forget(threads, reading.tid);
}

static void report_switch(struct threads *threads, struct thread *thread,
                          const struct notice *notice, struct reading reading)
{
    struct counts slice = {0};

    thread->switches.preemptions += notice->leaves && notice->preempted;
    thread->switches.waits += notice->leaves && !notice->preempted;
    thread->missed_a_slice |= notice->leaves && !notice->has_slice;
    for (unsigned i = 0; notice->has_slice && i < threads->taps.sliced_count; i++) {
        const unsigned event = threads->taps.sliced[i];
        const struct timed_count gain = notice->slice[i], sum = thread->sliced.of[event];

        set_count(&slice, event, gain);
        set_count(&thread->sliced, event,
                  (struct timed_count){sum.value + gain.value, sum.enabled_ns + gain.enabled_ns,
                                       sum.running_ns + gain.running_ns});
    }
    reading.occasion = notice->leaves ? LOG_SWITCH_OUT : LOG_SWITCH_IN;
    reading.preempted = notice->preempted;
    reading.slice = notice->has_slice ? &slice : NULL;
    if (notice->has_slice && !thread->missed_a_slice && has_lost_nothing(threads, thread))
        reading.life = &thread->sliced;
    if (threads->run->with_switches)
        threads->report(&reading, threads->argument);
}

static void take_name_of(struct threads *threads, pid_t parent_tid, struct thread *thread)
{
    struct thread **parent = slot_of(threads, parent_tid);

    if (parent != NULL && *parent != NULL)
        memmove(thread->name, (*parent)->name, sizeof thread->name);
}

/* False if it must wait. */
static bool handle(struct threads *threads, const struct notice *notice, uint64_t until_ns)
{
    struct thread *thread = thread_of(threads, notice->tid);

    if (thread == NULL)
        return true;
    const struct reading reading = {.time_ns = excess(notice->time_ns, threads->run->start_ns),
                                    .pid = notice->pid,
                                    .tid = notice->tid,
                                    .thread = thread->name};
    if (notice->type == PERF_RECORD_FORK)
        take_name_of(threads, notice->parent_tid, thread);
    else if (notice->type == PERF_RECORD_COMM)
        memcpy(thread->name, notice->name, sizeof thread->name);
    else if (notice->type == PERF_RECORD_SWITCH)
        report_switch(threads, thread, notice, reading);
    else if (thread->last_counts < threads->taps.counter_count &&
             until_ns - notice->time_ns < PATIENCE_NS)
        return false;
    else
        report_exit(threads, thread, reading);
    return true;
}

static int compare_notices(const void *a, const void *b)
{
    const struct notice *first = a, *second = b;

    return first->time_ns != second->time_ns ? compare_u64(first->time_ns, second->time_ns)
                                             : compare_u64(first->number, second->number);
}

static void advance(struct threads *threads, uint64_t until_ns)
{
    const struct tap_reader reader = {queue_notice, add_last_count, threads};

    taps_drain(&threads->taps, &reader);
    struct notice *notices = (struct notice *)threads->waiting.data;
    const size_t count = threads->waiting.size / sizeof *notices;
    size_t done = 0;

    if (count == 0)
        return;
    qsort(notices, count, sizeof *notices, compare_notices);
    while (done < count && notices[done].time_ns < until_ns &&
           handle(threads, &notices[done], until_ns))
        done++;
    threads->waiting.size -= done * sizeof *notices;
    memmove(notices, notices + done, threads->waiting.size);
}

/* What happened before the last poll has surely been written by now, on every CPU. */
void threads_poll(void *argument)
{
    struct threads *threads = argument;
    const uint64_t now_ns = sys_clock_ns(CLOCK_MONOTONIC);

    advance(threads, threads->last_poll_ns);
    threads->last_poll_ns = now_ns;
}

void threads_finish(struct threads *threads)
{
    advance(threads, UINT64_MAX);
    if (threads->taps.lost != 0)
        pmcsdk_fail(next_note(threads->run), 0,
                    "%" PRIu64 " records came faster than they were read, so some exits, switches "
                    "or their counts are missing; the totals are whole",
                    threads->taps.lost);
    else if (threads->living != 0)
        pmcsdk_fail(next_note(threads->run), 0,
                    "%u thread%s outlived the command; the totals have the counts so far",
                    threads->living, threads->living == 1 ? "" : "s");
    if (threads->waiting.failed || threads->arena.failed)
        pmcsdk_fail(next_note(threads->run), 0, "memory ran out, so exits or switches are missing");
}

int threads_open(struct threads *threads, struct counter_set *set, struct error *error)
{
    threads->by_tid = table_in(&threads->arena, sizeof(struct thread *));
    return taps_open(&threads->taps, set, threads->run, error);
}

void threads_close(struct threads *threads)
{
    taps_close(&threads->taps);
    pmcsdk_buffer_free(&threads->waiting);
    pmcsdk_arena_clear(&threads->arena);
}
