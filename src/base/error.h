/* Failures, described for the person who has to mend them. */
#pragma once

#include "src/base/util.h"

struct error {
    char text[768]; /* the cause, and the remedy where there is one */
};

/* Describes a failure in `error` and returns -code. Control characters and invalid UTF-8 in the
 * arguments are escaped, so the text is one line that is safe to print. */
int pmcsdk_fail(struct error *error, int code, const char *format, ...) PRINTF_LIKE(3);

/* strerror(), without its shared buffer or its trip through the locale's message files. */
const char *pmcsdk_errno_text(int code);
