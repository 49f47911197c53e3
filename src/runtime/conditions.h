/* Whether the conditions of the triggers hold. For one thread of our own. */
#pragma once

#include "src/producers/now/vigil.h"
#include "src/runtime/episodes.h"
#include "src/settings/trigger_rules.h"

/* Begin with zeros. */
struct condition {
    struct episodes episodes;
    uint64_t due_ns; /* of its next check */

    uint64_t cpu_ns[2], cpu_read_ns[2]; /* the last two readings, the older first */
    uint64_t limit_bytes, limit_read_ns;
    unsigned deadlocked; /* the threads of one that no incident has yet */
};

/* Asks for an incident if the rule fires, and sets the time of the next check. */
void pmcsdk_condition_check(const struct trigger_rule *rule, struct condition *condition,
                            struct vigil *vigil, uint64_t now_ns);
