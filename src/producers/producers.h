/* The table of producers, which fill the open epoch. The caller holds the collector's lock, except
 * where a call says otherwise. */
#pragma once

#include "src/producers/intake.h"

/* It shares the name. `period_ns` is for those that sample time. Needs no lock. */
struct event_type pmcsdk_type_of_event(const struct event *event, uint64_t period_ns);

/* Takes the events and counters from pmcsdk_capture.plan. */
void pmcsdk_producers_adopt_plan(void);

/* Around a change of that plan or of the slow rules, while no epoch is open. */
void pmcsdk_producers_leave_plan(void);
void pmcsdk_producers_follow_plan(void);

/* For one that is added while the profiler runs, before any thread samples it. */
void pmcsdk_producers_add_event(unsigned index, const struct event *event);

/* All that has happened since the last seal is forgotten, and a new epoch opens if there is memory
 * for it. With `goes_on`, it will be added to the earlier ones. */
void pmcsdk_producers_restart(struct intake *intake, bool goes_on);

/* Makes a new epoch, which begins where the last one ended, unless one is open. False if there is
 * no memory for it. */
bool pmcsdk_producers_open(struct intake *intake);

/* Needs an open epoch. It may unwind, and so needs a thread of our own. */
void pmcsdk_producers_collect(struct intake *intake, enum collection depth);

void pmcsdk_producers_stop(void);

/* These need no lock of the collector's. */
void pmcsdk_producers_resume(void);
void pmcsdk_producers_pause(void);
void pmcsdk_producers_forget_in_child(bool was_locked);

/* The memory that they keep from one epoch to the next. */
size_t pmcsdk_producers_bytes(void);
