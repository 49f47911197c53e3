/* The pmcsdk tool. */
#include "src/cli/commands.h"
#include "src/cli/counting/commands.h"

#include <pmcsdk/pmcsdk.h>
#include <stdio.h>
#include <string.h>

static const struct command profiling_commands[] = {
    {"record", "profile a program that was not linked with pmcsdk", record_command},
    {"report", "make a report, a flame graph or a timeline from logs", report_command},
    {"annotate", "print a function's source with each line's share", annotate_command},
    {"diff", "show what changed between two logs, or two sets of them", diff_command},
    {NULL, NULL, NULL},
};

static const struct command *const tables[] = {profiling_commands, counting_commands};

static void print_usage(FILE *out)
{
    (void)fputs("usage: pmcsdk COMMAND [ARGUMENT...]\n\n", out);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct command *command = tables[i]; command->name != NULL; command++)
            (void)fprintf(out, "  %-8s %s\n", command->name, command->purpose);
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
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct command *command = tables[i]; command->name != NULL; command++)
            if (strcmp(name, command->name) == 0)
                return command->run(count - 1, arguments + 1);
    complain("there is no command '%s'; see 'pmcsdk --help'", name);
    return EXIT_USAGE;
}
