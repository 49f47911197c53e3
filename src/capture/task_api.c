/* The calls of <pmcsdk/task.h>. */
#include "src/base/hand_over.h"
#include "src/capture/scope_api.h"
#include "src/capture/scope_calls.h"
#include "src/capture/task.h"
#include "src/capture/task_list.h"
#include "src/events/call.h"
#include "src/kern_iface/clock.h"

#include <errno.h>
#include <pmcsdk/task.h>
#include <stdlib.h>

static THREAD_LOCAL struct pmcsdk_task *running_task;

static int refuse(int code, const char *why)
{
    struct call call;

    pmcsdk_call_begin(&call);
    return pmcsdk_call_end(&call, pmcsdk_fail(&call.error, code, "%s", why));
}

/* After a stop, its scopes must still go with a task, or they would stay open on this thread. */
static struct scope_tree *own_tree(void)
{
    struct thread_state *self = this_thread() != NULL ? this_thread() : thread_if_running();
    return self != NULL ? &self->scopes : NULL;
}

int pmcsdk_task_create(struct pmcsdk_task **task, int flags)
{
    const int host_errno = errno;

    if (task == NULL)
        return refuse(EINVAL, "pmcsdk_task_create() needs somewhere to put the task");
    *task = NULL;
    if ((flags & ~PMCSDK_TASK_INHERIT) != 0)
        return refuse(EINVAL, "a task's flags are 0 or PMCSDK_TASK_INHERIT");
    struct pmcsdk_task *made = malloc(sizeof *made);
    errno = host_errno;
    if (made == NULL)
        return refuse(ENOMEM, "out of memory for a task; the null one may be used in its place");

    made->is_running = made->suspensions.is_timed = false;
    made->resumes = made->suspensions.call = made->suspensions.count = 0;
    pmcsdk_strand_empty(&made->strand);
    if (flags == PMCSDK_TASK_INHERIT && this_thread() != NULL)
        pmcsdk_strand_inherit(&made->strand, &this_thread()->scopes);
    pmcsdk_task_list_add(made);
    *task = made;
    return 0;
}

int pmcsdk_task_resume(struct pmcsdk_task *task)
{
    if (task == NULL)
        return 0;
    if (EXCHANGE(task->is_running, true, ACQUIRE))
        return refuse(EBUSY, "the task is running already; suspend it first");
    note_acquire(&task->is_running);
    struct scope_tree *tree = own_tree();

    STORE(task->resumes, task->resumes + 1, RELAXED);
    if (task->suspensions.is_timed) {
        const uint64_t since = task->suspensions.last.since_ticks = task->strand.suspended_ticks;

        pmcsdk_suspension_end(&task->suspensions,
                              awake_ticks_between(since, pmcsdk_inline_ticks()));
    }
    task->is_swapped = tree != NULL && pmcsdk_strand_swap(&task->strand, tree);
    if (tree != NULL)
        tree->suspensions = &task->suspensions;
    task->outer = running_task;
    running_task = task;
    return 0;
}

int pmcsdk_task_suspend(struct pmcsdk_task *task)
{
    if (task == NULL)
        return 0;
    if (task != running_task)
        return refuse(EINVAL, "the task is not the one that this thread last resumed");
    pmcsdk_suspension_begin(&task->suspensions, this_thread(),
                            (uintptr_t)__builtin_return_address(0));
    if (this_thread() != NULL) {
        this_thread()->scopes.suspensions = task->outer != NULL ? &task->outer->suspensions : NULL;
        /* The profiler has started meanwhile, so all that the thread has open is the task's. */
        if (!task->is_swapped)
            pmcsdk_strand_empty(&task->strand);
        pmcsdk_strand_swap(&task->strand, &this_thread()->scopes);
    }
    running_task = task->outer;
    note_release(&task->is_running);
    STORE(task->is_running, false, RELEASE);
    return 0;
}

static bool has_open_calls(const struct strand *strand)
{
    return strand->depth != 0 && strand->levels[strand->depth - 1].place.scope != NULL;
}

int pmcsdk_task_destroy(struct pmcsdk_task *task)
{
    if (task == NULL)
        return 0;
    if (task == running_task)
        pmcsdk_task_suspend(task);
    if (LOAD(task->is_running, ACQUIRE))
        return refuse(
            EBUSY,
            "the task is running on another thread, or under another task; suspend it first");
    note_acquire(&task->is_running);
    pmcsdk_task_list_remove(task);

    struct scope_tree *tree = has_open_calls(&task->strand) ? own_tree() : NULL;
    if (tree != NULL && pmcsdk_strand_swap(&task->strand, tree)) {
        pmcsdk_scope_tree_abandon(tree);
        pmcsdk_strand_swap(&task->strand, tree);
    }
    free(task);
    return 0;
}
