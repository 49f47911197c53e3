/* The `wall` event: all of each thread's time, running or not.
 *
 * The samples of CPU time cover the running. A thread of ours, the observer, looks at the rest from
 * outside and never sends a signal. The event `mutex` rests on the same looks. Every call does
 * nothing unless the plan has one of the two. */
#pragma once

#include <stdbool.h>

/* For any thread, around a change of ids. The observer opens its files while it still may. Until
 * the second call, a pause on this thread spares it and so its files, if it can take on this
 * thread's capabilities. */
void pmcsdk_wall_before_new_ids(void);
void pmcsdk_wall_after_new_ids(void);

/* Whether every thread has long been at rest. When that ends, the doorbell rings. */
bool pmcsdk_wall_is_dozing(void);
