/* The commands that make and read profiles. */
#pragma once

#include "src/cli/tool.h"

int record_command(int count, char **arguments);
int report_command(int count, char **arguments);
int annotate_command(int count, char **arguments);
int diff_command(int count, char **arguments);
