#include "src/capture/slow_rules.h"

#include "src/capture/tick_rate.h"

static struct slow_rules configured;
static uint32_t serial;

/* For the host's threads, which may still be ending a call of the profile before. */
static struct {
    uint32_t name; /* 0 after the last */
    shared_u64 threshold_ns;
} published[MAX_SLOW_RULES];

void pmcsdk_slow_configure(const struct slow_rules *rules)
{
    configured = *rules;
    for (unsigned i = 0; i < MAX_SLOW_RULES; i++) {
        const struct slow_rule *rule = &rules->rules[i];

        STORE(published[i].threshold_ns, rule->threshold_ns, RELAXED);
        STORE(published[i].name, i < rules->count ? pmcsdk_scope_name_id(rule->name) : 0, RELAXED);
    }
    FETCH_ADD(serial, 1, RELEASE); /* pairs with the load below */
}

uint32_t pmcsdk_slow_serial(void)
{
    return LOAD(serial, ACQUIRE);
}

const struct slow_rules *pmcsdk_slow_rules(void)
{
    return &configured;
}

uint32_t pmcsdk_slow_rule_for(uint32_t name)
{
    for (uint32_t i = 0; i < MAX_SLOW_RULES && name != OTHER_NAME; i++)
        if (LOAD(published[i].name, RELAXED) == name)
            return i + 1;
    return 0;
}

bool pmcsdk_slow_is_over(uint32_t rule_1, uint32_t name, uint64_t ticks)
{
    return ticks > ticks_in(LOAD(published[rule_1 - 1].threshold_ns, RELAXED)) &&
           name == LOAD(published[rule_1 - 1].name, RELAXED);
}
