/* The observer's thread: its pace, and the errands that others have for it. */
#include "src/base/error.h"
#include "src/base/warnings.h"
#include "src/capture/lifetimes.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/privileges.h"
#include "src/kern_iface/sync.h"
#include "src/producers/inspect/lock_proof.h"
#include "src/producers/wall/observed.h"
#include "src/producers/wall/wall.h"

#include <limits.h>
#include <linux/close_range.h>
#include <sys/prctl.h>

#define PATIENCE_NS NS_PER_S

/* The observer takes at most one part in so many of a CPU, and past that looks less often. */
enum { CPU_PARTS = 10, SLOWED_ROUNDS_TO_WARN = 50 };

static struct {
    struct own_thread thread;
    struct inspector *inspector; /* that thread's */
    bool is_running, must_end, has_dozed;
    uint32_t served; /* the rings of its bell, each of which may be an errand */
    /* The life cycle's lock guards these two. */
    struct privileges wanted;
    bool must_adopt, has_adopted;
} observer;

static THREAD_LOCAL bool is_changing_ids;

/* ---- On its thread ---- */

static void serve_errands(uint32_t asked)
{
    pthread_mutex_lock(&pmcsdk_observed.lock);
    if (observer.inspector != NULL)
        pmcsdk_observed_open_files(observer.inspector);
    pthread_mutex_unlock(&pmcsdk_observed.lock);
    if (EXCHANGE(observer.must_adopt, false, ACQUIRE))
        STORE(observer.has_adopted, pmcsdk_privileges_adopt(&observer.wanted), RELEASE);
    STORE(observer.served, asked, RELEASE); /* pairs with ask() */
    sys_wake(&observer.served, INT_MAX);
}

/* Returns false if the thread must end. A doze also ends when a thread stirs. */
static bool rest_until(uint64_t due_ns, bool is_doze)
{
    for (;;) {
        const uint32_t asked = LOAD(pmcsdk_observer_bell.rings, ACQUIRE);

        if (LOAD(observer.must_end, RELAXED))
            return false;
        if (asked != LOAD(observer.served, RELAXED))
            serve_errands(asked);
        const uint64_t now_ns = sys_now_ns();
        if (now_ns >= due_ns || (is_doze && !LOAD(pmcsdk_observer_bell.is_dozing, RELAXED)))
            return true;
        sys_wait(&pmcsdk_observer_bell.rings, asked, due_ns - now_ns);
    }
}

static void forget_files(void)
{
    pthread_mutex_lock(&pmcsdk_observed.lock);
    for (uint32_t i = 0; i < slot_count() && observed_at(i) != NULL; i++) {
        observed_at(i)->file.is_open = false;
        observed_at(i)->tid = 0;
    }
    pthread_mutex_unlock(&pmcsdk_observed.lock);
}

/* `gap_ns` is 0 unless rounds were left out. */
static void look_around(struct round *round, uint64_t gap_ns)
{
    pthread_mutex_lock(&pmcsdk_observed.lock);
    const uint64_t now_ns = sys_now_ns();
    round->gap_ns = gap_ns != 0 ? gap_ns : max_u64(excess(now_ns, round->now_ns), 1);
    round->now_ns = now_ns;
    pmcsdk_observed_look(observer.inspector, round);
    pthread_mutex_unlock(&pmcsdk_observed.lock);
}

/* Returns the period. */
static uint64_t follow_plan(bool *has_tried_proof)
{
    pthread_mutex_lock(&pmcsdk_observed.lock);
    const uint64_t period_ns = pmcsdk_capture.plan.period_ns;
    const bool wants_holders = pmcsdk_capture.plan.mutex_event >= 0;

    pthread_mutex_unlock(&pmcsdk_observed.lock);
    if (wants_holders && !*has_tried_proof)
        pmcsdk_prove_locks(observer.inspector);
    if (wants_holders && LIBC_IS_MUSL)
        pmcsdk_warn_in_reports(WARN_NO_HOLDERS,
                               "'mutex' shows who waits for a lock and not who holds it, "
                               "because musl's locks do not record that");
    *has_tried_proof = wants_holders;
    return period_ns;
}

/* Returns false if the thread must end. The flag is set for a whole round before the first doze, so
 * that no thread stirs unnoticed in between. */
static bool make_round(struct round *round, uint64_t mean_ns)
{
    const uint64_t reach_ns = round->least_reach_ns;
    const bool may_doze = reach_ns >= 2 * mean_ns;
    const bool was_dozing = EXCHANGE(pmcsdk_observer_bell.is_dozing, may_doze, SEQ_CST);
    /* A fixed gap would lock on to periodic work. */
    const uint64_t gap_ns = mean_ns / 2 + mix_bits(++round->random) % (mean_ns | 1);

    if (!may_doze || !was_dozing) {
        if (EXCHANGE(observer.has_dozed, false, RELAXED))
            pmcsdk_doorbell_ring();
        if (!rest_until(round->now_ns + gap_ns, false))
            return false;
        look_around(round, 0);
        return true;
    }
    STORE(observer.has_dozed, true, RELAXED);
    if (!rest_until(round->now_ns + gap_ns + round_doze(round, mean_ns, reach_ns), true))
        return false;
    const bool was_roused = !LOAD(pmcsdk_observer_bell.is_dozing, RELAXED);

    if (was_roused && !rest_until(sys_now_ns() + mix_bits(++round->random) % (mean_ns | 1), false))
        return false;
    look_around(round, was_roused ? mean_ns : reach_ns);
    return true;
}

bool pmcsdk_wall_is_dozing(void)
{
    return LOAD(observer.has_dozed, RELAXED);
}

static void keep_looking(void)
{
    struct round round = {.now_ns = sys_now_ns(), .random = pmcsdk_inline_ticks()};
    uint64_t cpu_ns = 0, cost_ns = 0;
    unsigned slowed = 0;

    for (bool has_tried_proof = false;;) {
        const uint64_t period_ns = follow_plan(&has_tried_proof);
        const uint64_t mean_ns = max_u64(period_ns, cost_ns * CPU_PARTS);

        if (!make_round(&round, mean_ns))
            return;

        /* The cost is a moving mean, or the gap after a round would depend on what it found. */
        const uint64_t before_ns = cpu_ns;
        cpu_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        cost_ns = cost_ns - cost_ns / 16 + excess(cpu_ns, before_ns) / 16;
        slowed = mean_ns > 2 * period_ns ? slowed + 1 : 0;
        if (slowed == SLOWED_ROUNDS_TO_WARN)
            pmcsdk_warn_in_reports(
                WARN_WALL_SLOWED,
                "we have looked at waiting threads less than half as often as "
                "PMCSDK_HZ asks, to keep to a tenth of a CPU; the totals are right");
    }
}

/* It leaves all the host's descriptors, even stderr, or whoever reads that would not see the host
 * close it. Its own files go when it ends. */
static void observe(void *unused)
{
    (void)unused;
    /* With slack, the kernel would wake us together with the very threads that we look at. */
    SYS(prctl, PR_SET_TIMERSLACK, 1);
    observer.inspector = pmcsdk_inspector_new(SYS(close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) == 0);
    forget_files();
    if (observer.inspector == NULL) {
        pmcsdk_warn(WARN_NO_WAIT_STACKS, "'%s' samples no waits: there was no memory",
                    observed_event());
        while (rest_until(sys_now_ns() + PATIENCE_NS, false))
            continue;
        return;
    }
    keep_looking();
    STORE(pmcsdk_observer_bell.is_dozing, false, RELAXED);
    pmcsdk_inspector_free(observer.inspector);
}

/* ---- On others ---- */

static uint32_t ring(void)
{
    const uint32_t errand = FETCH_ADD(pmcsdk_observer_bell.rings, 1, RELEASE) + 1;

    sys_wake(&pmcsdk_observer_bell.rings, 1);
    return errand;
}

/* The wait has an end, for a caller that holds what the observer needs, or races with a stop. */
static void ask(void)
{
    const uint64_t deadline_ns = sys_now_ns() + PATIENCE_NS;
    const uint32_t errand = ring();

    for (uint32_t served; (int32_t)(errand - (served = LOAD(observer.served, ACQUIRE))) > 0 &&
                          LOAD(observer.is_running, RELAXED) && sys_now_ns() < deadline_ns;)
        sys_wait(&observer.served, served, PATIENCE_NS / 10);
}

/* Returns once the observer has opened its files, so that the host may go on to drop its ids. */
static void resume_observer(void)
{
    if (!plan_needs_observer(&pmcsdk_capture.plan) || LOAD(observer.is_running, ACQUIRE))
        return;
    observer.thread = (struct own_thread){.name = "pmcsdk-wall", .body = observe};
    STORE(observer.must_end, false, RELAXED);

    const int result = pmcsdk_own_thread_start(&observer.thread);
    if (result != 0) {
        pmcsdk_warn(WARN_NO_WAIT_STACKS,
                    "'%s' samples no waits, because its thread cannot start: %s; raise the limit "
                    "on threads (ulimit -u) or on memory",
                    observed_event(), pmcsdk_errno_text(-result));
        return;
    }
    STORE(observer.is_running, true, RELEASE);
    ask();
}

/* glibc repeats a change of ids on every thread, and aborts unless they all fare alike. */
static bool has_callers_privileges(void)
{
    if (!pmcsdk_privileges_of(0, &observer.wanted))
        return false;
    STORE(observer.has_adopted, false, RELAXED);
    STORE(observer.must_adopt, true, RELEASE);
    ask();
    STORE(observer.must_adopt, false, RELAXED);
    return LOAD(observer.has_adopted, ACQUIRE);
}

static void pause_observer(void)
{
    if (!LOAD(observer.is_running, ACQUIRE) || (is_changing_ids && has_callers_privileges()) ||
        !EXCHANGE(observer.is_running, false, ACQUIRE))
        return;
    STORE(observer.must_end, true, RELAXED);
    ring();
    pmcsdk_own_thread_join(&observer.thread);
}

void pmcsdk_wall_before_new_ids(void)
{
    is_changing_ids = true;
    if (LOAD(observer.is_running, ACQUIRE))
        ask();
}

void pmcsdk_wall_after_new_ids(void)
{
    is_changing_ids = false;
}

static void forget_in_child(void)
{
    observer.is_running = observer.must_adopt = pmcsdk_observer_bell.is_dozing = false;
    pmcsdk_accounts_forget();
    pmcsdk_contention_forget();
    pmcsdk_lock_proof_forget();
}

static void discard_accounts(void)
{
    pmcsdk_accounts_close();
    pmcsdk_accounts_open();
}

static void restart(struct intake *intake)
{
    (void)intake;
    discard_accounts();
}

const struct producer pmcsdk_wall_producer = {.restart = restart,
                                              .collect = pmcsdk_accounts_collect,
                                              .leave_plan = pmcsdk_accounts_close,
                                              .follow_plan = pmcsdk_accounts_open,
                                              .stop = discard_accounts,
                                              .resume = resume_observer,
                                              .pause = pause_observer,
                                              .forget_in_child = forget_in_child};
