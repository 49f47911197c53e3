#include "src/cli/tool.h"

#include <stdarg.h>
#include <stdio.h>

void complain(const char *format, ...)
{
    char raw[2048], safe[sizeof raw];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    pmcsdk_utf8_escape(safe, sizeof safe, raw, ESCAPE_CONTROLS);
    (void)fprintf(stderr, "pmcsdk: %s\n", safe);
}

int next_flag(int count, char **arguments, const char *letters, const struct option *long_forms)
{
    const int flag = getopt_long(count, arguments, letters, long_forms, NULL);
    const char letter[] = {'-', (char)optopt, '\0'};

    if (flag != ':' && flag != '?')
        return flag;
    complain(flag == ':' ? "%s needs a value; see 'pmcsdk %s --help'"
                         : "there is no flag '%s'; see 'pmcsdk %s --help'",
             flag == '?' && optopt > 0 && optopt < 128 ? letter : arguments[optind - 1],
             arguments[0]);
    return '?';
}
