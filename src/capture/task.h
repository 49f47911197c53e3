/* A task of <pmcsdk/task.h>. */
#pragma once

#include "src/capture/strand.h"
#include "src/capture/suspensions.h"

struct task_link {
    struct task_link *before, *after;
    bool is_task; /* and not a list's head, or a reader's place in it */
};

struct pmcsdk_task {
    struct task_link link; /* first; it and the next two are task_list.c's */
    uint32_t list, list_generation;

    bool is_running;
    bool is_swapped;  /* `strand` is then the thread's own */
    uint32_t resumes; /* so that a reader notices one that came and went */
    struct pmcsdk_task *outer;
    struct suspensions suspensions;
    struct strand strand;
};
