/* The half of the registry that looks at threads from outside: it finds those that we did not
 * create, notices their ends, and arms threads other than the caller. */
#include "src/base/warnings.h"
#include "src/capture/arming.h"
#include "src/capture/event_arming.h"
#include "src/capture/handler_hold.h"
#include "src/capture/registry.h"
#include "src/capture/registry_parts.h"
#include "src/capture/review.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/seccomp.h"

#include <errno.h>

#define POLL_INTERVAL_NS (500 * NS_PER_MS)
#define SHORTEST_RETRY_NS (2 * NS_PER_MS)
#define LASTING_NS (50 * NS_PER_MS)
#define WARY_NS (600 * NS_PER_S)

/* The service thread's. */
static uint64_t next_poll_ns, next_count_ns;
static uint64_t surplus_since_ns;
static uint64_t strangers_until_ns; /* after one unknown thread, more are likely */

static shared_u64 started_ns;

/* ---- Threads that must be found and polled ---- */

/* A blocked signal would wait, and then cut short the first ppoll() that lets it in. Where our
 * wrappers block it for each wait, they prevent that, and a waiting thread's mask tells nothing. */
static void arm_if_deliverable(struct thread_state *thread)
{
    const signal_set signal = signal_bit(LOAD(pmcsdk_capture.signo, RELAXED));

    pmcsdk_open_scope_counters(thread);
    if (!thread->armed && ((LOAD(pmcsdk_waits.needs, RELAXED) & NEED_BLOCKING) != 0 ||
                           (pmcsdk_proc_blocked_signals(thread->tid) & signal) == 0))
        pmcsdk_arm(thread);
}

static void look_at(struct thread_state *thread)
{
    const uint64_t cpu_ns = sys_clock_ns(thread_cpu_clock(thread->tid));
    union name_words name = {{{0}}};

    if (!thread->reports_exit &&
        (cpu_ns == 0 || (thread->tid == sys_getpid() && pmcsdk_proc_main_has_ended()))) {
        if (SYS(tgkill, sys_getpid(), thread->tid, 0) != 0 || cpu_ns != 0)
            pmcsdk_registry_end(thread);
    } else if (cpu_ns != EXCHANGE(thread->cpu_ns, cpu_ns, RELAXED) || thread->seen_name[0] == 0) {
        if (pmcsdk_proc_thread_name(thread->tid, name.name.text))
            pmcsdk_registry_note_name(thread, &name);
        arm_if_deliverable(thread);
    }
}

static void poll_thread(struct thread_state *thread)
{
    if (!thread->reports_exit || !thread->armed)
        look_at(thread);
}

static bool has_unarmed_threads(void)
{
    return pmcsdk_armed_threads() < LOAD(pmcsdk_registry.expected, RELAXED);
}

static void look_at_unarmed(struct thread_state *thread)
{
    if (!thread->armed)
        look_at(thread);
}

/* A thread that had our signal blocked at the start may have had so only for a moment: glibc blocks
 * all signals until a new thread first runs. So look again soon, and then ever less often. */
static uint64_t retry_arming(uint64_t now_ns)
{
    const uint64_t pause_ns =
        max_u64(excess(now_ns, LOAD(started_ns, RELAXED)) / 4, SHORTEST_RETRY_NS);

    if (pause_ns >= POLL_INTERVAL_NS || !has_unarmed_threads())
        return IDLE_PAUSE_NS;
    pmcsdk_registry_each(look_at_unarmed);
    return min_u64(pause_ns, BRISK_PAUSE_NS);
}

/* Taking the lock for each of a thousand threads that need nothing would be most of a round. */
void pmcsdk_threads_poll(void)
{
    if (LOAD(pmcsdk_registry.unreported, RELAXED) != 0 || has_unarmed_threads())
        pmcsdk_registry_each(poll_thread);
}

static void admit(pid_t tid, void *unused)
{
    (void)unused;
    if (pmcsdk_thread_find(tid) != NULL || pmcsdk_own_thread_may_be(tid) ||
        (tid == sys_getpid() && pmcsdk_proc_main_has_ended()))
        return;
    pmcsdk_lock(&pmcsdk_registry.lock);
    const bool known = pmcsdk_thread_find(tid) != NULL;
    struct thread_state *thread = known ? NULL : pmcsdk_registry_add(tid);
    if (thread != NULL)
        look_at(thread);
    pmcsdk_unlock(&pmcsdk_registry.lock);
    if (!known && thread == NULL)
        pmcsdk_registry_warn_of_no_memory();
}

unsigned pmcsdk_threads_known(void)
{
    return LOAD(pmcsdk_registry.expected, RELAXED) + pmcsdk_own_thread_count();
}

/* Counting opens no descriptor. A thread that is just ending is counted for a moment too, so only
 * a surplus that lasts is worth a scan. */
static void find_strangers(uint64_t now_ns)
{
    const unsigned count = pmcsdk_proc_thread_count();
    const unsigned known = pmcsdk_threads_known();
    const bool strangers = count > known && count > known + pmcsdk_proc_main_has_ended();

    if (!strangers) {
        surplus_since_ns = 0;
    } else if (surplus_since_ns == 0) {
        surplus_since_ns = now_ns;
    } else if (now_ns - surplus_since_ns >= LASTING_NS) {
        pmcsdk_proc_each_thread(admit, NULL);
        surplus_since_ns = 0;
        strangers_until_ns = now_ns + WARY_NS;
    }
}

/* A thread that comes or goes without a word is noticed only by a round. */
static uint64_t pause_for_polling(uint64_t now_ns)
{
    if (!pmcsdk_libc_is_wrapped() || surplus_since_ns != 0 || now_ns < strangers_until_ns ||
        LOAD(pmcsdk_registry.expected, RELAXED) == 0)
        return BRISK_PAUSE_NS;
    return LOAD(pmcsdk_registry.unreported, RELAXED) != 0 ? CALM_PAUSE_NS : IDLE_PAUSE_NS;
}

uint64_t pmcsdk_threads_tend(bool is_idle)
{
    const uint64_t now_ns = sys_now_ns();
    uint64_t pause_ns = pmcsdk_reviews_tend(is_idle);

    if (now_ns >= next_count_ns || pause_ns <= BRISK_PAUSE_NS ||
        pause_for_polling(now_ns) <= BRISK_PAUSE_NS) {
        find_strangers(now_ns);
        next_count_ns = now_ns + CALM_PAUSE_NS / 2;
    }
    if (now_ns >= next_poll_ns && (!is_idle || LOAD(pmcsdk_registry.unreported, RELAXED) != 0)) {
        pmcsdk_threads_poll();
        pmcsdk_threads_read_totals();
        pmcsdk_waits_follow_privileges();
        next_poll_ns = now_ns + POLL_INTERVAL_NS;
    }
    pause_ns = min_u64(pause_ns, retry_arming(now_ns));
    pmcsdk_arming_report();
    return min_u64(pause_ns, pause_for_polling(now_ns));
}

bool pmcsdk_threads_all_ended(void)
{
    if (LOAD(pmcsdk_registry.expected, RELAXED) > LOAD(pmcsdk_registry.unreported, RELAXED))
        return false; /* one of them will report its end */
    const unsigned count = pmcsdk_proc_thread_count();

    if (count == 0)
        return LOAD(pmcsdk_registry.expected, RELAXED) == 0;
    return count <= 1 + pmcsdk_own_thread_count() && pmcsdk_proc_main_has_ended();
}

void pmcsdk_threads_read_totals(void)
{
    const struct plan *plan = &pmcsdk_capture.plan;

    if (LOAD(pmcsdk_capture.running, ACQUIRE) &&
        (plan_needs_samplers(plan) || plan->counter_count != 0))
        pmcsdk_registry_each(pmcsdk_read_event_totals);
}

/* ---- Arming all of them ---- */

/* The life cycle's lock guards it. */
static unsigned changed_event;

static void rearm_changed_event(struct thread_state *thread)
{
    pmcsdk_rearm_event(thread, changed_event);
}

void pmcsdk_threads_trust_filter(void)
{
    if (pmcsdk_seccomp_is_on())
        pmcsdk_headroom_trust_filter(true);
}

/* No handler reads an event that is closed on every thread. */
void pmcsdk_threads_set_event(unsigned index, const struct event *event)
{
    struct plan *plan = &pmcsdk_capture.plan;

    pmcsdk_lock(&pmcsdk_registry.lock);
    if (event != NULL)
        plan->events[index] = *event;
    else
        plan->events[index].refusal = -ECANCELED;
    STORE(plan->event_count, (unsigned)max_u64(plan->event_count, index + 1), RELAXED);
    pmcsdk_unlock(&pmcsdk_registry.lock);
    if (event != NULL)
        pmcsdk_threads_trust_filter();
    changed_event = index;
    pmcsdk_registry_each(rearm_changed_event);
    pmcsdk_arming_report();
}

static void look_at_and_arm(struct thread_state *thread)
{
    look_at(thread);
    if (thread->life == THREAD_LIVE)
        arm_if_deliverable(thread);
}

void pmcsdk_threads_start(void)
{
    pmcsdk_waits_plan(&pmcsdk_capture.plan);
    pmcsdk_reviews_begin();
    STORE(started_ns, sys_now_ns(), RELAXED);
    STORE(pmcsdk_capture.running, true, SEQ_CST);
    pmcsdk_threads_attach(NULL);
    pmcsdk_registry_each(look_at_and_arm);
    if (!pmcsdk_proc_each_thread(admit, NULL))
        pmcsdk_warn(WARN_NO_PROC, "threads that began before the profiler are not sampled, because "
                                  "/proc cannot be read; start earlier, or mount it");
    pmcsdk_arming_report();
}

static void set_changes_plan(bool changes)
{
    pmcsdk_lock(&pmcsdk_registry.lock);
    pmcsdk_capture.changes_plan = changes;
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

void pmcsdk_threads_hold(void)
{
    set_changes_plan(true);
    pmcsdk_registry_each(pmcsdk_disarm);
    pmcsdk_arming_report();
}

void pmcsdk_threads_go_on(void)
{
    pmcsdk_waits_plan(&pmcsdk_capture.plan);
    STORE(started_ns, sys_now_ns(), RELAXED);
    set_changes_plan(false);
    pmcsdk_registry_each(arm_if_deliverable);
    pmcsdk_arming_report();
}

static void rearm(struct thread_state *thread)
{
    if (!thread->armed || thread->signo != LOAD(pmcsdk_capture.signo, RELAXED)) {
        pmcsdk_disarm(thread);
        if (thread->tid == sys_gettid())
            pmcsdk_arm(thread);
        else
            arm_if_deliverable(thread);
    }
}

void pmcsdk_threads_rearm_caller(void)
{
    pmcsdk_lock(&pmcsdk_registry.lock);
    struct thread_state *self = pmcsdk_thread_find(sys_gettid());
    if (self != NULL)
        rearm(self);
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

void pmcsdk_threads_rearm_all(void)
{
    pmcsdk_registry_each(rearm);
}
