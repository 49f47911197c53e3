#include "src/producers/now/vigil.h"

#include "src/capture/registry.h"
#include "src/capture/task_list.h"
#include "src/producers/inspect/holders.h"
#include "src/producers/now/activities.h"

#include <string.h>

/* A visit reads one clock, which is what bounds the cost of a thousand idle threads. */
enum { VISITS_PER_CALL = 128 };

struct visited {
    pid_t tid;
    uint64_t cpu_ns;
    bool was_looked_at; /* since it last ran */
    bool is_deadlocked;
};

void pmcsdk_vigil_free(struct vigil *vigil)
{
    pmcsdk_buffer_free(&vigil->threads);
}

/* ---- Open calls ---- */

struct oldest_search {
    struct inspector *inspector;
    uint32_t name;
    uint64_t threshold_ns, oldest_ns;
};

static uint64_t open_ns_in(const struct oldest_search *search, const struct thread_state *thread,
                           uintptr_t sp)
{
    const uint64_t start_ticks =
        pmcsdk_open_call_start(&thread->scopes, sp, search->name, &search->inspector->memory);

    return start_ticks != 0 ? pmcsdk_ns_since(start_ticks) : 0;
}

static void search_thread(struct oldest_search *search, struct thread_state *thread)
{
    uint64_t open_ns = open_ns_in(search, thread, 0);

    if (open_ns > search->threshold_ns) {
        const struct sighting *seen = pmcsdk_inspect_thread(
            search->inspector, (struct inspection){.thread = thread,
                                                   .cpu_ns = pmcsdk_thread_cpu_ns(thread),
                                                   .need = NEEDS_NO_STACK});

        open_ns = open_ns_in(search, thread, seen != NULL ? seen->sp : 0);
    }
    search->oldest_ns = max_u64(search->oldest_ns, open_ns);
}

static void search_task(struct suspended_task *task, void *argument)
{
    struct oldest_search *search = argument;

    for (uint32_t i = 0; i < task->open.count && search->oldest_ns <= search->threshold_ns; i++) {
        if (task->open.calls[i].name == search->name && task->open.calls[i].scope != NULL) {
            const uint64_t start = pmcsdk_task_call_start(task, i, &search->inspector->memory);

            search->oldest_ns = max_u64(search->oldest_ns, pmcsdk_ns_since(start));
        }
    }
}

uint64_t pmcsdk_oldest_open_ns(struct vigil *vigil, uint32_t name, uint64_t threshold_ns)
{
    struct oldest_search search = {vigil->inspector, name, threshold_ns, 0};

    pmcsdk_threads_pin();
    for (uint32_t i = 0; i < slot_count() && search.oldest_ns <= threshold_ns; i++)
        if (slot_tid(i) != 0)
            search_thread(&search, slot_thread(i));
    pmcsdk_threads_unpin();
    if (search.oldest_ns <= threshold_ns)
        pmcsdk_task_list_each(search_task, &search);
    return search.oldest_ns;
}

/* ---- Deadlocks ---- */

static struct visited *visited_at(const struct vigil *vigil, uint32_t index)
{
    return (struct visited *)(void *)vigil->threads.data + index;
}

static uint32_t visited_count(const struct vigil *vigil)
{
    return (uint32_t)(vigil->threads.size / sizeof(struct visited));
}

/* Returns how many of its threads are new. */
static unsigned note_deadlock(const struct vigil *vigil, struct deadlock_search *search)
{
    unsigned count = 0;

    for (uint32_t i = 0; i < visited_count(vigil); i++) {
        const pid_t tid = slot_tid(i);
        struct table_entry *entry = pmcsdk_table_find(&search->waiters, &tid, sizeof tid);
        const struct waiter *waiter = entry != NULL ? entry_value(entry) : NULL;
        struct visited *visited = visited_at(vigil, i);

        if (waiter != NULL && waiter->is_deadlocked) {
            count += visited->tid != tid || !visited->is_deadlocked;
            *visited = (struct visited){tid, waiter->cpu_ns, true, true};
        }
    }
    return count;
}

/* The last thread to join a cycle has run since it was last looked at, so no cycle is missed. */
static unsigned visit(const struct vigil *vigil, struct deadlock_search *search, uint32_t index)
{
    struct visited *visited = visited_at(vigil, index);
    const pid_t tid = slot_tid(index);
    const uint64_t cpu_ns = tid != 0 ? sys_clock_ns(thread_cpu_clock(tid)) : 0;

    if (cpu_ns == 0 || visited->tid != tid || visited->cpu_ns != cpu_ns) {
        *visited =
            (struct visited){tid, cpu_ns, false, visited->tid == tid && visited->is_deadlocked};
        return 0;
    }
    if (visited->was_looked_at)
        return 0;
    const struct waiter *waiter = pmcsdk_follow_holders(search, slot_thread(index));

    visited->was_looked_at = waiter != NULL;
    if (waiter != NULL && waiter->is_deadlocked)
        return note_deadlock(vigil, search);
    visited->is_deadlocked = false;
    return 0;
}

unsigned pmcsdk_find_new_deadlock(struct vigil *vigil)
{
    const size_t more_bytes = (slot_count() - visited_count(vigil)) * sizeof(struct visited);
    void *more = more_bytes != 0 ? pmcsdk_buffer_extend(&vigil->threads, more_bytes) : NULL;
    const uint32_t count = visited_count(vigil);
    struct arena scratch = {0};
    struct deadlock_search search = {vigil->inspector, table_in(&scratch, sizeof(struct waiter))};
    unsigned found = 0;

    if (more != NULL)
        memset(more, 0, more_bytes);
    vigil->threads.failed = false;
    pmcsdk_threads_pin();
    for (uint32_t i = 0; i < min_u64(count, VISITS_PER_CALL) && found == 0; i++)
        found = visit(vigil, &search, vigil->next_index++ % count);
    pmcsdk_threads_unpin();
    pmcsdk_arena_clear(&scratch);
    return found;
}
