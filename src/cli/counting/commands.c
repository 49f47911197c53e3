#include "src/cli/counting/commands.h"

#include "src/kern_iface/pmus.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct command counting_commands[] = {
    {"stat", "count events while a command runs", stat_command},
    {"list", "show the events, and whether they work here", list_command},
    {"doctor", "say what this machine offers, and how to unlock the rest", doctor_command},
    {NULL, NULL, NULL},
};

void choose_sysfs(void)
{
    const char *path = secure_getenv("SYSFS_PATH");

    if (path != NULL && path[0] != '\0')
        pmcsdk_sysfs_root = path;
}

int finish_printing(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return 0;
    complain("cannot write to stdout: %s", strerror(errno));
    return EXIT_OWN_FAILURE;
}
