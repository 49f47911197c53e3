#include "src/settings/trigger_rules.h"

#include "src/base/ascii.h"
#include "src/base/parse_units.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* NAME>VALUE, without the space around either. */
struct comparison {
    struct list_item name; /* of length 0 if there is no '>' */
    char value[32];
};

/* The name ends at the last '>', so it may hold one itself. */
static struct comparison split(struct list_item item)
{
    const char *sign = memrchr(item.text, '>', item.length), *end = item.text + item.length;
    struct comparison parts = {{item.text, sign != NULL ? (size_t)(sign - item.text) : 0}, ""};

    while (parts.name.length > 0 && strchr(" \t", item.text[parts.name.length - 1]) != NULL)
        parts.name.length--;
    if (sign != NULL) {
        const char *value = sign + 1 + (sign[1] == '=');

        value += strspn(value, " \t");
        (void)snprintf(parts.value, sizeof parts.value, "%.*s",
                       (int)excess((uintptr_t)end, (uintptr_t)value), value);
    }
    return parts;
}

static bool is_word(struct list_item item, const char *word)
{
    return item.length == strlen(word) && pmcsdk_same_start(item.text, word, item.length);
}

int pmcsdk_scope_rule_parse(struct list_item item, struct slow_rule *rule, struct error *why)
{
    const struct comparison parts = split(item);

    if (parts.name.length == 0)
        return pmcsdk_fail(why, EINVAL, "expected a scope's name and a time, as in request>20ms");
    if (parts.name.length > MAX_SCOPE_NAME_BYTES)
        return pmcsdk_fail(why, EINVAL, "a scope's name has at most %d bytes",
                           MAX_SCOPE_NAME_BYTES);
    (void)snprintf(rule->name, sizeof rule->name, "%.*s", (int)parts.name.length, item.text);
    if (!pmcsdk_parse_duration(parts.value, &rule->threshold_ns) ||
        rule->threshold_ns > 24 * 3600 * NS_PER_S)
        return pmcsdk_fail(
            why, EINVAL,
            "expected a time with its unit after '>', up to 24h, such as 500us, 20ms or 1.5s");
    rule->threshold_ns = max_u64(rule->threshold_ns, 1);
    return 0;
}

static bool parse_percent(const char *text, uint64_t *thousandths)
{
    static const struct unit percent = {"%", 10};
    return pmcsdk_parse_amount(text, &percent, 1, thousandths) && *thousandths != 0;
}

static int parse_cpu(const char *value, struct trigger_rule *rule, struct error *why)
{
    rule->kind = TRIGGER_CPU;
    return parse_percent(value, &rule->threshold)
               ? 0
               : pmcsdk_fail(why, EINVAL, "expected a share of one core, as in cpu>350%%");
}

/* A bare number is more likely a percentage or megabytes than bytes. */
static int parse_rss(const char *value, struct trigger_rule *rule, struct error *why)
{
    rule->kind = parse_percent(value, &rule->threshold) ? TRIGGER_RSS_SHARE : TRIGGER_RSS;
    if (rule->kind == TRIGGER_RSS_SHARE
            ? rule->threshold < 1000
            : pmcsdk_parse_size(value, &rule->threshold) && rule->threshold >= MIB)
        return 0;
    return pmcsdk_fail(why, EINVAL,
                       "expected a size of at least 1M, as in rss>2G, or under 100%% of the "
                       "cgroup's limit, as in rss>90%%");
}

/* A scope may be called cpu or rss too, and has a time. */
static int parse_rule(struct list_item item, struct trigger_rule *rule, struct error *why)
{
    const struct comparison parts = split(item);
    struct slow_rule scope = {"", 0};
    const bool has_time = pmcsdk_parse_duration(parts.value, &scope.threshold_ns);

    *rule = (struct trigger_rule){is_word(item, "crash") ? TRIGGER_CRASH : TRIGGER_DEADLOCK, 0, ""};
    if (is_word(item, "crash") || is_word(item, "deadlock"))
        return 0;
    if (parts.name.length == 0)
        return pmcsdk_fail(
            why, EINVAL,
            "expected one like request>2s, cpu>350%%, rss>2G, rss>90%%, deadlock or crash");
    if (is_word(parts.name, "cpu") && !has_time)
        return parse_cpu(parts.value, rule, why);
    /* "rss>500m" is a size, though it reads as minutes too. */
    if (is_word(parts.name, "rss") &&
        (!has_time || pmcsdk_parse_size(parts.value, &rule->threshold)))
        return parse_rss(parts.value, rule, why);
    const int result = pmcsdk_scope_rule_parse(item, &scope, why);

    rule->kind = TRIGGER_OPEN_CALL;
    rule->threshold = scope.threshold_ns;
    memcpy(rule->scope, scope.name, sizeof rule->scope);
    return result;
}

int pmcsdk_trigger_rules_parse(const char *text, struct trigger_rules *rules, struct error *why)
{
    struct error cause;

    rules->count = 0;
    for (struct list_item item = {text, 0}; pmcsdk_list_next(&item);) {
        if (is_word(item, "none"))
            continue;
        if (rules->count == MAX_TRIGGER_RULES)
            return pmcsdk_fail(why, EINVAL, "there can be at most %d rules", MAX_TRIGGER_RULES);
        if (parse_rule(item, &rules->rules[rules->count++], &cause) != 0)
            return pmcsdk_fail(why, EINVAL, "the rule '%.*s' is wrong: %s",
                               (int)min_u64(item.length, 100), item.text, cause.text);
    }
    return 0;
}
