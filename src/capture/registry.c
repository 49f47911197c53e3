#include "src/capture/registry.h"

#include "src/base/warnings.h"
#include "src/capture/arming.h"
#include "src/capture/deferred.h"
#include "src/capture/event_arming.h"
#include "src/capture/lifetimes.h"
#include "src/capture/masks.h"
#include "src/capture/registry_parts.h"
#include "src/capture/review.h"
#include "src/capture/scope_calls.h"
#include "src/capture/scope_histograms.h"
#include "src/capture/scope_names.h"
#include "src/capture/thread_pool.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/seccomp.h"
#include "src/kern_iface/sync.h"
#include "src/unwind/learn.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

/* So many ended threads are worth waking the collector for. */
enum { ENDED_BATCH = 64 };

/* The lock takes two system calls, but a thread that is being created waits for it. */
enum { FREED_BATCH = 8 };

static struct {
    struct thread_state *ended;
    unsigned ended_count;
    unsigned pins;
    struct thread_state *unfreed; /* ended threads that a pin keeps in memory */
    bool has_key;
    pthread_key_t key;
} exits;

struct thread_state *pmcsdk_threads_next(uint32_t *cursor)
{
    while (*cursor < slot_count()) {
        struct thread_state *thread = slot_thread((*cursor)++);

        if (thread != NULL && LOAD(thread->life, ACQUIRE) >= THREAD_LIVE)
            return thread;
    }
    return NULL;
}

void pmcsdk_registry_each(void (*visit)(struct thread_state *thread))
{
    for (uint32_t i = 0; i < slot_count(); i++) {
        if (slot_tid(i) == 0)
            continue;
        pmcsdk_lock(&pmcsdk_registry.lock);
        if (slot_at(i)->tid != 0)
            visit(slot_at(i)->thread);
        pmcsdk_unlock(&pmcsdk_registry.lock);
    }
}

/* ---- Names and clocks ---- */

void pmcsdk_registry_note_name(struct thread_state *thread, const union name_words *name)
{
    STORE(thread->seen_name[0], name->words[0], RELAXED);
    STORE(thread->seen_name[1], name->words[1], RELAXED);
}

static void note_own_name(struct thread_state *self)
{
    union name_words name = {{{0}}};

    SYS(prctl, PR_GET_NAME, name.name.text);
    pmcsdk_registry_note_name(self, &name);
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

static bool samples_wall(void)
{
    return pmcsdk_capture.plan.wall_event >= 0;
}

/* `cpu_ns` is what it has used already. */
static struct thread_state *new_thread(uint64_t cpu_ns)
{
    struct thread_state *thread = pmcsdk_thread_pool_take();

    if (thread == NULL)
        return NULL;
    FETCH_ADD(pmcsdk_registry.expected, 1, RELAXED);
    thread->cpu_ns = thread->tally.cpu_base_ns = cpu_ns;
    *lifetime_at(thread->index) = (struct lifetime){.from_ns = samples_wall() ? sys_now_ns() : 0,
                                                    .from_cpu_ns = cpu_ns,
                                                    .is_from_birth = cpu_ns == 0,
                                                    .end_queued_ns = QUEUED_UNKNOWN};
    return thread;
}

static void bring_to_life(struct thread_state *thread, pid_t tid)
{
    thread->tid = tid;
    FETCH_ADD(pmcsdk_registry.unreported, 1, RELAXED);
    STORE(thread->life, THREAD_LIVE, RELEASE);
    STORE(slot_at(thread->index)->tid, tid, RELEASE);
}

struct thread_state *pmcsdk_registry_add(pid_t tid)
{
    struct thread_state *thread = new_thread(sys_clock_ns(thread_cpu_clock(tid)));

    if (thread != NULL)
        bring_to_life(thread, tid);
    return thread;
}

static void close_everything(struct thread_state *thread)
{
    pmcsdk_disarm(thread);
    pmcsdk_close_scope_counters(thread);
}

void pmcsdk_registry_end(struct thread_state *thread)
{
    STORE(thread->in_handler, false, RELAXED); /* it has ended, or is the caller */
    close_everything(thread);
    pmcsdk_review_last(thread);
    FETCH_SUB(pmcsdk_registry.expected, 1, RELAXED);
    FETCH_SUB(pmcsdk_registry.unreported, thread->life == THREAD_LIVE && !thread->reports_exit,
              RELAXED);
    STORE(slot_at(thread->index)->tid, 0, RELAXED);
    STORE(thread->life, THREAD_ENDED, RELEASE);
    thread->next_ended = exits.ended;
    exits.ended = thread;
    if (++exits.ended_count % ENDED_BATCH == 0 || pmcsdk_registry.expected == 0)
        pmcsdk_doorbell_ring();
}

/* ---- Threads that come and go by themselves ---- */

/* Beside such a life, reading /proc costs little. */
static bool has_lasted_with_scopes(void)
{
    return pmcsdk_scope_names_exist() && sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) >= 10 * NS_PER_MS &&
           !pmcsdk_headroom_fears_filter();
}

static void on_thread_exit(void *state)
{
    static const stack_t none = {.ss_flags = SS_DISABLE};
    struct thread_state *self = state;
    struct lifetime *lifetime = lifetime_at(self->index);
    stack_t altstack = {0};

    pmcsdk_scope_tree_abandon(&self->scopes);
    if (LOAD(lifetime->was_observed, RELAXED) || has_lasted_with_scopes())
        lifetime->end_queued_ns = pmcsdk_proc_queued_ns(self->tid);
    pmcsdk_lock(&pmcsdk_registry.lock);
    if (samples_wall())
        lifetime->end_ns = sys_now_ns();
    note_own_name(self);
    STORE(self->cpu_ns, sys_clock_ns(CLOCK_THREAD_CPUTIME_ID), RELAXED);
    /* It is nearly always ours, so one call does. */
    if (SYS(sigaltstack, &none, &altstack) == 0 && altstack.ss_sp != self->own_altstack.ss_sp)
        SYS(sigaltstack, &altstack, NULL);
    pmcsdk_inline_this_tree = &pmcsdk_no_tree;
    pmcsdk_thread_has_left = true;
    /* In a child that skipped the fork handlers, the counter is still the parent's. */
    if (self->tid != sys_gettid())
        pmcsdk_disown_sources(self);
    pmcsdk_registry_end(self);
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

void pmcsdk_registry_warn_of_no_memory(void)
{
    pmcsdk_warn(WARN_THREAD_MEMORY, "some threads are not profiled: there was no memory for them");
}

struct thread_state *pmcsdk_threads_reserve(void *(*routine)(void *), void *argument,
                                            size_t stack_bytes)
{
    pmcsdk_lock(&pmcsdk_registry.lock);
    struct thread_state *thread = new_thread(0);
    if (thread != NULL) {
        thread->start_routine = routine;
        thread->start_argument = argument;
        thread->stack_bytes = stack_bytes;
    }
    pmcsdk_unlock(&pmcsdk_registry.lock);
    if (thread == NULL)
        pmcsdk_registry_warn_of_no_memory();
    return thread;
}

void pmcsdk_threads_cancel(struct thread_state *thread)
{
    pmcsdk_lock(&pmcsdk_registry.lock);
    pmcsdk_registry_end(thread);
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

static struct thread_state *state_for_caller(struct thread_state *reserved)
{
    const pid_t tid = sys_gettid();
    struct thread_state *found = pmcsdk_registry.unreported != 0 ? pmcsdk_thread_find(tid) : NULL;

    /* A scan may have seen us first; or our id was that of a thread whose end nobody has
     * noticed. */
    if (found != NULL && (reserved != NULL || LOAD(found->attached, RELAXED))) {
        pmcsdk_registry_end(found);
        found = NULL;
    }
    if (reserved == NULL)
        return found != NULL ? found : pmcsdk_registry_add(tid);
    bring_to_life(reserved, tid);
    return reserved;
}

struct thread_state *pmcsdk_threads_attach(struct thread_state *reserved)
{
    stack_t altstack = {0};

    if (pmcsdk_thread_has_left)
        return NULL;
    pmcsdk_lock(&pmcsdk_registry.lock);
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
        if (!self->reports_exit && pthread_setspecific(exits.key, self) == 0) {
            STORE(self->reports_exit, true, RELAXED);
            FETCH_SUB(pmcsdk_registry.unreported, 1, RELAXED);
        }
        pmcsdk_open_scope_counters(self);
        pmcsdk_registry.lock.holder_mask = pmcsdk_mask_settle(pmcsdk_registry.lock.holder_mask);
        if (!self->armed && (pmcsdk_registry.lock.holder_mask &
                             signal_bit(LOAD(pmcsdk_capture.signo, RELAXED))) == 0)
            pmcsdk_arm(self);
    }
    pmcsdk_unlock(&pmcsdk_registry.lock);
    if (self == NULL) {
        pmcsdk_thread_has_left = true; /* or each of its scopes would try again */
        pmcsdk_registry_warn_of_no_memory();
    }
    return self;
}

/* ---- Starting and stopping ---- */

int pmcsdk_threads_prepare(int backend, bool has_tried_perf, struct error *error)
{
    const bool insist = backend == PMCSDK_BACKEND_PERF;
    struct error why;
    int result = insist ? pmcsdk_perf_check(true, &why) : 0;

    if (result != 0)
        return pmcsdk_fail(error, -result,
                           "the back end is set to 'perf', but there are no perf counters: %s; or "
                           "set PMCSDK_BACKEND=auto",
                           why.text);
    if (!exits.has_key && pthread_key_create(&exits.key, on_thread_exit) != 0)
        return pmcsdk_fail(error, EAGAIN, "the process has used up its pthread keys");
    exits.has_key = true;
    if (pmcsdk_rules == NULL && (pmcsdk_rules = sys_map(sizeof *pmcsdk_rules)) == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the unwinder's tables");
    result = pmcsdk_learning_start(pmcsdk_rules, error);
    if (result != 0)
        return result;

    pmcsdk_lock(&pmcsdk_registry.lock);
    pmcsdk_headroom_trust_filter((insist || has_tried_perf) && pmcsdk_seccomp_is_on());
    /* The kernel's frame, and our handler's. */
    pmcsdk_least_altstack_bytes = pmcsdk_signal_frame_bytes() + ARCH_HANDLER_BYTES;
    pmcsdk_capture.backend = backend;
    STORE(pmcsdk_capture.counters_allowed, backend != PMCSDK_BACKEND_TIMER, RELAXED);
    pmcsdk_unlock(&pmcsdk_registry.lock);
    return 0;
}

void pmcsdk_threads_configure(const struct plan *plan, size_t memory_bytes)
{
    pmcsdk_lock(&pmcsdk_registry.lock);
    pmcsdk_capture.plan = *plan;
    if (memory_bytes < pmcsdk_capture.memory.limit_bytes)
        pmcsdk_histograms_write_off(&pmcsdk_capture.memory);
    STORE(pmcsdk_capture.memory.limit_bytes, memory_bytes, RELAXED);
    pmcsdk_scope_paths_limit(memory_bytes);
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

void pmcsdk_threads_stop(void)
{
    /* Under the lock, so that a thread being armed is either seen below or sees this. */
    pmcsdk_lock(&pmcsdk_registry.lock);
    STORE(pmcsdk_capture.running, false, SEQ_CST);
    pmcsdk_thread_pool_trim();
    pmcsdk_unlock(&pmcsdk_registry.lock);
    pmcsdk_registry_each(close_everything);
    pmcsdk_waits_plan(NULL);
    pmcsdk_arming_report();
}

struct thread_state *pmcsdk_threads_take_ended(void)
{
    pmcsdk_lock(&pmcsdk_registry.lock);
    struct thread_state *ended = exits.ended;
    exits.ended = NULL;
    exits.ended_count = 0;
    pmcsdk_unlock(&pmcsdk_registry.lock);
    return ended;
}

static void free_or_put_aside(struct thread_state *thread)
{
    if (exits.pins == 0) {
        pmcsdk_thread_pool_give_back(thread);
        return;
    }
    STORE(thread->life, THREAD_FREE, RELAXED);
    thread->next_ended = exits.unfreed;
    exits.unfreed = thread;
}

void pmcsdk_threads_free(struct thread_state *ended)
{
    while (ended != NULL) {
        pmcsdk_lock(&pmcsdk_registry.lock);
        for (int i = 0; i < FREED_BATCH && ended != NULL; i++) {
            struct thread_state *thread = ended;

            ended = thread->next_ended;
            free_or_put_aside(thread);
        }
        pmcsdk_unlock(&pmcsdk_registry.lock);
    }
}

void pmcsdk_threads_pin(void)
{
    pmcsdk_lock(&pmcsdk_registry.lock);
    exits.pins++;
    pmcsdk_unlock(&pmcsdk_registry.lock);
}

void pmcsdk_threads_unpin(void)
{
    pmcsdk_lock(&pmcsdk_registry.lock);
    struct thread_state *unfreed = --exits.pins == 0 ? exits.unfreed : NULL;

    exits.unfreed = unfreed != NULL ? NULL : exits.unfreed;
    pmcsdk_unlock(&pmcsdk_registry.lock);
    pmcsdk_threads_free(unfreed);
}

/* ---- fork ---- */

void pmcsdk_threads_before_fork(void)
{
    pmcsdk_lock_for_fork(&pmcsdk_registry.lock);
}

void pmcsdk_threads_after_fork(void)
{
    pmcsdk_unlock_after_fork(&pmcsdk_registry.lock);
}

void pmcsdk_threads_forget(bool was_locked)
{
    struct thread_state *self = this_thread();

    pmcsdk_capture.running = pmcsdk_capture.changes_plan = false;
    pmcsdk_capture.pending = NULL;
    pmcsdk_deferred_forget();
    for (uint32_t i = 0; i < pmcsdk_capture.slots_used; i++) {
        struct thread_state *thread = slot_at(i)->thread;

        slot_at(i)->tid = 0;
        if (thread != NULL)
            pmcsdk_disown_sources(thread);
        if (thread != NULL && thread != self && was_locked)
            pmcsdk_thread_pool_give_back(thread);
        else if (thread != self)
            slot_at(i)->thread = NULL;
    }
    exits.ended = exits.unfreed = NULL;
    exits.ended_count = exits.pins = pmcsdk_registry.unreported = 0;
    pmcsdk_registry.expected = self != NULL;
    if (self != NULL) {
        self->pending = false;
        self->ring.tail = self->ring.head;
        self->start_routine = NULL;
        self->cpu_ns = self->tally.serial = self->tally.queued_base_ns = 0;
        bring_to_life(self, sys_gettid());
        pmcsdk_registry.unreported = !self->reports_exit;
    }
    pmcsdk_unlock_after_fork(&pmcsdk_registry.lock);
}
