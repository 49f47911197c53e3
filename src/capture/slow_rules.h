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

/* Not during a collection. A tree takes them up when it next reads its thread's clock, and sees
 * that the serial has changed. */
void pmcsdk_slow_configure(const struct slow_rules *rules);
const struct slow_rules *pmcsdk_slow_rules(void);
uint32_t pmcsdk_slow_serial(void);

/* The index of the rule for a name, plus one; or 0. */
uint32_t pmcsdk_slow_rule_for(uint32_t name);

/* Whether a call of so many ticks is over the threshold of that rule, if that is still for `name`.
 */
bool pmcsdk_slow_is_over(uint32_t rule_1, uint32_t name, uint64_t ticks);
