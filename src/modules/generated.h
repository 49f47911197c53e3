/* All the code that is in no file, as one module. Its addresses are the process's own. */
#pragma once

#include "src/model/code.h"

/* At each start, and in a forked child. */
void pmcsdk_generated_begin(void);

/* Its fingerprint is this process's alone. */
struct module_info pmcsdk_generated_module(void);

/* When the process began, or a little earlier. */
uint64_t pmcsdk_generated_since_unix_ns(void);
