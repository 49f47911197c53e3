#include "src/runtime/tuning.h"

#include "src/base/warnings.h"
#include "src/capture/headroom.h"
#include "src/capture/registry.h"
#include "src/kern_iface/sync.h"
#include "src/runtime/collector.h"
#include "src/runtime/errand.h"
#include "src/runtime/orders.h"
#include "src/runtime/pace.h"
#include "src/runtime/planning.h"
#include "src/runtime/sentinel.h"

#include <errno.h>
#include <string.h>

#define CHANGED_EVENTS_WARNING                                                                     \
    "the events were changed meanwhile, so each has only the time in which it was on"

static struct {
    struct settings *settings;
    bool (*try_lock)(void);
    void (*unlock)(void);
    uint32_t start; /* rises at each start of the profiler */

    struct loans given, followed; /* for this process's endpoint, and for an ancestor's */
    uint32_t returned;            /* of those given; any thread adds to it */
    bool is_following;            /* news are being put in force */
} tuning;

/* What is to be in force. It is all worked out before anything changes. */
struct draft {
    struct settings settings;
    struct changes changes; /* that have led to those */
    struct loans given, followed;
    struct plan plan;
    uint32_t lent_warnings;
    struct error lack; /* why some loan is left out, or "" */
    struct event_list list;
};

static bool changes_events(const struct draft *draft)
{
    return has_change(&draft->changes, CHANGES_EVENTS) || has_change(&draft->changes, CHANGES_HZ);
}

/* ---- Working it out ---- */

static int add_loan(struct draft *draft, const struct loan *loan, struct error *error)
{
    int result = pmcsdk_loan_check(loan, &draft->settings, pmcsdk_headroom_fears_filter(),
                                   &draft->list, error);

    if (result == 0)
        result = pmcsdk_plan_prepare_heap_of(&draft->list, draft->settings.memory_bytes, error);
    return result != 0 ? result : pmcsdk_plan_borrow(&draft->plan, &draft->list, loan->hz, error);
}

static void add_loans(struct draft *draft, const struct loans *loans)
{
    struct error why;

    for (unsigned i = 0; i < MAX_LOANS; i++)
        if ((loans->taken >> i & 1) != 0 && add_loan(draft, &loans->loans[i], &why) != 0)
            pmcsdk_fail(&draft->lack, 0, "some process does not sample as asked: %s", why.text);
}

/* Those that the process's own events could not cause. */
static uint32_t warnings_beyond(const struct plan *own)
{
    return 1U << WARN_LOANS |
           (plan_needs_observer(own) ? 0 : 1U << WARN_NO_WAIT_STACKS | 1U << WARN_WALL_SLOWED) |
           (own->mutex_event >= 0 ? 0 : 1U << WARN_LOCK_WAITS) |
           (plan_needs_samplers(own) ? 0 : 1U << WARN_NO_SAMPLER | 1U << WARN_THROTTLED) |
           (plan_time_event(own) >= 0 ? 0 : 1U << WARN_NO_TIMER | 1U << WARN_NO_COUNTERS);
}

static int work_out(struct draft *draft, struct error *error)
{
    struct settings *settings = &draft->settings;

    *settings = *tuning.settings;
    int result = pmcsdk_changes_apply(&draft->changes, settings, error);

    if (result == 0 && changes_events(draft))
        result = pmcsdk_settings_check_sampling(settings, error);
    if (result == 0 && changes_events(draft))
        result = pmcsdk_plan_prepare_heap_of(&settings->events, settings->memory_bytes, error);
    if (result == 0) {
        pmcsdk_plan_from(settings, &draft->plan);
        result = pmcsdk_plan_keep_watches(&draft->plan, error);
    }
    if (result != 0)
        return result;
    draft->lent_warnings =
        (draft->given.taken | draft->followed.taken) != 0 ? warnings_beyond(&draft->plan) : 0;
    draft->lack.text[0] = '\0';
    add_loans(draft, &draft->followed);
    add_loans(draft, &draft->given);
    return 0;
}

/* ---- Putting it in force ---- */

static const char *switch_over(void *argument)
{
    const struct draft *draft = argument;
    struct settings *settings = tuning.settings;
    const bool has_other_events = strcmp(settings->events_text, draft->settings.events_text) != 0;

    settings->hz = draft->settings.hz;
    settings->events = draft->settings.events;
    memcpy(settings->events_text, draft->settings.events_text, sizeof settings->events_text);
    settings->slow = draft->settings.slow;
    if (has_change(&draft->changes, CHANGES_SLOW))
        pmcsdk_slow_configure(&settings->slow);
    if (pmcsdk_capture.changes_plan)
        pmcsdk_threads_configure(&draft->plan, settings->memory_bytes);
    pmcsdk_warning_forget(WARN_EVENT_NOTES);
    pmcsdk_warning_forget(WARN_LOANS);
    pmcsdk_plan_note(settings);
    pmcsdk_warnings_lend(draft->lent_warnings);
    if (draft->lack.text[0] != '\0')
        pmcsdk_warn_in_reports(WARN_LOANS, draft->lack.text);
    return has_other_events ? CHANGED_EVENTS_WARNING : NULL;
}

/* An observer that both plans need stays, since it may not be able to open its files again. */
static bool switch_plans(struct draft *draft)
{
    if (pmcsdk_plan_is_in_force(&draft->plan))
        return pmcsdk_collector_change(switch_over, draft);
    if (!plan_needs_observer(&draft->plan))
        pmcsdk_producers_pause();
    pmcsdk_threads_hold();
    const bool has_switched = pmcsdk_collector_change(switch_over, draft);

    if (has_switched && changes_events(draft) && pmcsdk_settings_use_perf(&draft->settings))
        pmcsdk_threads_trust_filter();
    pmcsdk_threads_go_on();
    pmcsdk_producers_resume();
    return has_switched;
}

static int put_in_force(struct draft *draft, struct error *error)
{
    struct trigger_rules *triggers = &tuning.settings->triggers;

    if (!switch_plans(draft))
        return pmcsdk_fail(error, ENOMEM, "out of memory for the change; nothing has changed");
    if (has_change(&draft->changes, CHANGES_TRIGGERS))
        pmcsdk_sentinel_change(triggers, &draft->settings.triggers);
    if (draft->given.taken != tuning.given.taken)
        pmcsdk_orders_give_loans(&draft->given);
    tuning.given = draft->given;
    tuning.followed = draft->followed;
    return 0;
}

/* ---- The errands ---- */

typedef int drafting(struct draft *draft, void *argument, struct error *error);

static int with_draft(drafting *use, void *argument, struct error *error)
{
    struct draft *draft = sys_map(sizeof *draft);

    if (draft == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the change; nothing has changed");
    draft->given = tuning.given;
    draft->followed = tuning.followed;
    const int result = use(draft, argument, error);

    sys_unmap(draft, sizeof *draft);
    return result;
}

static int draft_changes(struct draft *draft, void *changes, struct error *error)
{
    draft->changes = *(const struct changes *)changes;
    int result = work_out(draft, error);

    if (result == 0 && (result = put_in_force(draft, error)) == 0)
        pmcsdk_orders_give_changes(&draft->changes);
    return result;
}

static int change(void *changes, struct error *error)
{
    return with_draft(draft_changes, changes, error);
}

int pmcsdk_tuning_change(struct changes *changes, bool (*gives_up)(void), struct error *error)
{
    return pmcsdk_errand_run(change, changes, gives_up, error);
}

struct loan_request {
    const struct loan *loan;
    struct lending *lending;
};

static int draft_loan(struct draft *draft, void *argument, struct error *error)
{
    const struct loan_request *request = argument;
    const unsigned slot = (unsigned)__builtin_ctz(~draft->given.taken);

    if (slot == MAX_LOANS)
        return pmcsdk_fail(error, ENOSPC, "%d windows have their own events or rate already",
                           MAX_LOANS);
    int result = work_out(draft, error);

    if (result == 0)
        result = add_loan(draft, request->loan, error);
    if (result != 0)
        return result;
    struct epoch *pattern = pmcsdk_plan_pattern(&draft->plan, &draft->list, request->loan->hz);

    if (pattern == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for a window");
    if (draft->lent_warnings == 0)
        draft->lent_warnings = warnings_beyond(&pmcsdk_capture.plan);
    draft->given.loans[slot] = *request->loan;
    draft->given.taken |= 1U << slot;
    if ((result = put_in_force(draft, error)) == 0)
        *request->lending = (struct lending){1U << slot, tuning.start, pattern};
    else
        pmcsdk_epoch_free(pattern);
    return result;
}

static int lend(void *request, struct error *error)
{
    return with_draft(draft_loan, request, error);
}

int pmcsdk_tuning_lend(const struct loan *loan, struct lending *lending, bool (*gives_up)(void),
                       struct error *error)
{
    return pmcsdk_errand_run(lend, &(struct loan_request){loan, lending}, gives_up, error);
}

void pmcsdk_tuning_take_back(struct lending *lending)
{
    if (lending->slot_bit != 0 && lending->start == LOAD(tuning.start, RELAXED)) {
        FETCH_OR(tuning.returned, lending->slot_bit, RELAXED);
        pmcsdk_doorbell_ring();
    }
    pmcsdk_epoch_free(lending->pattern);
    *lending = (struct lending){0, 0, NULL};
}

/* ---- The service thread's round ---- */

/* Orders that cannot be followed are dropped, but the loans that came with them are not. */
static int draft_news(struct draft *draft, void *unused, struct error *error)
{
    const uint32_t returned = LOAD(tuning.returned, RELAXED);

    (void)unused;
    draft->given.taken &= ~returned;
    pmcsdk_orders_take(&draft->changes, &draft->followed);
    if (work_out(draft, error) != 0) {
        pmcsdk_warn(WARN_ORDERS, "process %d keeps its settings, and not its parent's new ones: %s",
                    sys_getpid(), error->text);
        draft->changes.given = 0;
        work_out(draft, error);
    }
    const int result = put_in_force(draft, error);

    if (result == 0)
        FETCH_AND(tuning.returned, ~returned, RELAXED);
    return result;
}

static bool has_news(void)
{
    return LOAD(tuning.returned, RELAXED) != 0 || pmcsdk_orders_have_come();
}

uint64_t pmcsdk_tuning_tend(void)
{
    struct error error;

    /* Whoever holds the lock may be waiting for this thread to end. */
    if (!has_news() && !pmcsdk_errand_is_due())
        return IDLE_PAUSE_NS;
    if (!tuning.try_lock())
        return BRISK_PAUSE_NS;
    STORE(tuning.is_following, true, SEQ_CST);
    if (has_news() && with_draft(draft_news, NULL, &error) != 0)
        pmcsdk_warn(WARN_ORDERS, "%s", error.text);
    STORE(tuning.is_following, false, RELEASE);
    pmcsdk_errand_serve();
    tuning.unlock();
    return BRISK_PAUSE_NS;
}

static int do_nothing(void *unused, struct error *error)
{
    (void)unused, (void)error;
    return 0;
}

void pmcsdk_tuning_await_orders(bool (*gives_up)(void))
{
    struct error ignored;

    if (pmcsdk_orders_have_come() || LOAD(tuning.is_following, SEQ_CST))
        pmcsdk_errand_run(do_nothing, NULL, gives_up, &ignored);
}

/* ---- The life cycle ---- */

void pmcsdk_tuning_start(struct settings *settings, bool (*try_lock)(void), void (*unlock)(void))
{
    const bool had_loans = tuning.given.taken != 0;

    tuning.settings = settings;
    tuning.try_lock = try_lock;
    tuning.unlock = unlock;
    tuning.given.taken = tuning.followed.taken = 0;
    STORE(tuning.returned, 0, RELAXED);
    FETCH_ADD(tuning.start, 1, RELAXED);
    if (had_loans)
        pmcsdk_orders_give_loans(&tuning.given);
}

void pmcsdk_tuning_before_fork(void)
{
    if (LOAD(pmcsdk_capture.running, RELAXED))
        pmcsdk_orders_before_fork(&tuning.given);
}

void pmcsdk_tuning_forget(void)
{
    if (tuning.given.taken != 0)
        tuning.followed = tuning.given;
    tuning.given.taken = tuning.returned = 0;
    tuning.start++;
    pmcsdk_orders_forget();
    pmcsdk_errand_forget();
}
