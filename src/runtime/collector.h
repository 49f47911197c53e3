/* The collector has the producers fill the open epoch, seals that, and hands it to the history. It
 * also divides the memory cap. A thread of the host waits for it only in the API's calls and in
 * fork(). */
#pragma once

#include "src/producers/producers.h"

/* Begins a profile of pmcsdk_capture.plan; or with `goes_on`, adds to the last one. */
void pmcsdk_collector_start(bool goes_on);

/* Forgets everything. A stopped collector stays stopped. */
void pmcsdk_collector_reset(void);

/* For one that is added while the profiler runs, before any thread samples it. */
void pmcsdk_collector_add_event(unsigned index, const struct event *event);

/* ---- These may unwind, and so need a thread of our own ---- */

struct round_news {
    bool is_log_due; /* it should not wait for its next turn */
    bool is_pressed; /* the next round should come soon */
};

/* The service thread's round. */
struct round_news pmcsdk_collector_drain(bool is_idle);

/* The history then has all up to now. False, losing nothing, if there is no memory for that. */
bool pmcsdk_collector_seal(enum collection depth);

/* Seals, and has `change` set the plan or the slow rules. It may give a text, for the reports of
 * the time around that. False, having changed nothing, if there is no memory. */
bool pmcsdk_collector_change(const char *(*change)(void *argument), void *argument);

void pmcsdk_collector_stop(void);

/* ---- For any thread ---- */

/* What counts against PMCSDK_MEMORY now. */
size_t pmcsdk_collector_bytes(void);

void pmcsdk_collector_before_fork(void);
void pmcsdk_collector_after_fork(void);

/* In a forked child. Unless `was_locked`, the epochs may be half changed, and their memory is left.
 */
void pmcsdk_collector_forget(bool was_locked);
