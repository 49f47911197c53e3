/* A loan: the events and the rate that a client of the endpoint has asked for, for one window. */
#pragma once

#include "src/settings/settings.h"

enum { MAX_LOANS = 8, MAX_LOAN_HZ = 1000 };

/* Plain data. */
struct loan {
    char events[252]; /* "" for the process's own */
    uint32_t hz;      /* 0 likewise */
};

struct loans {
    uint32_t taken; /* a bit for each */
    struct loan loans[MAX_LOANS];
};

/* Either text may be NULL. Returns 0 or -EINVAL. */
int pmcsdk_loan_read(const char *events, const char *hz, struct loan *loan, struct error *error);

/* Parses its events, refuses any that could make the process dear or put it at risk, and tries the
 * others. Returns 0 or -errno. */
int pmcsdk_loan_check(const struct loan *loan, const struct settings *own, bool fears_seccomp,
                      struct event_list *list, struct error *error);
