#include "src/capture/registry.h"

#include "src/base/warnings.h"
#include "src/capture/arming.h"
#include "src/capture/deferred.h"
#include "src/capture/masks.h"
#include "src/capture/thread_pool.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/peek.h"
#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/sync.h"
#include "src/unwind/learn.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/prctl.h>

/* So many ended threads are worth waking the collector for. */
enum { ENDED_BATCH = 64 };

#define WATCH_INTERVAL_NS (500 * NS_PER_MS)

static struct masked_lock lock;

static struct {
    unsigned expected;   /* threads that are starting or live */
    unsigned unreported; /* live threads that will not report their end */
    struct thread_state *ended;
    unsigned ended_count;
    bool has_exit_key;
    pthread_key_t exit_key;
    /* The service thread's. */
    uint64_t next_watch_ns;
    bool had_strangers;
} registry;

struct thread_state *pmcsdk_threads_next(uint32_t *cursor)
{
    while (*cursor < LOAD(pmcsdk_capture.slots_used, RELAXED)) {
        struct thread_state *thread = LOAD(pmcsdk_capture.threads[(*cursor)++], ACQUIRE);

        if (thread != NULL && LOAD(thread->life, ACQUIRE) >= THREAD_LIVE)
            return thread;
    }
    return NULL;
}

/* The lock is held for one thread at a time, so that a thread being created never waits long. */
static void each_live_thread(void (*visit)(struct thread_state *thread))
{
    for (uint32_t i = 0; i < LOAD(pmcsdk_capture.slots_used, RELAXED); i++) {
        if (LOAD(pmcsdk_capture.tids[i], RELAXED) == 0)
            continue;
        pmcsdk_lock(&lock);
        if (pmcsdk_capture.tids[i] != 0)
            visit(pmcsdk_capture.threads[i]);
        pmcsdk_unlock(&lock);
    }
}

/* ---- Names and clocks ---- */

union name_words {
    struct thread_name name;
    uint64_t words[2];
};

static void note_name(struct thread_state *thread, const union name_words *name)
{
    STORE(thread->seen_name[0], name->words[0], RELAXED);
    STORE(thread->seen_name[1], name->words[1], RELAXED);
}

static void note_own_name(struct thread_state *self)
{
    union name_words name = {{{0}}};

    SYS(prctl, PR_GET_NAME, name.name.text);
    note_name(self, &name);
}

struct thread_name pmcsdk_thread_last_name(const struct thread_state *thread)
{
    const union name_words name = {
        .words = {LOAD(thread->seen_name[0], RELAXED), LOAD(thread->seen_name[1], RELAXED)}};
    return name.name;
}

uint64_t pmcsdk_thread_cpu_ns(const struct thread_state *thread)
{
    const bool live = LOAD(thread->life, ACQUIRE) == THREAD_LIVE;
    return max_u64(live ? sys_clock_ns(thread_cpu_clock(thread->tid)) : 0,
                   LOAD(thread->cpu_ns, RELAXED));
}

/* ---- Beginnings and ends; the lock is held ---- */

static struct thread_state *new_thread(void)
{
    struct thread_state *thread = pmcsdk_thread_pool_take();

    if (thread != NULL)
        FETCH_ADD(registry.expected, 1, RELAXED);
    return thread;
}

static void bring_to_life(struct thread_state *thread, pid_t tid)
{
    thread->tid = tid;
    FETCH_ADD(registry.unreported, 1, RELAXED);
    STORE(thread->life, THREAD_LIVE, RELEASE);
    STORE(pmcsdk_capture.tids[thread->index], tid, RELEASE);
}

/* For a thread that has run without us: its time so far is not ours to explain. */
static struct thread_state *add_running_thread(pid_t tid)
{
    struct thread_state *thread = new_thread();

    if (thread != NULL) {
        thread->cpu_ns = thread->tally.cpu_base_ns = sys_clock_ns(thread_cpu_clock(tid));
        bring_to_life(thread, tid);
    }
    return thread;
}

static void end_thread(struct thread_state *thread)
{
    pmcsdk_disarm(thread);
    FETCH_SUB(registry.expected, 1, RELAXED);
    FETCH_SUB(registry.unreported, thread->life == THREAD_LIVE && !thread->reports_exit, RELAXED);
    STORE(pmcsdk_capture.tids[thread->index], 0, RELAXED);
    STORE(thread->life, THREAD_ENDED, RELEASE);
    thread->next_ended = registry.ended;
    registry.ended = thread;
    if (++registry.ended_count % ENDED_BATCH == 0 || registry.expected == 0)
        pmcsdk_doorbell_ring();
}

/* ---- Threads that come and go by themselves ---- */

static void on_thread_exit(void *state)
{
    static const stack_t none = {.ss_flags = SS_DISABLE};
    struct thread_state *self = state;
    stack_t altstack = {0};

    pmcsdk_scope_tree_abandon(&self->scopes);
    pmcsdk_lock(&lock);
    note_own_name(self);
    STORE(self->cpu_ns, sys_clock_ns(CLOCK_THREAD_CPUTIME_ID), RELAXED);
    if (SYS(sigaltstack, NULL, &altstack) == 0 && altstack.ss_sp == self->own_altstack.ss_sp)
        SYS(sigaltstack, &none, NULL);
    pmcsdk_inline_this_tree = &pmcsdk_no_tree;
    pmcsdk_thread_has_left = true;
    /* In a child that skipped the fork handlers, the counter is still the parent's. */
    if (self->tid != sys_gettid())
        pmcsdk_disown_sources(self);
    end_thread(self);
    pmcsdk_unlock(&lock);
}

static void warn_of_no_memory(void)
{
    pmcsdk_warn(WARN_THREAD_MEMORY, "some threads are not profiled: there was no memory for them");
}

struct thread_state *pmcsdk_threads_reserve(void *(*routine)(void *), void *argument,
                                            size_t stack_bytes)
{
    pmcsdk_lock(&lock);
    struct thread_state *thread = new_thread();
    if (thread != NULL) {
        thread->start_routine = routine;
        thread->start_argument = argument;
        thread->stack_bytes = stack_bytes;
    }
    pmcsdk_unlock(&lock);
    if (thread == NULL)
        warn_of_no_memory();
    return thread;
}

void pmcsdk_threads_cancel(struct thread_state *thread)
{
    pmcsdk_lock(&lock);
    end_thread(thread);
    pmcsdk_unlock(&lock);
}

static struct thread_state *state_for_caller(struct thread_state *reserved)
{
    const pid_t tid = sys_gettid();
    struct thread_state *found = registry.unreported != 0 ? pmcsdk_thread_find(tid) : NULL;

    /* A scan may have seen us first; or our id was that of a thread whose end nobody has noticed.
     */
    if (found != NULL && (reserved != NULL || LOAD(found->attached, RELAXED))) {
        end_thread(found);
        found = NULL;
    }
    if (reserved == NULL)
        return found != NULL ? found : add_running_thread(tid);
    bring_to_life(reserved, tid);
    return reserved;
}

struct thread_state *pmcsdk_threads_attach(struct thread_state *reserved)
{
    stack_t altstack = {0};

    if (pmcsdk_thread_has_left)
        return NULL;
    pmcsdk_lock(&lock);
    struct thread_state *before = this_thread();
    struct thread_state *self =
        reserved == NULL && before != NULL ? before : state_for_caller(reserved);

    if (self != NULL && self != before) {
        SYS(sigaltstack, NULL, &altstack);
        if (before != NULL && altstack.ss_sp == before->own_altstack.ss_sp)
            altstack.ss_flags = SS_DISABLE;
        if (pmcsdk_thread_adopt(self, &altstack))
            SYS(sigaltstack, &altstack, NULL);
    }
    if (self != NULL) {
        if (!self->reports_exit && pthread_setspecific(registry.exit_key, self) == 0) {
            STORE(self->reports_exit, true, RELAXED);
            FETCH_SUB(registry.unreported, 1, RELAXED);
        }
        lock.holder_mask = pmcsdk_mask_settle(lock.holder_mask);
        if (!self->armed &&
            (lock.holder_mask & signal_bit(LOAD(pmcsdk_capture.signo, RELAXED))) == 0)
            pmcsdk_arm(self);
    }
    pmcsdk_unlock(&lock);
    if (self == NULL) {
        pmcsdk_thread_has_left = true; /* or each of its scopes would try again */
        warn_of_no_memory();
    }
    return self;
}

/* ---- Threads that must be found and watched ---- */

/* A blocked signal would wait, and then cut short the first ppoll() that lets it in. */
static void arm_if_deliverable(struct thread_state *thread)
{
    const signal_set signal = signal_bit(LOAD(pmcsdk_capture.signo, RELAXED));

    if (!thread->armed && (pmcsdk_proc_blocked_signals(thread->tid) & signal) == 0)
        pmcsdk_arm(thread);
}

static void look_at(struct thread_state *thread)
{
    const uint64_t cpu_ns = sys_clock_ns(thread_cpu_clock(thread->tid));
    union name_words name = {{{0}}};

    if (!thread->reports_exit &&
        (cpu_ns == 0 || (thread->tid == sys_getpid() && pmcsdk_proc_main_has_ended()))) {
        if (SYS(tgkill, sys_getpid(), thread->tid, 0) != 0 || cpu_ns != 0)
            end_thread(thread);
    } else if (cpu_ns != EXCHANGE(thread->cpu_ns, cpu_ns, RELAXED) || thread->seen_name[0] == 0) {
        if (pmcsdk_proc_thread_name(thread->tid, name.name.text))
            note_name(thread, &name);
        arm_if_deliverable(thread);
    }
}

static void watch(struct thread_state *thread)
{
    if (!thread->reports_exit || !thread->armed)
        look_at(thread);
}

static void admit(pid_t tid, void *unused)
{
    (void)unused;
    if (pmcsdk_thread_find(tid) != NULL || pmcsdk_own_thread_may_be(tid) ||
        (tid == sys_getpid() && pmcsdk_proc_main_has_ended()))
        return;
    pmcsdk_lock(&lock);
    const bool known = pmcsdk_thread_find(tid) != NULL;
    struct thread_state *thread = known ? NULL : add_running_thread(tid);
    if (thread != NULL)
        look_at(thread);
    pmcsdk_unlock(&lock);
    if (!known && thread == NULL)
        warn_of_no_memory();
}

/* Counting opens no descriptor. A thread that is just ending is counted for a moment too, so only
 * a surplus in two rounds running is worth a scan. */
static void find_strangers(void)
{
    const unsigned count = pmcsdk_proc_thread_count();
    const unsigned known = LOAD(registry.expected, RELAXED) + pmcsdk_own_thread_count();
    const bool strangers = count > known && count > known + pmcsdk_proc_main_has_ended();

    if (strangers && registry.had_strangers)
        pmcsdk_proc_each_thread(admit, NULL);
    registry.had_strangers = strangers && !registry.had_strangers;
}

static void check_counters(void *result)
{
    struct error why;

    *(int *)result = pmcsdk_perf_check(false, &why);
    if (*(int *)result != 0)
        pmcsdk_warn(WARN_NO_COUNTERS, NO_COUNTERS_WARNING, why.text);
}

static void move_counters(void)
{
    int result = 0;

    /* The first counter on an idle system takes up to 24 ms to open, and holds a descriptor's
     * number all that time. A trial in a table of its own keeps that from the host, and from our
     * lock. */
    if (pmcsdk_capture.backend == PMCSDK_BACKEND_AUTO && pmcsdk_open_counters() == 0)
        pmcsdk_own_thread_run("pmcsdk-probe", check_counters, &result);
    if (result != 0)
        STORE(pmcsdk_capture.counters_allowed, false, RELAXED);
    each_live_thread(pmcsdk_adjust_counter);
}

void pmcsdk_threads_tend(void)
{
    const uint64_t now_ns = sys_clock_ns(CLOCK_MONOTONIC);

    if (EXCHANGE(pmcsdk_capture.counter_requests, false, ACQUIRE))
        move_counters();
    find_strangers();
    if (now_ns >= registry.next_watch_ns) {
        if (LOAD(registry.unreported, RELAXED) != 0)
            each_live_thread(watch);
        registry.next_watch_ns = now_ns + WATCH_INTERVAL_NS;
    }
    pmcsdk_arming_report();
}

bool pmcsdk_threads_all_ended(void)
{
    const unsigned count = pmcsdk_proc_thread_count();

    if (count == 0)
        return LOAD(registry.expected, RELAXED) == 0;
    return count <= 2 && pmcsdk_proc_main_has_ended();
}

/* ---- Starting and stopping ---- */

int pmcsdk_threads_prepare(int backend, struct error *error)
{
    const bool insist = backend == PMCSDK_BACKEND_PERF;
    struct error why;
    int result = insist ? pmcsdk_perf_check(true, &why) : 0;

    if (result != 0)
        return pmcsdk_fail(error, -result,
                           "the back end is set to 'perf', but there are no perf counters: %s; or "
                           "set PMCSDK_BACKEND=auto",
                           why.text);
    if (!registry.has_exit_key && pthread_key_create(&registry.exit_key, on_thread_exit) != 0)
        return pmcsdk_fail(error, EAGAIN, "the process has used up its pthread keys");
    registry.has_exit_key = true;
    result = pmcsdk_learning_start(&pmcsdk_rules, error);
    if (result != 0)
        return result;

    pmcsdk_lock(&lock);
    pmcsdk_arming_begin(insist && pmcsdk_seccomp_is_on());
    /* The kernel's frame, and our handler's. */
    pmcsdk_least_altstack_bytes = max_u64(getauxval(AT_MINSIGSTKSZ), 2 * KIB) + KIB;
    pmcsdk_capture.backend = backend;
    STORE(pmcsdk_capture.counters_allowed, backend != PMCSDK_BACKEND_TIMER, RELAXED);
    pmcsdk_unlock(&lock);
    return 0;
}

void pmcsdk_threads_configure(uint64_t period_ns, size_t memory_bytes)
{
    pmcsdk_lock(&lock);
    pmcsdk_capture.period_ns = period_ns;
    STORE(pmcsdk_capture.memory.limit_bytes, memory_bytes, RELAXED);
    pmcsdk_unlock(&lock);
}

static void look_at_and_arm(struct thread_state *thread)
{
    look_at(thread);
    if (thread->life == THREAD_LIVE)
        arm_if_deliverable(thread);
}

void pmcsdk_threads_start(void)
{
    STORE(pmcsdk_capture.running, true, SEQ_CST);
    pmcsdk_threads_attach(NULL);
    each_live_thread(look_at_and_arm);
    if (!pmcsdk_proc_each_thread(admit, NULL))
        pmcsdk_warn(WARN_NO_PROC, "threads that began before the profiler are not sampled, because "
                                  "/proc cannot be read; start earlier, or mount it");
    pmcsdk_arming_report();
}

void pmcsdk_threads_stop(void)
{
    /* Under the lock, so that a thread being armed is either seen below or sees this. */
    pmcsdk_lock(&lock);
    STORE(pmcsdk_capture.running, false, SEQ_CST);
    pmcsdk_thread_pool_trim();
    pmcsdk_unlock(&lock);
    each_live_thread(pmcsdk_disarm);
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
    pmcsdk_lock(&lock);
    struct thread_state *self = pmcsdk_thread_find(sys_gettid());
    if (self != NULL)
        rearm(self);
    pmcsdk_unlock(&lock);
}

void pmcsdk_threads_rearm_all(void)
{
    each_live_thread(rearm);
}

struct thread_state *pmcsdk_threads_take_ended(void)
{
    pmcsdk_lock(&lock);
    struct thread_state *ended = registry.ended;
    registry.ended = NULL;
    registry.ended_count = 0;
    pmcsdk_unlock(&lock);
    return ended;
}

void pmcsdk_threads_free(struct thread_state *thread)
{
    pmcsdk_lock(&lock);
    pmcsdk_thread_pool_give_back(thread);
    pmcsdk_unlock(&lock);
}

/* ---- fork ---- */

void pmcsdk_threads_before_fork(void)
{
    pmcsdk_lock_for_fork(&lock);
}

void pmcsdk_threads_after_fork(void)
{
    pmcsdk_unlock_after_fork(&lock);
}

void pmcsdk_threads_forget(bool was_locked)
{
    struct thread_state *self = this_thread();

    pmcsdk_capture.running = false;
    pmcsdk_capture.pending = NULL;
    pmcsdk_deferred_forget();
    for (uint32_t i = 0; i < pmcsdk_capture.slots_used; i++) {
        struct thread_state *thread = pmcsdk_capture.threads[i];

        pmcsdk_capture.tids[i] = 0;
        if (thread != NULL)
            pmcsdk_disown_sources(thread);
        if (thread != NULL && thread != self && was_locked)
            pmcsdk_thread_pool_give_back(thread);
        else if (thread != self)
            pmcsdk_capture.threads[i] = NULL;
    }
    registry.ended = NULL;
    registry.ended_count = registry.unreported = 0;
    registry.expected = self != NULL;
    if (self != NULL) {
        self->pending = false;
        self->ring.tail = self->ring.head;
        self->start_routine = NULL;
        self->cpu_ns = 0;
        bring_to_life(self, sys_gettid());
        registry.unreported = !self->reports_exit;
    }
    pmcsdk_unlock_after_fork(&lock);
}
