#include "src/cli/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    const char *last = arguments[count - 1]; /* only that can lack a value; musl then moves it */
    const int flag = getopt_long(count, arguments, letters, long_forms, NULL);
    const char letter[] = {'-', (char)optopt, '\0'};

    if (flag != ':' && flag != '?')
        return flag;
    complain(flag == ':' ? "%s needs a value; see 'pmcsdk %s --help'"
                         : "there is no flag '%s'; see 'pmcsdk %s --help'",
             flag == ':'                  ? last
             : optopt > 0 && optopt < 128 ? letter
                                          : arguments[optind - 1],
             arguments[0]);
    return '?';
}

FILE *open_temporary(void)
{
    const char *chosen = secure_getenv("TMPDIR");
    const char *folder = chosen != NULL && chosen[0] != '\0' ? chosen : "/tmp";
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/pmcsdk-XXXXXX", folder);
    const int fd = mkostemp(path, O_CLOEXEC);
    FILE *file = fd >= 0 && unlink(path) == 0 ? fdopen(fd, "w+") : NULL;
    if (file == NULL)
        complain("cannot make a temporary file in '%s': %s; set TMPDIR", folder, strerror(errno));
    return file;
}

bool are_one_file(const char *a, const char *b)
{
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}
