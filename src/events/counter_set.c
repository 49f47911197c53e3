#include "src/events/counter_set.h"

#include "src/base/table.h"
#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/proc.h"

#include <errno.h>

enum { OPENING_ATTEMPTS = 8 };

struct counted_thread {
    struct counted_thread *next;
    unsigned group_count;
    struct group groups[]; /* in the order of the list */
};

static unsigned count_groups(const struct event_list *list)
{
    unsigned groups = 0;

    for (unsigned first = 0; first < list->count; first += events_in_group(list, first))
        groups++;
    return groups;
}

/* The set takes no tallies through a group, which would count the caller's. */
static int open_group(struct counter_set *set, struct group *group, unsigned first, pid_t tid,
                      enum group_reach reach)
{
    const struct event *events = &set->list->events[first];
    const unsigned count = events_in_group(set->list, first);
    const struct event_code *codes[MAX_GROUP_EVENTS];

    for (unsigned i = 0; i < count; i++)
        codes[i] = events[i].refusal == 0 && events[i].kind == EVENT_PERF ? &events[i].code : NULL;
    const int result = pmcsdk_group_open(group, codes, count, tid, reach);
    if (result != 0 || group->chain_count == 0)
        return result;
    set->descriptors += group->chain_count * group->chains[0].length;
    /* How many a process needs is not the caller's choice, and could be all that it has. */
    return reach != REACH_THREADS ||
                   pmcsdk_perf_leaves_headroom(set->descriptors, group->chains[0].handles[0].fd)
               ? 0
               : -EMFILE;
}

static int add_thread(struct counter_set *set, pid_t tid, enum group_reach reach,
                      struct error *error)
{
    const struct event_list *list = set->list;
    struct counted_thread *thread =
        pmcsdk_arena_alloc(&set->arena, sizeof *thread + count_groups(list) * sizeof(struct group));

    if (thread == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the counters");
    thread->next = set->threads;
    set->threads = thread;
    for (unsigned first = 0; first < list->count; first += events_in_group(list, first)) {
        struct group *group = &thread->groups[thread->group_count++];
        const int result = open_group(set, group, first, tid, reach);
        struct error why;

        if (result == -ESRCH && reach == REACH_THREADS) { /* it has ended */
            thread->group_count--;
            return 0;
        }
        if (result != 0)
            return pmcsdk_fail(error, -pmcsdk_event_explain(&list->events[first], result, &why),
                               "cannot count '%s': %s", list->events[first].name, why.text);
    }
    return 0;
}

int pmcsdk_set_open(struct counter_set *set, const struct event_list *list, pid_t tid,
                    enum group_reach reach, struct error *error)
{
    set->list = list;
    const int result = add_thread(set, tid, reach, error);

    if (result != 0)
        pmcsdk_set_close(set);
    return result;
}

/* ---- Every thread ---- */

struct census {
    struct table tids;
    bool grew;
};

static void note_thread(pid_t tid, void *argument)
{
    struct census *census = argument;
    const uint32_t known = census->tids.count;

    pmcsdk_table_intern(&census->tids, &tid, sizeof tid);
    census->grew |= census->tids.count != known;
}

/* A thread inherits the counters of the one that starts it. So one that starts in the middle of
 * this may have them or not, and there is no telling. */
static int open_on_every_thread(struct counter_set *set, struct error *error)
{
    struct census census = {table_in(&set->arena, 0), false};
    int result = 0;

    if (!pmcsdk_proc_each_thread(note_thread, &census))
        return pmcsdk_fail(error, ENOENT,
                           "cannot find the process's threads; mount /proc, or count one thread");
    if (set->arena.failed)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the counters");
    for (uint32_t i = 0; result == 0 && i < census.tids.count; i++)
        result = add_thread(set, *(const pid_t *)entry_key(census.tids.entries[i]), REACH_THREADS,
                            error);
    census.grew = false;
    pmcsdk_proc_each_thread(note_thread, &census);
    set->may_miss_threads = census.grew && set->descriptors != 0;
    return result;
}

int pmcsdk_set_open_process(struct counter_set *set, const struct event_list *list,
                            struct error *error)
{
    for (int attempt = 1;; attempt++) {
        set->list = list;
        const int result = open_on_every_thread(set, error);

        if (result == 0 && (!set->may_miss_threads || attempt == OPENING_ATTEMPTS))
            return 0;
        pmcsdk_set_close(set);
        if (result != 0)
            return result;
    }
}

/* ---- Using it ---- */

int pmcsdk_set_run(const struct counter_set *set, bool running)
{
    int failure = 0;

    for (const struct counted_thread *thread = set->threads; thread != NULL;
         thread = thread->next) {
        for (unsigned i = 0; i < thread->group_count; i++) {
            const int result = pmcsdk_group_run(&thread->groups[i], running);
            failure = result != 0 ? result : failure;
        }
    }
    return failure;
}

static int add_counts(const struct counted_thread *thread, bool on_its_thread,
                      struct timed_count *counts)
{
    for (unsigned i = 0; i < thread->group_count; i++) {
        const struct group *group = &thread->groups[i];
        struct group_reading reading;
        const int result = on_its_thread ? pmcsdk_group_read(group, &reading)
                                         : pmcsdk_group_read_afar(group, &reading);

        if (result != 0)
            return result;
        for (unsigned member = 0; member < group->count; member++)
            add_timed(counts++, (struct timed_count){reading.values[member], reading.enabled_ns,
                                                     reading.running_ns});
    }
    return 0;
}

int pmcsdk_set_read(const struct counter_set *set, bool on_its_thread, struct timed_count *counts)
{
    int result = 0;

    for (unsigned i = 0; i < set->list->count; i++)
        counts[i] = (struct timed_count){0, 0, 0};
    for (const struct counted_thread *thread = set->threads; result == 0 && thread != NULL;
         thread = thread->next)
        result = add_counts(thread, on_its_thread, counts);
    return result;
}

const struct perf_event_mmap_page *pmcsdk_set_page(const struct counter_set *set, unsigned index)
{
    for (unsigned i = 0; set->threads != NULL && i < set->threads->group_count; i++) {
        const struct group *group = &set->threads->groups[i];

        for (unsigned place = 0; place < group->chains[0].length; place++)
            if (group->members[place] == index)
                return group->pages[place];
        index -= group->count; /* wraps once its group has passed, and matches nothing more */
    }
    return NULL;
}

void pmcsdk_set_close(struct counter_set *set)
{
    for (struct counted_thread *thread = set->threads; thread != NULL; thread = thread->next)
        for (unsigned i = 0; i < thread->group_count; i++)
            pmcsdk_group_close(&thread->groups[i]);
    pmcsdk_arena_clear(&set->arena);
    *set = (struct counter_set){0};
}

double pmcsdk_share_of(struct timed_count count)
{
    return count.running_ns >= count.enabled_ns
               ? 1
               : (double)count.running_ns / (double)count.enabled_ns;
}

uint64_t pmcsdk_scaled(struct timed_count count)
{
    const double most = 0x1p63, scaled = (double)count.value / pmcsdk_share_of(count) + 0.5;

    if (count.running_ns >= count.enabled_ns)
        return count.value;
    return (uint64_t)(scaled < most ? scaled : most);
}
