/* Bringing a running thread into our handler soon, so that it answers its questions.
 *
 * A nudge is a timer on the thread's CPU clock, which fires once, at the next tick that finds the
 * thread running. So it never reaches a thread that is blocked, as tgkill() could. */
#pragma once

#include "src/capture/thread.h"

/* `timer` is closed, or was last used for the same thread. False if the thread cannot be reached.
 */
bool pmcsdk_nudge(const struct thread_state *thread, struct source *timer);

void pmcsdk_nudge_end(struct source *timer);
