/* Looking at what every thread and every suspended task is doing now. It stops no thread, and
 * signals none that is blocked. */
#pragma once

#include "src/capture/crash.h"
#include "src/model/now.h"

struct now_request {
    bool only_open_calls; /* leaves out all stacks, and whatever is in no scope */
    const char *reason;   /* of an incident, or NULL */
    /* NULL unless some thread has crashed. Tasks are then left out, since they are in the heap. */
    const struct crashes *crashes;
};

/* An epoch with nothing but that, which the caller frees; NULL if there is no memory. It needs a
 * thread of our own, which may open files, and no lock. */
struct epoch *pmcsdk_look_now(const struct now_request *request);
