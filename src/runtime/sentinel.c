#include "src/runtime/sentinel.h"

#include "src/base/warnings.h"
#include "src/kern_iface/own_thread.h"
#include "src/producers/inspect/lock_proof.h"
#include "src/runtime/conditions.h"
#include "src/runtime/incidents.h"
#include "src/signals/crashes.h"
#include "src/signals/signals.h"

#include <string.h>

/* Threads that crash together are all in the incident. */
#define GATHERING_NS (20 * NS_PER_MS)

static struct {
    const struct trigger_rules *rules;
    struct own_thread thread;
    bool is_running, must_end;
    /* Its own. They outlast a pause, so that an episode does too. */
    struct condition conditions[MAX_TRIGGER_RULES];
    struct vigil vigil;
} sentinel;

static bool has_rule(enum trigger_kind kind)
{
    for (unsigned i = 0; i < sentinel.rules->count; i++)
        if (sentinel.rules->rules[i].kind == kind)
            return true;
    return false;
}

/* A fault of ours, on memory that the host has damaged, must not become the cause of death. */
static void serve_crash(uint64_t deadline_ns)
{
    struct crashes crashes;

    sys_sleep_ns(GATHERING_NS);
    pmcsdk_crashes_read(&crashes);
    const signal_set mask = sys_mask(SIG_UNBLOCK, FAULT_SIGNALS);

    pmcsdk_incident_write_crash(&crashes, deadline_ns);
    sys_mask(SIG_SETMASK, mask);
    pmcsdk_crashes_release();
}

/* Returns when the next is due. */
static uint64_t check_due_conditions(void)
{
    const uint64_t now_ns = sys_now_ns();
    uint64_t next_ns = UINT64_MAX;

    for (unsigned i = 0; i < sentinel.rules->count; i++) {
        struct condition *condition = &sentinel.conditions[i];

        if (now_ns >= condition->due_ns)
            pmcsdk_condition_check(&sentinel.rules->rules[i], condition, &sentinel.vigil, now_ns);
        next_ns = min_u64(next_ns, condition->due_ns);
    }
    return next_ns;
}

static void run_sentinel(void *unused)
{
    (void)unused;
    sentinel.vigil.inspector = pmcsdk_inspector_new(true);
    if (sentinel.vigil.inspector == NULL) {
        pmcsdk_warn(WARN_TRIGGERS, "no trigger can fire: there was no memory");
        return;
    }
    if (has_rule(TRIGGER_DEADLOCK) || has_rule(TRIGGER_CRASH))
        pmcsdk_prove_locks(sentinel.vigil.inspector);
    for (;;) {
        const uint32_t bell = LOAD(pmcsdk_crash_bell, ACQUIRE);

        if (pmcsdk_crash_deadline_ns() != 0)
            serve_crash(pmcsdk_crash_deadline_ns());
        if (LOAD(sentinel.must_end, RELAXED))
            break;
        const uint64_t next_ns = check_due_conditions();

        sys_wait(&pmcsdk_crash_bell, bell, excess(next_ns, sys_now_ns()));
    }
    pmcsdk_inspector_free(sentinel.vigil.inspector);
}

void pmcsdk_sentinel_configure(const struct trigger_rules *rules)
{
    pmcsdk_vigil_free(&sentinel.vigil);
    memset(sentinel.conditions, 0, sizeof sentinel.conditions);
    sentinel.rules = rules;
}

void pmcsdk_sentinel_resume(void)
{
    if (sentinel.rules->count == 0 || LOAD(sentinel.is_running, ACQUIRE))
        return;
    sentinel.thread = (struct own_thread){.name = "pmcsdk-trigger",
                                          .body = run_sentinel,
                                          .private_descriptors = true,
                                          .has_deep_stack = true};
    STORE(sentinel.must_end, false, RELAXED);
    const int result = pmcsdk_own_thread_start(&sentinel.thread);

    if (result != 0)
        pmcsdk_warn(
            WARN_TRIGGERS,
            "no trigger can fire, because their thread cannot start: %s; raise the limit on "
            "threads (ulimit -u) or on memory",
            pmcsdk_errno_text(-result));
    STORE(sentinel.is_running, result == 0, RELEASE);
    pmcsdk_signals_catch_crashes(result == 0 && has_rule(TRIGGER_CRASH));
}

void pmcsdk_sentinel_pause(void)
{
    if (!EXCHANGE(sentinel.is_running, false, ACQUIRE))
        return;
    pmcsdk_signals_catch_crashes(false);
    STORE(sentinel.must_end, true, RELAXED);
    pmcsdk_crash_ring();
    pmcsdk_own_thread_join(&sentinel.thread);
}

static bool is_same_rule(const struct trigger_rule *x, const struct trigger_rule *y)
{
    return x->kind == y->kind && x->threshold == y->threshold &&
           (x->kind != TRIGGER_OPEN_CALL || strcmp(x->scope, y->scope) == 0);
}

void pmcsdk_sentinel_change(struct trigger_rules *rules, const struct trigger_rules *wanted)
{
    struct condition conditions[MAX_TRIGGER_RULES] = {0};

    pmcsdk_sentinel_pause();
    for (unsigned i = 0; i < wanted->count; i++)
        for (unsigned old = 0; old < rules->count; old++)
            if (is_same_rule(&wanted->rules[i], &rules->rules[old]))
                conditions[i] = sentinel.conditions[old];
    memcpy(sentinel.conditions, conditions, sizeof conditions);
    *rules = *wanted;
    pmcsdk_sentinel_resume();
}

/* The thread may have been changing what it remembers, so that memory is left alone. */
void pmcsdk_sentinel_forget(void)
{
    if (sentinel.is_running)
        pmcsdk_signals_catch_crashes(false);
    sentinel.is_running = false;
    sentinel.vigil = (struct vigil){0};
    pmcsdk_sentinel_configure(sentinel.rules);
}
