/* The pmcsdk tool. */
#include "src/cli/commands.h"

#include <pmcsdk/pmcsdk.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct command {
    const char *name;
    const char *purpose;
    int (*run)(int count, char **arguments);
} commands[] = {
    {"record", "profile a program that was not linked with pmcsdk", record_command},
};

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

static void print_usage(FILE *out)
{
    (void)fputs("usage: pmcsdk COMMAND [ARGUMENT...]\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].purpose);
    (void)fputs("\n'pmcsdk COMMAND --help' describes one; 'pmcsdk --version' gives the version.\n",
                out);
}

int main(int count, char **arguments)
{
    if (count < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const char *name = arguments[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(name, "--version") == 0)
        return puts("pmcsdk " PMCSDK_VERSION) < 0;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(count - 1, arguments + 1);
    complain("there is no command '%s'; see 'pmcsdk --help'", name);
    return EXIT_USAGE;
}
