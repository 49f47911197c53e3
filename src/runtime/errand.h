/* Having the service thread do something, with the life cycle's lock held. Only that thread both
 * shares the host's descriptors and can unwind. */
#pragma once

#include "src/base/error.h"

typedef int errand_body(void *argument, struct error *error);

/* Returns the body's result. If the body has not begun when `gives_up` says so, or within five
 * seconds, it never runs and the call fails with -EBUSY. The caller must not hold that lock. */
int pmcsdk_errand_run(errand_body *body, void *argument, bool (*gives_up)(void),
                      struct error *error);

/* ---- For the service thread ---- */

bool pmcsdk_errand_is_due(void);
void pmcsdk_errand_serve(void);

/* In a forked child. */
void pmcsdk_errand_forget(void);
