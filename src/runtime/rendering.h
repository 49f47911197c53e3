/* The calls of <pmcsdk/render.h>. They return 0 or -errno. */
#pragma once

#include "src/base/buffer.h"
#include "src/base/error.h"
#include "src/settings/loans.h"

#include <pmcsdk/render.h>

/* `window` is NULL for all that was collected. The caller frees `out`, also after a failure. */
int pmcsdk_rendering_make(struct pmcsdk_window *window, const char *format, struct buffer *out,
                          struct error *error);

/* `loan` is NULL, except for the endpoint. */
int pmcsdk_rendering_open(struct pmcsdk_window **window, const struct loan *loan,
                          struct error *error);
void pmcsdk_rendering_close(struct pmcsdk_window *window);

/* In a forked child. */
void pmcsdk_rendering_forget(void);
