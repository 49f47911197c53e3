/* The host's threads: finding them, attaching to them, and letting them go.
 *
 * A thread that our pthread_create() makes attaches itself before its first instruction, and
 * reports its own end. Any other is found in /proc, attaches at its first sample or scope, and is
 * polled for its end. Ended threads wait for the collector, which alone frees them. */
#pragma once

#include "src/base/error.h"
#include "src/capture/thread.h"

/* Checks what can fail, and changes nothing that a thread could notice. `has_tried_perf`: an event
 * has passed its check. Returns 0 or -errno. */
int pmcsdk_threads_prepare(int backend, bool has_tried_perf, struct error *error);

void pmcsdk_threads_configure(const struct plan *plan, size_t memory_bytes);

/* Arms every thread, on pmcsdk_capture.signo. */
void pmcsdk_threads_start(void);
void pmcsdk_threads_stop(void);

/* Between these two no thread is sampled, and the plan may be set; scopes go on. The caller shares
 * the host's descriptors. */
void pmcsdk_threads_hold(void);
void pmcsdk_threads_go_on(void);

/* The service thread's round: finds new threads and ended ones, and moves counters. Returns how
 * long the next round may wait. */
uint64_t pmcsdk_threads_tend(bool is_idle);

/* How many threads we know of, our own included. */
unsigned pmcsdk_threads_known(void);

/* The part of a round that notices the end of threads which do not report theirs. */
void pmcsdk_threads_poll(void);

/* An event of perf's has passed its check under the caller's seccomp filter, if there is one. */
void pmcsdk_threads_trust_filter(void);

/* Changes or adds an event of the plan, on every thread. NULL stops sampling it. */
void pmcsdk_threads_set_event(unsigned index, const struct event *event);

/* Brings the totals of perf's events up to date. The caller must share the host's descriptors. */
void pmcsdk_threads_read_totals(void);

/* Whether every thread of the host has ended, so that ours alone keep the process alive. */
bool pmcsdk_threads_all_ended(void);

/* The state for a thread that is about to be created; NULL if there is no memory for one. Follow it
 * with pmcsdk_threads_attach() on that thread, or with pmcsdk_threads_cancel(). */
struct thread_state *pmcsdk_threads_reserve(void *(*routine)(void *), void *argument,
                                            size_t stack_bytes);
void pmcsdk_threads_cancel(struct thread_state *thread);

/* Attaches the calling thread to the state that was reserved for it, or with NULL to the one that
 * it has or to a new one. Returns that, or NULL. */
struct thread_state *pmcsdk_threads_attach(struct thread_state *reserved);

/* Moves the calling thread, or all, to the current signal. The first is signal-safe. */
void pmcsdk_threads_rearm_caller(void);
void pmcsdk_threads_rearm_all(void);

/* For the collector. The next live or ended thread from *cursor, which starts at 0. */
struct thread_state *pmcsdk_threads_next(uint32_t *cursor);

/* For the collector. The ended threads, linked by `next_ended`; it must free that list. */
struct thread_state *pmcsdk_threads_take_ended(void);
void pmcsdk_threads_free(struct thread_state *ended);

/* Between these two, the state of a thread that is seen with an id in its slot stays in memory. */
void pmcsdk_threads_pin(void);
void pmcsdk_threads_unpin(void);

/* A thread's CPU clock and its name, now or at its end. */
uint64_t pmcsdk_thread_cpu_ns(const struct thread_state *thread);
struct thread_name pmcsdk_thread_last_name(const struct thread_state *thread);

void pmcsdk_threads_before_fork(void);
void pmcsdk_threads_after_fork(void);

/* In a forked child: drops all threads but the caller, which is left disarmed. Unless `was_locked`,
 * the fork may have caught any of them half changed, and their memory is left alone. */
void pmcsdk_threads_forget(bool was_locked);
