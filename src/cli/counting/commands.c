#include "src/cli/counting/commands.h"

const struct command counting_commands[] = {
    {NULL, NULL, NULL},
};
