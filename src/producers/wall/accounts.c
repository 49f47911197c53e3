/* The collector's side: taking the samples, and closing the accounts of ended threads. */
#include "src/capture/lifetimes.h"
#include "src/capture/registry.h"
#include "src/modules/address_map.h"
#include "src/producers/wall/observed.h"

#include <string.h>
#include <sys/mman.h>

enum { MAX_SPARE = 16 };

/* A seal that no report asks for cuts a wait no more often than this. */
#define SHORTEST_CUT_NS (900 * NS_PER_MS)

struct observed_list pmcsdk_observed;

static struct account *spare[MAX_SPARE];
static unsigned spare_count;

/* ---- Memory ---- */

struct account *pmcsdk_account_new(void)
{
    if (spare_count > 0)
        return spare[--spare_count];
    struct account *account = sys_map(sizeof *account);

    if (account != NULL)
        SYS(madvise, account, sizeof *account, MADV_DONTFORK);
    return account;
}

static void let_go(struct observed *observed)
{
    if (observed == NULL)
        return;
    if (observed->account != NULL && spare_count < MAX_SPARE)
        spare[spare_count++] = observed->account;
    else if (observed->account != NULL)
        sys_unmap(observed->account, sizeof(struct account));
    observed->thread = NULL;
    observed->account = NULL;
    observed->has_samples = observed->is_in_call = false;
}

static void let_all_go(void)
{
    for (uint32_t i = 0; i < slot_count(); i++)
        let_go(observed_at(i));
    while (spare_count > 0)
        sys_unmap(spare[--spare_count], sizeof(struct account));
}

void pmcsdk_accounts_forget(void)
{
    pmcsdk_observed.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (uint32_t i = 0; i < slot_count() && observed_at(i) != NULL; i++)
        memset(observed_at(i), 0, sizeof(struct observed));
    spare_count = 0;
}

void pmcsdk_accounts_close(void)
{
    pthread_mutex_lock(&pmcsdk_observed.lock);
    if (plan_needs_observer(&pmcsdk_capture.plan)) {
        let_all_go();
        pmcsdk_contention_discard();
    }
}

void pmcsdk_accounts_open(void)
{
    uint32_t cursor = 0;

    pmcsdk_observed.from_ns = sys_now_ns();
    for (const struct thread_state *thread; plan_needs_observer(&pmcsdk_capture.plan) &&
                                            (thread = pmcsdk_threads_next(&cursor)) != NULL;) {
        lifetime_at(thread->index)->from_cpu_ns = pmcsdk_thread_cpu_ns(thread);
        lifetime_at(thread->index)->is_from_birth = false;
    }
    pthread_mutex_unlock(&pmcsdk_observed.lock);
}

/* ---- Samples ---- */

void pmcsdk_observed_end_call(const struct observed *observed)
{
    struct ledger *ledger = &observed->account->ledger;
    const struct last_slow_call *last = &observed->thread->scopes.last_slow;

    if (ledger->call == 0 || LOAD(last->id, ACQUIRE) != ledger->call)
        return;
    const double ns_per_tick = pmcsdk_ns_per_tick();
    const uint64_t end_ticks = LOAD(last->end_ticks, ACQUIRE);
    const uint64_t ticks = LOAD(last->ticks, ACQUIRE), off = LOAD(last->off_cpu_ticks, ACQUIRE);
    const double after_look =
        (double)excess(end_ticks, steady_ticks_at(observed->looked_ticks)) * ns_per_tick;

    /* The id is read again, since the thread may have ended another call meanwhile. */
    pmcsdk_ledger_end_call(
        ledger, &(struct ended_call){.id = LOAD(last->id, RELAXED),
                                     .duration_ns = (uint64_t)((double)ticks * ns_per_tick),
                                     .off_cpu_ns = (uint64_t)((double)off * ns_per_tick),
                                     .end_ns = ledger->looked_ns + (uint64_t)after_look});
}

struct delivery {
    struct intake *intake;
    const struct observed *observed;
};

static void deliver(void *argument, struct sample *sample, const uintptr_t *frames,
                    const char *labels)
{
    const struct delivery *delivery = argument;

    if (pmcsdk_capture.plan.wall_event < 0)
        return;
    sample->event = (uint8_t)pmcsdk_capture.plan.wall_event;
    sample->thread_name = delivery->observed->account->name;
    if (sample->ticks == 0)
        sample->ticks = delivery->observed->looked_ticks;
    pmcsdk_intake_sample(delivery->intake, delivery->observed->thread, sample, NULL, frames,
                         labels);
}

static void hand_over(struct observed *observed, struct intake *intake)
{
    struct ledger *ledger = &observed->account->ledger;
    const int wall = pmcsdk_capture.plan.wall_event;

    pmcsdk_observed_end_call(observed);
    pmcsdk_ledger_hand_over(ledger, deliver, &(struct delivery){intake, observed});
    if (wall >= 0) {
        FETCH_ADD(observed->thread->events[wall].total, ledger->elapsed_ns, RELAXED);
        FETCH_ADD(observed->thread->events[wall].dropped, ledger->dropped, RELAXED);
    }
    ledger->elapsed_ns = ledger->dropped = 0;
    observed->has_samples = false;
}

static bool is_due(const struct observed *observed, bool may_have_ended_call)
{
    return observed->has_samples || (observed->is_in_call && may_have_ended_call &&
                                     sys_clock_ns(thread_cpu_clock(observed->thread->tid)) !=
                                         observed->account->ledger.cpu_ns);
}

/* ---- Up to now ---- */

/* No look has found the thread, so its time off the CPU stays unsampled. */
static void pass_unseen(struct thread_state *thread, uint64_t until_ns, uint64_t cpu_ns)
{
    struct lifetime *lifetime = lifetime_at(thread->index);
    const uint64_t from_ns = max_u64(lifetime->from_ns, pmcsdk_observed.from_ns);

    FETCH_ADD(thread->events[pmcsdk_capture.plan.wall_event].total, excess(until_ns, from_ns),
              RELAXED);
    lifetime->from_ns = max_u64(from_ns, until_ns);
    lifetime->from_cpu_ns = max_u64(lifetime->from_cpu_ns, cpu_ns);
    lifetime->is_from_birth = false;
}

static void bring_up_to_date(struct thread_state *thread, bool is_thorough)
{
    struct observed *observed = observed_at(thread->index);
    const struct lifetime *lifetime = lifetime_at(thread->index);
    const bool has_ended = LOAD(thread->life, ACQUIRE) == THREAD_ENDED;
    const uint64_t cpu_ns =
        has_ended ? LOAD(thread->cpu_ns, RELAXED) : sys_clock_ns(thread_cpu_clock(thread->tid));
    /* One that has gone without a word ends at the last look. */
    const uint64_t until_ns = has_ended ? lifetime->end_ns : cpu_ns != 0 ? sys_now_ns() : 0;

    if (observed == NULL || observed->thread == NULL) {
        pass_unseen(thread, until_ns, cpu_ns);
        return;
    }
    struct ledger *ledger = &observed->account->ledger;
    pmcsdk_observed_end_call(observed);
    /* In a slow call, the next look is soon, and must have that time to give to the call. */
    if (until_ns != 0 && (has_ended || !scope_tree_is_in_slow_scope(&thread->scopes)))
        pmcsdk_ledger_extend(ledger, until_ns, cpu_ns);
    const bool has_run = ledger->cpu_ns != ledger->settled_cpu_ns;

    pmcsdk_ledger_settle(ledger,
                         !has_run    ? ledger->settled_queued_ns
                         : has_ended ? lifetime->end_queued_ns
                                     : pmcsdk_proc_queued_ns(thread->tid),
                         true);
    if (has_ended || ((has_run || is_thorough) &&
                      !pmcsdk_proc_thread_name(thread->tid, observed->account->name.text)))
        observed->account->name = pmcsdk_thread_last_name(thread);
    observed->rest.unsettled_ns = max_u64(observed->rest.unsettled_ns, ledger->looked_ns);
    observed->has_samples = true;
}

/* A thread in a slow call is left to the observer, which must first see how that ends. */
static bool is_worth_cutting(const struct thread_state *thread, uint64_t now_ns)
{
    const struct observed *observed = observed_at(thread->index);

    return observed != NULL && observed->thread != NULL && observed->account->ledger.call == 0 &&
           excess(now_ns, observed->account->ledger.settled_ns) >= SHORTEST_CUT_NS;
}

void pmcsdk_accounts_collect(struct intake *intake)
{
    const bool is_thorough = intake->depth == COLLECT_THOROUGH;
    struct thread_cursor cursor = {NULL, 0};

    if (!plan_needs_observer(&pmcsdk_capture.plan))
        return;
    pthread_mutex_lock(&pmcsdk_observed.lock);
    pmcsdk_address_map_refresh();
    const uint64_t now_ns = sys_now_ns();

    for (struct thread_state *thread;
         pmcsdk_capture.plan.wall_event >= 0 &&
         (thread = pmcsdk_intake_next_thread(intake, &cursor)) != NULL;)
        if (is_thorough || LOAD(thread->life, ACQUIRE) == THREAD_ENDED ||
            is_worth_cutting(thread, now_ns))
            bring_up_to_date(thread, is_thorough);
    for (uint32_t i = 0; i < slot_count(); i++)
        if (observed_at(i) != NULL &&
            is_due(observed_at(i),
                   intake->depth != COLLECT_ROUND || HAS_SUMS(&intake->slow_calls.slots)))
            hand_over(observed_at(i), intake);
    pmcsdk_contention_collect(intake);
    for (const struct thread_state *thread = intake->ended; thread != NULL;
         thread = thread->next_ended)
        let_go(observed_at(thread->index));
    pthread_mutex_unlock(&pmcsdk_observed.lock);
}
