/* When to write an incident: what PMCSDK_TRIGGERS says. */
#pragma once

#include "src/capture/slow_rules.h"
#include "src/settings/outputs.h"

#define DEFAULT_TRIGGER_OUTPUTS "pmcsdk.%p.incident.%n.html,pmcsdk.%p.incident.%n.pmclog"

enum { MAX_TRIGGER_RULES = 16 };

enum trigger_kind {
    TRIGGER_OPEN_CALL, /* the threshold is in ns */
    TRIGGER_CPU,       /* in thousandths of a core */
    TRIGGER_RSS,       /* in bytes */
    TRIGGER_RSS_SHARE, /* in thousandths of the limit */
    TRIGGER_DEADLOCK,
    TRIGGER_CRASH,
};

struct trigger_rule {
    enum trigger_kind kind;
    uint64_t threshold;
    char scope[MAX_SCOPE_NAME_BYTES + 1];
};

struct trigger_rules {
    unsigned count;
    struct trigger_rule rules[MAX_TRIGGER_RULES];
};

/* Returns 0, or a failure that quotes the rule. */
int pmcsdk_trigger_rules_parse(const char *text, struct trigger_rules *rules, struct error *why);

/* One of PMCSDK_SLOW, which is also how a trigger names a scope. */
int pmcsdk_scope_rule_parse(struct list_item item, struct slow_rule *rule, struct error *why);
