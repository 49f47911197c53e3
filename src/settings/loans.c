#include "src/settings/loans.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int pmcsdk_loan_read(const char *events, const char *hz, struct loan *loan, struct error *error)
{
    struct list_item first = {events != NULL ? events : "", 0};

    *loan = (struct loan){"", 0};
    if (pmcsdk_list_next(&first) &&
        snprintf(loan->events, sizeof loan->events, "%s", events) >= (int)sizeof loan->events)
        return pmcsdk_fail(error, EINVAL, "'events' is refused: it is longer than %zu bytes",
                           sizeof loan->events - 1);
    if (hz != NULL && !pmcsdk_parse_hz(hz, MAX_LOAN_HZ, &loan->hz))
        return pmcsdk_fail(error, EINVAL,
                           "'hz=%.40s' is refused: expected a whole number of samples per second, "
                           "from 1 to the limit of %d",
                           hz, MAX_LOAN_HZ);
    return 0;
}

/* NULL if a client may ask for it. */
static const char *refusal_of(const struct event *event, const struct settings *own,
                              bool fears_seccomp)
{
    const uint32_t type = event->code.attrs[0].type;

    if (event->kind != EVENT_PERF || event->refusal != 0)
        return NULL;
    if (type == PERF_TYPE_BREAKPOINT || type == PERF_TYPE_TRACEPOINT)
        return "its cost has no limit";
    if (fears_seccomp)
        return "the process has a seccomp filter, which might kill it for opening a counter";
    return own->sample_signal >= SIGRTMIN ? "it cannot safely use a real-time signal" : NULL;
}

int pmcsdk_loan_check(const struct loan *loan, const struct settings *own, bool fears_seccomp,
                      struct event_list *list, struct error *error)
{
    const bool is_own = loan->events[0] == '\0';

    if (strchr(loan->events, '/') != NULL || loan->hz > MAX_LOAN_HZ)
        return pmcsdk_fail(error, EINVAL,
                           "an event with terms is refused, since a period could pass the limit of "
                           "%d samples per second; give its name, and 'hz'",
                           MAX_LOAN_HZ);
    const int result = pmcsdk_events_parse(is_own ? own->events_text : loan->events, list, error);

    for (unsigned i = 0; i < list->count && result == 0 && !is_own; i++) {
        const char *refusal = refusal_of(&list->events[i], own, fears_seccomp);

        if (refusal != NULL)
            return pmcsdk_fail(error, EPERM,
                               "'%s' is refused: %s; the server itself can ask for it, with "
                               "pmcsdk_configure()",
                               list->events[i].name, refusal);
    }
    return result != 0
               ? result
               : pmcsdk_events_check_sampling(
                     list, loan->hz != 0 ? loan->hz : (unsigned)min_u64(own->hz, MAX_LOAN_HZ),
                     error);
}
