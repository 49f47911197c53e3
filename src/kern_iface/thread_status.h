/* What /proc/TID/status says of a thread of any process, also of one that waits to be reaped. */
#pragma once

#include "src/kern_iface/perf_group.h"
#include "src/kern_iface/proc.h"

struct thread_status {
    pid_t pid;
    char name[THREAD_NAME_BYTES];
    struct switches switches;
};

/* Leaves `status` alone on failure. */
bool pmcsdk_thread_status(pid_t tid, struct thread_status *status);
