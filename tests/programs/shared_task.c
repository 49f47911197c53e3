/* Two threads take turns at one task, and nothing but the library orders them. */
#include <pmcsdk/pmcsdk.h>
#include <pmcsdk/task.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static void *take_turns(void *task)
{
    for (int turn = 0; turn < 100; turn++) {
        while (pmcsdk_task_resume(task) != 0)
            sched_yield();
        {
            PMC_SCOPE("step");
        }
        pmcsdk_task_suspend(task);
        usleep(100);
    }
    return NULL;
}

int main(void)
{
    struct pmcsdk_task *task;
    struct pmcsdk_scope request;
    pthread_t other;

    if (pmcsdk_start(NULL) != 0 || pmcsdk_task_create(&task, 0) != 0)
        return 1;
    pmcsdk_task_resume(task);
    pmcsdk_scope_enter(&request, "request", NULL);
    pmcsdk_task_suspend(task);

    if (pthread_create(&other, NULL, take_turns, task) != 0)
        return 1;
    take_turns(task);
    pthread_join(other, NULL);

    pmcsdk_task_resume(task);
    pmcsdk_scope_leave(&request);
    return pmcsdk_task_destroy(task) != 0;
}
