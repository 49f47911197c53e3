#include "src/sinks/workers.h"

#include "src/base/warnings.h"
#include "src/model/fold.h"
#include "src/model/now.h"

#include <stdio.h>
#include <string.h>

#define ALL_WORKERS (MADE_UP | 0x6775657374)

/* A worker sends a letter at least once a second. After this much silence, a roll call stops
 * waiting for it; and then it counts as ended. */
#define LATE_NS (2 * NS_PER_S)
#define GONE_NS (5 * NS_PER_S)

enum { MAX_WORKERS = 4096, MAX_WORKER_WARNINGS = 32 };

struct live_thread {
    uint64_t serial;
    uint32_t tid;
    char name[20], process[20];
};

struct worker {
    uint64_t identity, silent_ns;
    uint32_t pid, roll_call;
    struct epoch *present; /* its levels and its `now`; or NULL */
    struct buffer threads; /* which end with it */
};

#define EACH_WORKER(workers, each)                                                                 \
    struct worker *each = (struct worker *)(void *)(workers)->list.data;                           \
    (char *)each < (workers)->list.data + (workers)->list.size;                                    \
    each++

#define EACH_THREAD(worker, each)                                                                  \
    struct live_thread *each = (struct live_thread *)(void *)(worker)->threads.data;               \
    (char *)each < (worker)->threads.data + (worker)->threads.size;                                \
    each++

static size_t bytes_of(const struct worker *worker)
{
    return epoch_bytes(worker->present) + worker->threads.capacity;
}

/* NULL if there is no room for another. */
static struct worker *worker_for(struct workers *workers, const struct process *process)
{
    for (EACH_WORKER(workers, worker))
        if (worker->identity == process->identity)
            return worker;
    struct worker *worker = workers->list.size < MAX_WORKERS * sizeof *worker
                                ? pmcsdk_buffer_extend(&workers->list, sizeof *worker)
                                : NULL;

    workers->list.failed = false;
    if (worker != NULL)
        *worker = (struct worker){.identity = process->identity, .pid = process->pid};
    return worker;
}

/* ---- Threads ---- */

/* False if it cannot be followed to its end. */
static bool follow_thread(struct worker *worker, const struct epoch *letter,
                          const struct thread_sums *thread, bool has_room)
{
    struct live_thread *known = NULL;

    for (EACH_THREAD(worker, each))
        known = each->serial == thread->serial ? each : known;
    if (known != NULL && thread->has_ended) {
        worker->threads.size -= sizeof *known;
        memmove(known, worker->threads.data + worker->threads.size, sizeof *known);
        return true;
    }
    if (known == NULL && has_room && thread->count != 0 && !thread->has_ended)
        known = pmcsdk_buffer_extend(&worker->threads, sizeof *known);
    worker->threads.failed = false;
    if (known != NULL) {
        *known = (struct live_thread){thread->serial, thread->tid, "", ""};
        (void)snprintf(known->name, sizeof known->name, "%s", text_at(letter, thread->name));
        (void)snprintf(known->process, sizeof known->process, "%s",
                       process_name_at(letter, thread->name));
    }
    return known != NULL;
}

/* Serials are unique only within a process. One that is not followed joins those of its name. */
static void rename_threads(struct worker *worker, struct epoch *letter, bool has_room)
{
    const uint32_t count = letter->threads.count;
    struct thread_sums thread;

    for (uint32_t i = 0; i < count; i++) {
        if (!pmcsdk_epoch_thread_at(letter, i, &thread) || thread.serial == 0)
            continue;
        const uint64_t key[] = {worker != NULL ? worker->identity : 0, thread.serial};

        pmcsdk_epoch_drop_thread(letter, i);
        thread.serial = hash_bytes(key, sizeof key) | MADE_UP;
        if (worker == NULL || !follow_thread(worker, letter, &thread, has_room))
            thread.serial = 0;
        pmcsdk_epoch_add_thread(letter, &thread);
    }
}

static void end_threads(const struct worker *worker)
{
    const struct process all = {.identity = ALL_WORKERS, .program = "", .executable = NO_INDEX};
    struct epoch *ends = worker->threads.size != 0 ? pmcsdk_epoch_new() : NULL;

    if (ends == NULL)
        return;
    const uint32_t process = pmcsdk_epoch_process(ends, &all);

    for (EACH_THREAD(worker, each))
        pmcsdk_epoch_add_thread(ends, &(struct thread_sums){.process = process,
                                                            .serial = each->serial,
                                                            .tid = each->tid,
                                                            .name = pmcsdk_epoch_thread_name(
                                                                ends, each->name, each->process),
                                                            .has_ended = true});
    if (!ends->arena.failed)
        pmcsdk_history_add_worker(ends);
    pmcsdk_epoch_free(ends);
}

/* The last of the list takes its place. */
static void retire(struct workers *workers, struct worker *worker)
{
    end_threads(worker);
    workers->bytes -= bytes_of(worker);
    workers->ended_count++;
    pmcsdk_epoch_free(worker->present);
    pmcsdk_buffer_free(&worker->threads);
    workers->list.size -= sizeof *worker;
    memmove(worker, workers->list.data + workers->list.size, sizeof *worker);
}

/* ---- Letters ---- */

/* The history never folds warnings. The letter keeps those that hold only for the present. */
static void take_warnings(struct workers *workers, struct epoch *letter)
{
    const struct table all = letter->warnings;

    letter->warnings = table_in(&letter->arena, 0);
    if (workers->warnings == NULL && all.count != 0)
        workers->warnings = pmcsdk_epoch_new();
    for (uint32_t i = 0; i < all.count; i++) {
        struct epoch *to = is_borrowed_warning(KEY_AT(all, char, i)) ? letter : workers->warnings;

        if (to != NULL && to->warnings.count < MAX_WORKER_WARNINGS)
            pmcsdk_epoch_warn(to, "%s", KEY_AT(all, char, i));
    }
}

static bool has_present(const struct epoch *letter)
{
    struct now_cursor at = {0, NULL, NULL};
    return letter->levels.count + letter->warnings.count != 0 || next_activity(letter, &at) != NULL;
}

/* NULL if it has none, or there is no memory. */
static struct epoch *present_in(const struct epoch *letter)
{
    struct epoch *present = has_present(letter) ? pmcsdk_epoch_copy_levels(letter) : NULL;

    if (present == NULL || !pmcsdk_epoch_merge_nows(present, letter)) {
        pmcsdk_epoch_free(present);
        return NULL;
    }
    struct process *process = ROW_AT(present->processes, struct process, 0);

    process->count = 0;
    memset(&process->sums, 0, sizeof process->sums);
    for (uint32_t i = 0; i < present->counter_count; i++)
        present->counters[i].of_no_thread = (struct counter_total){0, 0, 0, 0};
    return present;
}

static bool add_sums_to_history(struct epoch *letter)
{
    struct epoch *sums = pmcsdk_epoch_new();
    struct arena scratch = {0};

    if (sums == NULL)
        return false;
    struct copier copier = pmcsdk_copier(sums, letter, &scratch);

    copier.identity = ALL_WORKERS;
    copier.skips_levels = true;
    letter->warnings = table_in(&letter->arena, 0);
    letter->nows = table_in(&letter->arena, sizeof(struct now));
    memset(&ROW_AT(letter->processes, struct process, 0)->resident, 0, sizeof(struct resident));
    const bool is_added = pmcsdk_merge_add(&copier) && pmcsdk_history_add_worker(sums);

    pmcsdk_arena_clear(&scratch);
    pmcsdk_epoch_free(sums);
    return is_added;
}

void pmcsdk_workers_admit(struct workers *workers, struct epoch *letter, struct envelope envelope)
{
    struct worker *worker = worker_for(workers, ROW_AT(letter->processes, struct process, 0));

    take_warnings(workers, letter);
    workers->bytes -= worker != NULL ? bytes_of(worker) : 0;
    const bool has_room = worker != NULL && workers->bytes < workers->most_bytes;

    rename_threads(worker, letter, has_room);
    if (worker != NULL) {
        pmcsdk_epoch_free(worker->present);
        worker->present = has_room && !envelope.is_last ? present_in(letter) : NULL;
        worker->silent_ns = 0;
        worker->roll_call = envelope.roll_call;
        workers->bytes += bytes_of(worker);
    }
    if (!has_room && !envelope.is_last && has_present(letter))
        pmcsdk_warn(WARN_WORKERS,
                    "the live heaps and open calls of some workers are left out, because "
                    "they are too many to keep; raise PMCSDK_MEMORY");
    if (letter->arena.failed || !add_sums_to_history(letter))
        pmcsdk_warn(WARN_LETTERS, "the data of some workers is missing: out of memory");
    if (worker != NULL && envelope.is_last)
        retire(workers, worker);
}

/* ---- All of them ---- */

void pmcsdk_workers_age(struct workers *workers, uint64_t elapsed_ns)
{
    struct worker *all = (struct worker *)(void *)workers->list.data;

    for (size_t i = workers->list.size / sizeof *all; i-- > 0;)
        if ((all[i].silent_ns += elapsed_ns) > GONE_NS)
            retire(workers, &all[i]);
}

unsigned pmcsdk_workers_awaited(const struct workers *workers, uint32_t roll_call)
{
    unsigned count = 0;

    for (EACH_WORKER(workers, worker))
        count += worker->silent_ns < LATE_NS && worker->roll_call != roll_call;
    return count;
}

static bool add_present(const struct epoch *present, struct epoch *epoch, struct presence presence)
{
    struct epoch *levels = present->levels.count == 0 ? NULL
                           : presence.detail == WITHOUT_STACKS
                               ? pmcsdk_epoch_without_stacks(present)
                               : pmcsdk_epoch_copy_levels(present);
    const bool has_levels =
        present->levels.count == 0 || (levels != NULL && pmcsdk_epoch_merge(epoch, levels));

    pmcsdk_epoch_free(levels);
    pmcsdk_merge_warnings(epoch, present);
    return has_levels && (!presence.wants_now || pmcsdk_epoch_merge_nows(epoch, present));
}

bool pmcsdk_workers_add_present(const struct workers *workers, struct epoch *epoch,
                                struct presence presence)
{
    const uint64_t identity = ALL_WORKERS;
    struct table_entry *entry = pmcsdk_table_find(&epoch->processes, &identity, sizeof identity);
    struct process all = {.count =
                              (uint32_t)min_u64(excess(workers->ended_count, presence.ended_before),
                                                INT32_MAX - MAX_WORKERS)};
    bool is_whole = workers->warnings == NULL || pmcsdk_epoch_merge(epoch, workers->warnings);

    for (EACH_WORKER(workers, worker)) {
        all.count++;
        all.pid = worker->pid;
        if (worker->present == NULL)
            continue;
        is_whole &= add_present(worker->present, epoch, presence);
        if (epoch->levels.count != 0)
            ADD_SUMS(&all.resident,
                     &ROW_AT(worker->present->processes, struct process, 0)->resident);
    }
    struct process *row = entry != NULL ? entry_value(entry) : NULL;

    if (row != NULL && row->count != 0) {
        row->count = (uint32_t)max_u64(all.count, 1);
        row->pid = all.pid != 0 ? all.pid : row->pid;
        row->resident = all.resident;
    }
    return is_whole;
}

void pmcsdk_workers_free(struct workers *workers)
{
    for (EACH_WORKER(workers, worker)) {
        pmcsdk_epoch_free(worker->present);
        pmcsdk_buffer_free(&worker->threads);
    }
    pmcsdk_buffer_free(&workers->list);
    pmcsdk_epoch_free(workers->warnings);
    *workers = (struct workers){.most_bytes = workers->most_bytes};
}
