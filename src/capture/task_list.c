#include "src/capture/task_list.h"

#include "src/capture/task.h"

#include <pthread.h>

/* Threads take them in turn, so those that make a task for each request seldom meet. */
enum { LISTS = 32 };

static struct __attribute__((aligned(64))) list {
    pthread_mutex_t lock;
    struct task_link head; /* zeros until it is first locked */
} lists[LISTS];

static uint32_t generation;

static void forget_in_child(void)
{
    for (struct list *list = lists; list < lists + LISTS; list++)
        *list = (struct list){.lock = PTHREAD_MUTEX_INITIALIZER};
    generation++;
}

/* Tasks exist whether or not the profiler is ever started. */
__attribute__((constructor(101))) static void follow_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static void lock_list(struct list *list)
{
    pthread_mutex_lock(&list->lock);
    if (list->head.after == NULL)
        list->head.before = list->head.after = &list->head;
}

static void put_after(struct task_link *before, struct task_link *link)
{
    link->before = before;
    link->after = before->after;
    before->after = link->after->before = link;
}

static void take_out(const struct task_link *link)
{
    link->before->after = link->after;
    link->after->before = link->before;
}

void pmcsdk_task_list_add(struct pmcsdk_task *task)
{
    static uint32_t threads;
    static THREAD_LOCAL uint32_t own_number;

    if (own_number == 0)
        own_number = FETCH_ADD(threads, 1, RELAXED) + 1;
    struct list *list = &lists[task->list = own_number % LISTS];

    task->link.is_task = true;
    task->list_generation = generation;
    lock_list(list);
    put_after(list->head.before, &task->link);
    pthread_mutex_unlock(&list->lock);
}

void pmcsdk_task_list_remove(struct pmcsdk_task *task)
{
    if (task->list_generation != generation)
        return;
    lock_list(&lists[task->list]);
    take_out(&task->link);
    pthread_mutex_unlock(&lists[task->list].lock);
}

/* A thread may resume it meanwhile. The copy is then of no use, but stays within its bounds. */
READS_HOST_MEMORY static void copy_task(const volatile struct pmcsdk_task *task,
                                        struct suspended_task *copy)
{
    const volatile struct strand *strand = &task->strand;
    const uint32_t labels = (uint32_t)min_u64(strand->labels.count, MAX_LABELS);
    struct suspension *where = &copy->where;

    copy->open.count = (uint32_t)min_u64(strand->depth, COUNT_OF(strand->levels));
    for (uint32_t i = 0; i < copy->open.count; i++) {
        copy->open.calls[i].name = strand->levels[i].name;
        copy->open.calls[i].scope = strand->levels[i].place.scope;
    }
    where->since_ticks = strand->suspended_ticks;
    where->stop = task->suspensions.last.stop;
    where->depth = (uint16_t)min_u64(task->suspensions.last.depth, SUSPENSION_FRAMES);
    for (uint32_t i = 0; i < where->depth; i++)
        where->frames[i] = task->suspensions.last.frames[i];
    where->labels.bytes =
        labels != 0 ? (uint32_t)min_u64(strand->labels.ends[labels - 1], LABEL_BYTES) : 0;
    for (uint32_t i = 0; i < where->labels.bytes; i++)
        where->labels.text[i] = strand->labels.text[i];
}

/* One that has never run has no place. */
static bool copy_if_suspended(const struct pmcsdk_task *task, struct suspended_task *copy)
{
    const uint32_t resumes = LOAD(task->resumes, SEQ_CST);

    if (resumes == 0 || LOAD(task->is_running, SEQ_CST))
        return false;
    copy_task(task, copy);
    return !LOAD(task->is_running, SEQ_CST) && LOAD(task->resumes, SEQ_CST) == resumes;
}

uint64_t pmcsdk_task_call_start(const struct suspended_task *task, uint32_t index,
                                const struct memory_reader *memory)
{
    const uint64_t start = pmcsdk_scope_start_ticks(task->open.calls[index].scope, memory);
    return start != 0 && start < task->where.since_ticks ? start : task->where.since_ticks;
}

void pmcsdk_task_list_each(void (*visit)(struct suspended_task *task, void *argument),
                           void *argument)
{
    struct suspended_task copy;

    for (struct list *list = lists; list < lists + LISTS; list++) {
        /* Tasks that are added meanwhile come after `end`, or the walk might never get there. */
        struct task_link place = {.is_task = false}, end = {.is_task = false};

        lock_list(list);
        put_after(list->head.before, &end);
        put_after(&list->head, &place);
        for (struct task_link *link; (link = place.after) != &end;) {
            const bool is_suspended =
                link->is_task && copy_if_suspended((const struct pmcsdk_task *)link, &copy);

            take_out(&place);
            put_after(link, &place);
            pthread_mutex_unlock(&list->lock);
            if (is_suspended)
                visit(&copy, argument);
            lock_list(list);
        }
        take_out(&place);
        take_out(&end);
        pthread_mutex_unlock(&list->lock);
    }
}
