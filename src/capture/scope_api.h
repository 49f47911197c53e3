/* What the exported functions of scopes, labels and tasks share. */
#pragma once

#include "src/capture/thread.h"

/* The calling thread's state, which is made if need be. NULL while the profiler is stopped. Leaves
 * errno alone. */
struct thread_state *pmcsdk_thread_if_running(void);
