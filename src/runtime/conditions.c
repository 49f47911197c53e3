#include "src/runtime/conditions.h"

#include "src/base/warnings.h"
#include "src/export/words.h"
#include "src/kern_iface/memory_limit.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/resident.h"
#include "src/runtime/incidents.h"

#include <stdio.h>

#define CHECK_NS NS_PER_S
#define SHORTEST_CHECK_NS (100 * NS_PER_MS)

/* Memory can run out fast, so it is read more often as it gets near. */
#define NEAR_RSS_CHECK_NS (250 * NS_PER_MS)

/* A container may be given another limit while it runs. */
#define LIMIT_LASTS_NS (30 * NS_PER_S)

#define DURATION(ns) (pmcsdk_duration_word(ns).text)
#define SIZE(bytes) (pmcsdk_amount_word(UNIT_BYTES, bytes).text)

/* What a check finds. */
struct finding {
    bool holds;
    uint64_t pause_ns;
    char reason[MAX_REASON_BYTES + 1];
};

/* No call can pass the threshold before the oldest does. */
static void check_open_call(const struct trigger_rule *rule, struct vigil *vigil,
                            struct finding *finding)
{
    const uint64_t oldest_ns =
        pmcsdk_oldest_open_ns(vigil, pmcsdk_scope_name_id(rule->scope), rule->threshold);

    finding->holds = oldest_ns > rule->threshold;
    if (!finding->holds)
        finding->pause_ns = max_u64(rule->threshold - oldest_ns, SHORTEST_CHECK_NS);
    (void)snprintf(finding->reason, sizeof finding->reason,
                   "a call of '%s' has been open for over %s", rule->scope,
                   DURATION(rule->threshold));
}

/* Over two seconds, without our own threads. */
static void check_cpu(const struct trigger_rule *rule, struct condition *condition, uint64_t now_ns,
                      struct finding *finding)
{
    const uint64_t cpu_ns =
        excess(sys_clock_ns(CLOCK_PROCESS_CPUTIME_ID), pmcsdk_own_threads_cpu_ns(false));
    const uint64_t span_ns = now_ns - condition->cpu_read_ns[0];
    const uint64_t thousandths = condition->cpu_read_ns[0] != 0
                                     ? excess(cpu_ns, condition->cpu_ns[0]) / (span_ns / 1000 + 1)
                                     : 0;

    finding->holds = episode_holds(&condition->episodes, thousandths, rule->threshold);
    (void)snprintf(finding->reason, sizeof finding->reason,
                   "the process has used %llu%% of a core for %s, which is over %llu%%",
                   (unsigned long long)thousandths / 10, DURATION(span_ns),
                   (unsigned long long)rule->threshold / 10);
    condition->cpu_ns[0] = condition->cpu_ns[1];
    condition->cpu_read_ns[0] = condition->cpu_read_ns[1];
    condition->cpu_ns[1] = cpu_ns;
    condition->cpu_read_ns[1] = now_ns;
}

static void check_rss(const struct trigger_rule *rule, struct condition *condition, uint64_t now_ns,
                      struct finding *finding)
{
    const bool is_share = rule->kind == TRIGGER_RSS_SHARE;
    struct resident_kinds kinds;

    if (!pmcsdk_resident_kinds(&kinds))
        pmcsdk_warn(WARN_TRIGGERS, "the trigger 'rss' cannot fire, because /proc cannot be read");
    if (is_share &&
        (condition->limit_bytes == 0 || now_ns - condition->limit_read_ns >= LIMIT_LASTS_NS)) {
        condition->limit_bytes = pmcsdk_memory_limit("");
        condition->limit_read_ns = now_ns;
    }
    const uint64_t bytes = kinds.anonymous + kinds.files + kinds.shared;
    const uint64_t most =
        is_share ? condition->limit_bytes / 1000 * rule->threshold : rule->threshold;
    const int length = snprintf(
        finding->reason, sizeof finding->reason, "the resident size is %s, which is over %s",
        SIZE(bytes), is_share ? pmcsdk_percent_word(rule->threshold, 1000).text : SIZE(most));

    if (is_share)
        (void)snprintf(finding->reason + length, sizeof finding->reason - (size_t)length,
                       " of the limit of %s", SIZE(condition->limit_bytes));
    finding->holds = episode_holds(&condition->episodes, bytes, most);
    if (!finding->holds && bytes > most / 2)
        finding->pause_ns = NEAR_RSS_CHECK_NS;
}

/* A deadlock never ends, so each is an episode of its own. */
static void check_deadlock(struct condition *condition, struct vigil *vigil,
                           struct finding *finding)
{
    const unsigned threads = pmcsdk_find_new_deadlock(vigil);

    if (condition->episodes.has_fired)
        condition->deadlocked = 0;
    condition->episodes.has_fired = false;
    condition->deadlocked = threads != 0 ? threads : condition->deadlocked;
    finding->holds = condition->deadlocked != 0;
    (void)snprintf(finding->reason, sizeof finding->reason, "a deadlock of %u thread%s",
                   condition->deadlocked, condition->deadlocked != 1 ? "s" : "");
}

void pmcsdk_condition_check(const struct trigger_rule *rule, struct condition *condition,
                            struct vigil *vigil, uint64_t now_ns)
{
    struct finding finding = {.pause_ns = rule->kind != TRIGGER_CRASH ? CHECK_NS : 3600 * NS_PER_S};

    if (rule->kind == TRIGGER_OPEN_CALL)
        check_open_call(rule, vigil, &finding);
    else if (rule->kind == TRIGGER_CPU)
        check_cpu(rule, condition, now_ns, &finding);
    else if (rule->kind == TRIGGER_RSS || rule->kind == TRIGGER_RSS_SHARE)
        check_rss(rule, condition, now_ns, &finding);
    else if (rule->kind == TRIGGER_DEADLOCK)
        check_deadlock(condition, vigil, &finding);
    if (episode_fires(&condition->episodes, finding.holds, now_ns))
        pmcsdk_incident_ask(finding.reason);
    condition->due_ns = now_ns + finding.pause_ns;
}
