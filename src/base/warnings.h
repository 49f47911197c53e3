/* What the profiler could not do as asked. Each kind is in every report, and the service thread
 * says it once on stderr, if that has room. */
#pragma once

#include "src/base/util.h"

enum warning {
    WARN_UNKNOWN_SETTING,
    WARN_DUMP_SIGNAL,
    WARN_SAMPLE_SIGNAL,
    WARN_NO_COUNTERS,
    WARN_NO_TIMER,
    WARN_THREAD_MEMORY,
    WARN_NO_PROC,
    WARN_NO_SERVICE,
    WARN_LOG,
    WARN_LISTEN,
    WARN_LETTERS,
    WARN_WORKERS,
    WARN_NO_SAMPLER,
    WARN_THROTTLED,
    WARN_NO_SCOPE_COUNTERS,
    WARN_EVENT_NOTES,
    WARN_COUNTER_NOTES,
    WARN_LABELS,
    WARN_SLOW_CALLS,
    WARN_NO_WAIT_STACKS,
    WARN_WALL_SLOWED,
    WARN_LOCK_WAITS,
    WARN_NO_HOLDERS,
    WARN_RESIDENT,
    WARN_TRIGGERS,
    WARN_UNWINDER,
    WARN_ORDERS,
    WARN_LOANS,
    WARN_KINDS
};

/* Thread-safe and lock-free. Only the first warning of a kind is kept. */
void pmcsdk_warn(enum warning kind, const char *format, ...) PRINTF_LIKE(2);

/* For what the user has allowed for, and need not see on stderr at each start. */
void pmcsdk_warn_in_reports(enum warning kind, const char *text);

/* NULL if there is none of that kind. */
const char *pmcsdk_warning(enum warning kind);

/* A warning that no earlier call has returned, or NULL. */
const char *pmcsdk_warning_unsaid(void);

/* ---- Nothing may be reading the warnings during these ---- */

void pmcsdk_warning_forget(enum warning kind);

/* From now on, a new warning of these kinds (a bit for each) is about events that only a window has
 * asked for. It is not said, and is forgotten once its kind is no longer among them. */
void pmcsdk_warnings_lend(uint32_t kinds);
bool pmcsdk_warning_is_lent(enum warning kind);

/* No other thread may be using the warnings. */
void pmcsdk_warnings_clear(void);
