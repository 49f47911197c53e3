/* The threads and processes of a profile. */
#include "src/analysis/make_parts.h"
#include "src/base/sort.h"

#include <string.h>

/* A report has a row for each live thread, and one for the ended ones of each name. */
static void add_thread(const struct making *making, struct table *rows,
                       const struct thread_sums *thread)
{
    const struct profile *profile = making->profile;
    const char *name = text_at(making->epoch, thread->name);
    const char *process = process_name_at(making->epoch, thread->name);
    const uint32_t key[] = {pmcsdk_epoch_thread_name(making->epoch, name, process),
                            thread->has_ended ? 0 : thread->tid};
    struct table_entry *entry = pmcsdk_table_intern(rows, key, sizeof key);
    struct profile_thread *row = entry != NULL ? entry_value(entry) : NULL;

    if (row != NULL && row->counters == NULL)
        row->counters = ARENA_NEW(making->arena, struct counter_total, profile->counter_count);
    if (row == NULL || row->counters == NULL)
        return;
    row->name = name;
    row->process = process;
    row->tid = key[1];
    row->count += thread->serial != 0 && thread->count == 0 ? 1 : thread->count;
    row->cpu_ns += thread->cpu_ns;
    ADD_SUMS(&row->counts, thread->events);
    add_sums(row->counters, thread->counters, profile->counter_count * sizeof *row->counters);

    for (uint32_t i = 0; i < profile->event_count; i++) {
        profile->events[i].counts.dropped += thread->events[i].dropped;
        profile->events[i].counts.total +=
            !is_cpu_time(&profile->events[i]) ? thread->events[i].total : 0;
    }
    for (uint32_t i = 0; i < profile->counter_count; i++)
        ADD_SUMS(&profile->counters[i].total, &thread->counters[i]);
}

static int busiest_first(const void *a, const void *b)
{
    const struct profile_thread *x = a, *y = b;

    if (x->cpu_ns != y->cpu_ns)
        return compare_u64(y->cpu_ns, x->cpu_ns);
    if (x->tid != y->tid)
        return compare_u64(x->tid, y->tid);
    return strcmp(x->name, y->name) != 0 ? strcmp(x->name, y->name)
                                         : strcmp(x->process, y->process);
}

static int busiest_process_first(const void *a, const void *b)
{
    const struct profile_process *x = a, *y = b;
    return x->cpu_ns != y->cpu_ns ? compare_u64(y->cpu_ns, x->cpu_ns) : strcmp(x->name, y->name);
}

static void make_processes(const struct making *making)
{
    struct profile *profile = making->profile;
    struct table names = table_in(making->arena, 0);

    profile->processes = ARENA_NEW(making->arena, struct profile_process, profile->thread_count);
    for (uint32_t i = 0; i < profile->thread_count && !making->arena->failed; i++) {
        const struct profile_thread *thread = &profile->threads[i];
        const struct table_entry *name =
            pmcsdk_table_intern(&names, thread->process, strlen(thread->process));

        if (name == NULL)
            return;
        profile->processes[name->index].name = thread->process;
        profile->processes[name->index].threads += thread->count;
        profile->processes[name->index].cpu_ns += thread->cpu_ns;
    }
    profile->process_name_count = names.count;
    pmcsdk_sort(profile->processes, names.count, sizeof *profile->processes, busiest_process_first);
}

void pmcsdk_make_threads(const struct making *making)
{
    struct profile *profile = making->profile;
    struct table rows = table_in(making->arena, sizeof(struct profile_thread));
    struct thread_sums each;

    for (uint32_t i = 0; i < making->epoch->threads.count; i++)
        if (pmcsdk_epoch_thread_at(making->epoch, i, &each))
            add_thread(making, &rows, &each);
    for (uint32_t i = 0; i < profile->event_count; i++)
        SETTLE_SUMS(&profile->events[i].counts);
    for (uint32_t i = 0; i < profile->counter_count; i++)
        SETTLE_SUMS(&profile->counters[i].total);

    profile->threads = ARENA_NEW(making->arena, struct profile_thread, rows.count);
    if (making->arena->failed)
        return;
    for (uint32_t i = 0; i < rows.count; i++) {
        struct profile_thread thread = *ROW_AT(rows, struct profile_thread, i);

        thread.count = at_least_zero(thread.count);
        thread.cpu_ns = at_least_zero(thread.cpu_ns);
        SETTLE_SUMS(&thread.counts);
        settle_sums(thread.counters, profile->counter_count * sizeof *thread.counters);
        if (thread.count != 0 || samples_in(&thread.counts[0]) != 0)
            profile->threads[profile->thread_count++] = thread;
    }
    pmcsdk_sort(profile->threads, profile->thread_count, sizeof *profile->threads, busiest_first);
    make_processes(making);
}
