/* What a thread waits for, in the words that the text report and the page share. */
#pragma once

#include "src/analysis/now_summary.h"

/* "worker 123" */
void pmcsdk_add_thread_words(struct buffer *out, const struct profile_activity *activity);

/* "for a mutex that worker 123 holds"; nothing unless it waits for a lock or a thread. */
void pmcsdk_add_wait_words(struct buffer *out, const struct profile *profile,
                           const struct now_summary *summary, uint32_t activity);

/* "worker 122 waits in debit at bank.c:14 for a mutex that worker 123 holds" */
void pmcsdk_add_waiter_words(struct buffer *out, const struct profile *profile,
                             const struct now_summary *summary, uint32_t activity);

/* The sentence that comes before a deadlock's threads. */
void pmcsdk_add_deadlock_words(struct buffer *out, const struct activity_list *deadlock);

/* One lock that a slow call waited for, at one line, while its holder was in one function. */
struct call_wait {
    const struct profile_stack *holder; /* its heaviest stack there */
    uint64_t ns;
};

enum { MAX_CALL_WAITS = 3 };

/* The longest first. Returns how many. */
size_t pmcsdk_waits_of_call(const struct profile *profile, const struct slow_call *call,
                            struct call_wait waits[MAX_CALL_WAITS]);

/* "waited 48.0 ms at audit.c:26 for thread flusher 123, which was in flush at audit.c:9" */
void pmcsdk_add_call_wait_words(struct buffer *out, const struct profile *profile,
                                const struct call_wait *wait);
