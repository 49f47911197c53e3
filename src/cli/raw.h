/* pmcsdk report --raw: a line for each record. */
#pragma once

#include "src/cli/log_input.h"

/* Returns false if a log was bad, which it has said. */
bool print_records(struct paths logs);
