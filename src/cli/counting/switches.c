#include "src/cli/counting/switches.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct thread {
    char name[THREAD_NAME_BYTES];
    uint64_t lost_at_birth;
    bool missed_a_slice;
    struct timed_count sums[MAX_SLICED]; /* of its slices */
};

/* NULL for want of memory. */
static struct thread *thread_of(struct switch_watch *watch, pid_t tid)
{
    struct table_entry *entry = pmcsdk_table_intern(&watch->threads, &tid, sizeof tid);
    return entry != NULL ? entry_value(entry) : NULL;
}

static void report_switch(const struct switch_watch *watch, struct thread *thread,
                          const struct notice *notice)
{
    struct counts slice = {0}, life = {0};

    thread->missed_a_slice |=
        (notice->leaves && !notice->has_slice) || thread->lost_at_birth != watch->taps.lost;
    for (unsigned i = 0; notice->has_slice && i < watch->taps.sliced_count; i++) {
        add_timed(&thread->sums[i], notice->slice[i]);
        set_count(&slice, watch->taps.sliced[i], notice->slice[i]);
        set_count(&life, watch->taps.sliced[i], thread->sums[i]);
    }
    struct reading reading = {
        .occasion = notice->leaves ? LOG_SWITCH_OUT : LOG_SWITCH_IN,
        .time_ns = excess(notice->time_ns, watch->run->start_ns),
        .pid = notice->pid,
        .tid = notice->tid,
        /* The command may leave the CPU in the middle of its exec, before it has its name. */
        .thread = thread->name[0] != '\0' ? thread->name : program_of(watch->run),
        .preempted = notice->preempted,
        .life = notice->has_slice && !thread->missed_a_slice ? &life : NULL,
        .slice = notice->has_slice ? &slice : NULL,
    };
    watch->run->report(watch->run, &reading);
}

static void handle(struct switch_watch *watch, const struct notice *notice)
{
    struct thread *thread = thread_of(watch, notice->tid);

    if (thread == NULL)
        return;
    if (notice->type == PERF_RECORD_FORK) {
        const struct thread *parent = thread_of(watch, notice->parent_tid);

        *thread = (struct thread){.lost_at_birth = watch->taps.lost};
        if (parent != NULL)
            memmove(thread->name, parent->name, sizeof thread->name);
    } else if (notice->type == PERF_RECORD_COMM) {
        memcpy(thread->name, notice->name, sizeof thread->name);
    } else {
        report_switch(watch, thread, notice);
    }
}

static int compare_notices(const void *a, const void *b)
{
    const struct notice *first = a, *second = b;

    return first->time_ns != second->time_ns ? compare_u64(first->time_ns, second->time_ns)
                                             : compare_u64(first->number, second->number);
}

void switches_catch_up(struct switch_watch *watch, uint64_t until_ns)
{
    taps_drain(&watch->taps, &watch->waiting);
    struct notice *notices = (struct notice *)watch->waiting.data;
    const size_t count = watch->waiting.size / sizeof *notices;
    size_t done = 0;

    if (count == 0)
        return;
    qsort(notices, count, sizeof *notices, compare_notices);
    for (; done < count && notices[done].time_ns < until_ns; done++)
        handle(watch, &notices[done]);
    watch->waiting.size -= done * sizeof *notices;
    memmove(notices, notices + done, watch->waiting.size);
}

/* What happened before the last poll has surely been written by now, on every CPU. */
void switches_poll(struct switch_watch *watch)
{
    const uint64_t now_ns = sys_now_ns();

    switches_catch_up(watch, watch->last_poll_ns);
    watch->last_poll_ns = now_ns;
}

void switches_finish(struct switch_watch *watch)
{
    switches_catch_up(watch, UINT64_MAX);
    if (watch->taps.lost != 0)
        pmcsdk_fail(next_note(watch->run), 0,
                    "%" PRIu64 " records came faster than they were read, so some switches or "
                    "their counts are missing; the totals are whole",
                    watch->taps.lost);
    else if (watch->taps.was_full)
        pmcsdk_fail(next_note(watch->run), 0,
                    "records came faster than they were read, so the last switches may be missing");
    if (watch->waiting.failed || watch->arena.failed)
        pmcsdk_fail(next_note(watch->run), 0, "memory ran out, so some switches are missing");
}

int switches_open(struct switch_watch *watch, struct run *run, struct error *error)
{
    watch->run = run;
    watch->threads = table_in(&watch->arena, sizeof(struct thread));
    return taps_open(&watch->taps, run, error);
}

void switches_close(struct switch_watch *watch)
{
    taps_close(&watch->taps);
    pmcsdk_buffer_free(&watch->waiting);
    pmcsdk_arena_clear(&watch->arena);
}
