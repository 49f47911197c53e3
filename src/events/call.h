/* What every call of the API does first and last, and the failure that a thread last had. */
#pragma once

#include "src/base/error.h"

struct call {
    struct error error;
    int host_errno;
    int cancel_state;
};

/* Holds off cancellation, since a thread that was cancelled in the middle would leave a lock
 * held. */
void pmcsdk_call_begin(struct call *call);

/* Keeps the error for pmcsdk_last_error() unless `result` is 0, restores errno, and returns it. */
int pmcsdk_call_end(const struct call *call, int result);

const char *pmcsdk_call_last_error(void);
