/* Which scopes have their slow calls kept: what PMCSDK_SLOW says. */
#pragma once

#include "src/capture/scope_names.h"

enum { MAX_SLOW_RULES = 16 };

struct slow_rule {
    char name[MAX_SCOPE_NAME_BYTES + 1];
    uint64_t threshold_ns;
};

struct slow_rules {
    unsigned count;
    struct slow_rule rules[MAX_SLOW_RULES];
};
