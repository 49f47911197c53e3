/* The `wall` event: all of each thread's time, running or not.
 *
 * The samples of CPU time cover the running. A thread of ours, the watcher, looks at the rest from
 * outside and never sends a signal. Every call does nothing unless the plan has the event. */
#pragma once

#include "src/capture/sample.h"

struct thread_state;

/* ---- For the holder of the life cycle's lock ---- */

/* Returns once the watcher has opened its files, so that the host may go on to drop its ids. */
void pmcsdk_wall_resume(void);

/* Ends the watcher. The service thread may call this too, when the host's threads have ended. */
void pmcsdk_wall_pause(void);

/* In a forked child. */
void pmcsdk_wall_forget(void);

/* ---- For any thread, around a change of ids ---- */

/* The watcher opens its files while it still may. Until the second call, a pause on this thread
 * spares it and so its files, if it can take on this thread's capabilities. */
void pmcsdk_wall_before_new_ids(void);
void pmcsdk_wall_after_new_ids(void);

/* ---- For the collector, whose lock comes before the wall's ---- */

typedef void sample_sink(struct thread_state *thread, const struct sample *sample,
                         const uint64_t *kernel_frames, const uintptr_t *frames,
                         const char *labels);

/* Gives `add` the samples that are due, and adds their time to their threads' totals. Those are the
 * samples of every slow call that had ended before, all of the threads in the list `ended`, and
 * with `everything` those of every thread up to now. An ended thread may be freed only after this.
 */
void pmcsdk_wall_drain(struct thread_state *ended, bool everything, sample_sink *add);

/* In its place: forgets all time up to now. */
void pmcsdk_wall_discard(void);
