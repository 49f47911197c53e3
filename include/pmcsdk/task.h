/* Tasks: work that moves between threads, or takes turns on one, with its scopes and labels.
 *
 *     pmcsdk_task_resume(fiber->task);
 *     swapcontext(&scheduler, &fiber->context);
 *     pmcsdk_task_suspend(fiber->task);
 *
 * What is entered between those calls belongs to the task, and may be left on any thread that has
 * resumed it. Calls return 0 or a negative errno, work whether or not the profiler runs, and do
 * nothing with a null task. None may be made from a signal handler. */
#ifndef PMCSDK_TASK_H
#define PMCSDK_TASK_H

#include <pmcsdk/scope.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct pmcsdk_task;

/* The task begins inside the caller's present scopes, and with its labels, as a job for a pool. */
enum { PMCSDK_TASK_INHERIT = 1 };

#ifndef PMCSDK_DISABLE

/* `flags` is 0 or PMCSDK_TASK_INHERIT. After a failure, *task is null. */
PMCSDK_API int pmcsdk_task_create(struct pmcsdk_task **task, int flags);

/* Puts the task's scopes and labels in place of this thread's. -EBUSY if it is running already. */
PMCSDK_API int pmcsdk_task_resume(struct pmcsdk_task *task);

/* Gives this thread its own back. -EINVAL unless it is the task that the thread last resumed. */
PMCSDK_API int pmcsdk_task_suspend(struct pmcsdk_task *task);

/* Suspends it if need be, and frees it. Scopes that are still open count as abandoned. -EBUSY if it
 * is running on another thread, or under another task. */
PMCSDK_API int pmcsdk_task_destroy(struct pmcsdk_task *task);

#else

PMCSDK_INLINE int pmcsdk_task_create(struct pmcsdk_task **task, int flags)
{
    (void)flags;
    *task = NULL;
    return 0;
}

PMCSDK_INLINE int pmcsdk_task_resume(struct pmcsdk_task *task)
{
    (void)task;
    return 0;
}

PMCSDK_INLINE int pmcsdk_task_suspend(struct pmcsdk_task *task)
{
    (void)task;
    return 0;
}

PMCSDK_INLINE int pmcsdk_task_destroy(struct pmcsdk_task *task)
{
    (void)task;
    return 0;
}

#endif

#ifdef __cplusplus
}
#endif

#endif
