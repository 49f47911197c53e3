/* All the tasks that exist, so that a dump can show the suspended ones. A forked child's list
 * begins empty. */
#pragma once

#include "src/capture/open_calls.h"
#include "src/capture/suspensions.h"

#include <pmcsdk/task.h>

/* For the host's threads. Each takes a lock that few others use, and that a reader holds only while
 * it copies one task. */
void pmcsdk_task_list_add(struct pmcsdk_task *task);
void pmcsdk_task_list_remove(struct pmcsdk_task *task);

struct suspended_task {
    struct open_calls open; /* without their times */
    struct suspension where;
};

/* When one of its own calls began, as a raw reading. Where that cannot be read, as on a stack that
 * was copied away, it is when the task was suspended. */
uint64_t pmcsdk_task_call_start(const struct suspended_task *task, uint32_t index,
                                const struct memory_reader *memory);

/* Visits a copy of each task that is suspended, with no lock held; of one thread's, the oldest
 * first. */
void pmcsdk_task_list_each(void (*visit)(struct suspended_task *task, void *argument),
                           void *argument);
