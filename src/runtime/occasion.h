/* Why outputs are written, which decides what is written. */
#pragma once

#include "src/settings/outputs.h"

enum dump_occasion {
    DUMP_ASKED,      /* with no outputs configured, writes the default ones */
    DUMP_SIGNALLED,  /* the same, and says so on stderr; the caller is a dump's thread */
    DUMP_FINAL,      /* with none configured, writes nothing */
    DUMP_NAMES,      /* only gives the log the lines of new code; the caller is such a thread */
    DUMP_END_OF_LOG, /* only completes the log */
    DUMP_WINDOW,     /* only ends a window of PMCSDK_INTERVAL; the caller is such a thread */
    DUMP_INCIDENTS,  /* no dump: only what such a thread is started for */
};

static inline bool dump_is_on_own_thread(enum dump_occasion occasion)
{
    return occasion == DUMP_SIGNALLED || occasion == DUMP_NAMES || occasion == DUMP_WINDOW;
}

/* Most children only wait or execute something, and would leave a litter of empty reports. */
static inline bool is_idle_child(const struct outputs *outputs, const struct profile *profile)
{
    return outputs->add_pid && profile->stack_count == 0 && profile->scope_count == 0;
}
