/* The observer's work: looking at the threads, and settling their ledgers. */
#include "src/base/warnings.h"
#include "src/capture/lifetimes.h"
#include "src/capture/registry.h"
#include "src/kern_iface/sync.h"
#include "src/producers/wall/observed.h"

/* For so long after it ran, a waiting thread is also asked whether it was woken and has no CPU. */
#define LIVELY_NS (100 * NS_PER_MS)
#define NAME_LASTS_NS (100 * NS_PER_MS)

static void warn_of_no_memory(void)
{
    pmcsdk_warn(WARN_THREAD_MEMORY, "some threads' waits are not sampled: there was no memory");
}

/* NULL if there is no memory. Callers then stop, so the table has no gaps. */
static struct observed *tend_file(struct inspector *inspector, uint32_t index)
{
    const pid_t tid = slot_tid(index);
    struct observed *observed = chunks_reach(&pmcsdk_observed.threads, observed_shape, index);

    if (observed == NULL) {
        warn_of_no_memory();
        return NULL;
    }
    if (observed->tid != tid) {
        pmcsdk_inspect_close(&observed->file);
        if (tid != 0)
            pmcsdk_inspect_open(inspector, &observed->file, tid);
        observed->tid = tid;
    }
    return observed;
}

void pmcsdk_observed_open_files(struct inspector *inspector)
{
    for (uint32_t i = 0; i < slot_count(); i++)
        if (tend_file(inspector, i) == NULL)
            break;
}

static uint64_t queued_ns_of(const struct inspector *inspector, pid_t tid)
{
    return inspector->may_open_files && pmcsdk_capture.plan.wall_event >= 0
               ? pmcsdk_proc_queued_ns(tid)
               : QUEUED_UNKNOWN;
}

static bool adopt(const struct inspector *inspector, struct observed *observed, uint32_t index)
{
    struct lifetime *lifetime = lifetime_at(index);

    observed->account = pmcsdk_account_new();
    if (observed->account == NULL) {
        warn_of_no_memory();
        return false;
    }
    observed->thread = slot_thread(index);
    observed->rest = (struct rest){NOT_RESTING, NOT_RESTING};
    observed->account->name = pmcsdk_thread_last_name(observed->thread);
    observed->account->named_ns = observed->account->ran_ns = observed->account->waited_ticks = 0;
    pmcsdk_ledger_begin(&observed->account->ledger, pmcsdk_capture.plan.period_ns,
                        max_u64(lifetime->from_ns, pmcsdk_observed.from_ns), lifetime->from_cpu_ns,
                        lifetime->is_from_birth ? 0 : queued_ns_of(inspector, observed->tid));
    STORE(lifetime->was_observed, pmcsdk_capture.plan.wall_event >= 0, RELAXED);
    return true;
}

static uint64_t call_age_ns(const struct lifetime *lifetime, const struct look *look)
{
    const uint64_t ticks = awake_ticks_between(LOAD(lifetime->call_ticks, RELAXED), look->ticks);

    return (uint64_t)((double)ticks * pmcsdk_ns_per_tick());
}

static void warn_of_missing_stack(const struct inspector *inspector)
{
    struct error why;

    if (pmcsdk_warning(WARN_NO_WAIT_STACKS) != NULL)
        return;
    pmcsdk_inspect_explain(inspector, &why);
    pmcsdk_warn(WARN_NO_WAIT_STACKS, "%s: %s",
                pmcsdk_capture.plan.wall_event >= 0
                    ? "'wall' shows some waits under their scopes, with no stack"
                    : "'mutex' cannot tell what some threads wait for",
                why.text);
}

/* Returns whether the thread has neither run nor been woken. */
static bool find(struct inspector *inspector, struct observed *observed, struct look *look)
{
    struct account *account = observed->account;
    enum sample_state state = pmcsdk_ledger_state(&account->ledger);

    if (state == SAMPLE_RUNNING || look->cpu_ns != account->ledger.cpu_ns) {
        const struct sighting *seen = pmcsdk_inspect_thread(
            inspector, (struct inspection){observed->thread, &observed->file, look->cpu_ns,
                                           account->waited_ticks, NEEDS_STACK});

        if (seen != NULL && inspector->failure != 0)
            warn_of_missing_stack(inspector);
        account->ran_ns = look->now_ns;
        pmcsdk_contention_note(&account->waiter, seen);
        pmcsdk_ledger_note(&account->ledger, look, seen);
        return false;
    }
    if (state == SAMPLE_WAITING && look->now_ns - account->ran_ns < LIVELY_NS &&
        pmcsdk_inspect_is_woken(inspector, &observed->file, observed->tid))
        state = SAMPLE_RUNNABLE;
    return pmcsdk_ledger_note_still(&account->ledger, look, state);
}

static bool settle_if_due(const struct inspector *inspector, struct observed *observed,
                          const struct look *look)
{
    struct ledger *ledger = &observed->account->ledger;
    const bool has_run = ledger->cpu_ns != ledger->settled_cpu_ns;

    if (!pmcsdk_ledger_is_due(ledger, look->call_age_ns))
        return false;
    if (ledger_is_filling(ledger))
        pmcsdk_doorbell_ring();
    pmcsdk_ledger_settle(
        ledger, has_run ? queued_ns_of(inspector, observed->tid) : ledger->settled_queued_ns,
        false);
    return true;
}

static void refresh_name(const struct inspector *inspector, struct observed *observed,
                         uint64_t now_ns)
{
    if (inspector->may_open_files && now_ns - observed->account->named_ns > NAME_LASTS_NS) {
        pmcsdk_proc_thread_name(observed->tid, observed->account->name.text);
        observed->account->named_ns = now_ns;
    }
}

static void look_at(struct inspector *inspector, struct observed *observed,
                    const struct lifetime *lifetime, uint64_t reach_ns)
{
    const struct ledger *ledger = &observed->account->ledger;
    struct look look = {.reach_ns = reach_ns,
                        .cpu_ns = sys_clock_ns(thread_cpu_clock(observed->tid))};

    if (look.cpu_ns == 0)
        return; /* it has ended */
    look.now_ns = sys_now_ns();
    pmcsdk_observed_end_call(observed);
    observed->looked_ticks = look.ticks = pmcsdk_inline_ticks();
    look.call_age_ns = call_age_ns(lifetime, &look);
    const bool is_still = find(inspector, observed, &look);
    const bool is_settled = settle_if_due(inspector, observed, &look);
    const bool waits = pmcsdk_ledger_state(ledger) == SAMPLE_WAITING;

    if (waits && pmcsdk_capture.plan.mutex_event >= 0)
        pmcsdk_contention_charge(inspector, &observed->account->waiter, reach_ns);
    if (waits)
        observed->account->waited_ticks = look.ticks;
    note_rest(&observed->rest, look.now_ns, waits, is_still, is_settled);
    if (is_settled || (!is_still && (observed->is_in_call || ledger->call != 0))) {
        observed->has_samples = true;
        refresh_name(inspector, observed, look.now_ns);
    }
    observed->is_in_call = ledger->call != 0 && pmcsdk_ledger_state(ledger) != SAMPLE_RUNNING;
}

/* These signs of life cost neither a system call nor a page of the thread's. A time from before the
 * counter stepped back may lie ahead of `now`, and is no sign. */
static bool is_astir(const struct observed *observed, const struct lifetime *lifetime, uint64_t now)
{
    const uint64_t looked = observed->looked_ticks;

    return LOAD(lifetime->sample_ticks, RELAXED) - looked <= now - looked ||
           LOAD(lifetime->call_ticks, RELAXED) - looked <= now - looked;
}

static uint64_t reach_of(const struct round *round, const struct observed *observed)
{
    return resting_reach(round, observed->rest, observed->is_in_call);
}

void pmcsdk_observed_look(struct inspector *inspector, struct round *round)
{
    const uint64_t now = pmcsdk_inline_ticks();
    unsigned resting = 0;

    round->least_reach_ns = LONGEST_DOZE_NS;
    pmcsdk_contention_tend();
    for (uint32_t i = 0; i < slot_count(); i++) {
        struct observed *observed = tend_file(inspector, i);
        const struct lifetime *lifetime = lifetime_at(i);

        if (observed == NULL)
            break;
        if (observed->tid == 0 || (observed->thread == NULL && !adopt(inspector, observed, i)))
            continue;
        const uint64_t reach_ns =
            round_reach(round, is_astir(observed, lifetime, now) ? 0 : reach_of(round, observed));
        if (reach_ns != 0)
            look_at(inspector, observed, lifetime, reach_ns);
        round->least_reach_ns = min_u64(round->least_reach_ns, reach_of(round, observed));
        resting += observed->rest.still_ns != NOT_RESTING;
    }
    round->resting = resting;
}
