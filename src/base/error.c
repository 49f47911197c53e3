#include "src/base/error.h"

#include "src/base/utf8.h"
#include "src/base/which_libc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int pmcsdk_fail(struct error *error, int code, const char *format, ...)
{
    char raw[sizeof error->text];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    pmcsdk_utf8_escape(error->text, sizeof error->text, raw, ESCAPE_CONTROLS);
    return -code;
}

const char *pmcsdk_errno_text(int code)
{
#if LIBC_IS_MUSL
    return strerror(code);
#else
    const char *text = strerrordesc_np(code); /* strerror() may translate, under a lock */
    return text != NULL ? text : "Unknown error";
#endif
}
