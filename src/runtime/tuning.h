/* Changing what is measured while the profiler runs: for pmcsdk_configure(), for the loans of the
 * endpoint's windows, and on the orders of an ancestor. The service thread makes every change, with
 * the life cycle's lock held. */
#pragma once

#include "src/model/epoch.h"
#include "src/settings/changes.h"
#include "src/settings/loans.h"

/* ---- For the holder of the life cycle's lock ---- */

/* At each start, with the settings that are then changed in place. `try_lock` and `unlock` are of
 * that lock. */
void pmcsdk_tuning_start(struct settings *settings, bool (*try_lock)(void), void (*unlock)(void));

void pmcsdk_tuning_before_fork(void);
void pmcsdk_tuning_forget(void);

/* ---- For any thread that does not hold it; these return 0 or -errno ---- */

/* They change nothing if they fail. See pmcsdk_errand_run() for `gives_up`. */
int pmcsdk_tuning_change(struct changes *changes, bool (*gives_up)(void), struct error *error);

/* A loan that is in force. */
struct lending {
    uint32_t slot_bit, start; /* all zeros is none */
    struct epoch *pattern;    /* has its events, with the periods that were asked for */
};

int pmcsdk_tuning_lend(const struct loan *loan, struct lending *lending, bool (*gives_up)(void),
                       struct error *error);

/* Does not wait. Frees the pattern. */
void pmcsdk_tuning_take_back(struct lending *lending);

/* Returns when the orders that have come are in force. */
void pmcsdk_tuning_await_orders(bool (*gives_up)(void));

/* ---- For the service thread ---- */

/* Returns the pause that may follow. */
uint64_t pmcsdk_tuning_tend(void);
