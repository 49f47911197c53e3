#include "src/kern_iface/own_thread.h"

#include "src/kern_iface/libc.h"

#include <errno.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/prctl.h>

enum { SLOTS = 16, SLOT_FREE = 0, SLOT_STARTING = -1 };

/* The demangler recurses. The rest need little, but the host's exit handlers run on the
 * last thread to end. */
#define DEEP_STACK_BYTES (4 * MIB)
#define STACK_BYTES (512 * KIB)

static pid_t tids[SLOTS];
static bool has_ended[SLOTS], makes_reports[SLOTS];
static uint64_t ended_cpu_ns[2]; /* of all, and of those that make reports */
static THREAD_LOCAL bool is_own;
static THREAD_LOCAL const struct own_thread *standing_in_for;

/* At the priority that it inherits from a real-time thread, a dump could starve the host. */
static void leave_real_time_class(void)
{
    const struct sched_param ordinary = {0};
    const long policy = SYS(sched_getscheduler, 0);

    if (policy == SCHED_FIFO || policy == SCHED_RR)
        SYS(sched_setscheduler, 0, SCHED_OTHER, &ordinary);
}

/* All but those that libc needs for setuid(). That waits for every thread to take one, under a
 * lock that pthread_create() needs. */
static signal_set blockable_signals(void)
{
    sigset_t all;

    sigfillset(&all);
    return signals_in(&all);
}

static void *run(void *argument)
{
    struct own_thread *thread = argument;
    const int slot = thread->slot;

    is_own = true;
    sys_mask(SIG_SETMASK, blockable_signals());
    SYS(prctl, PR_SET_NAME, thread->name);
    leave_real_time_class();
    thread->tid = sys_gettid();
    STORE(tids[slot], thread->tid, RELAXED);

    /* ThreadSanitizer knows one table only, and would report races on equal numbers. Where the call
     * is refused, we share the host's table. */
    if (thread->private_descriptors && !pmcsdk_under_thread_sanitizer())
        SYS(close_range, 3, ~0U, CLOSE_RANGE_UNSHARE);
    thread->body(thread->argument);

    STORE(has_ended[slot], true, RELAXED);
    for (int i = 0; i <= LOAD(makes_reports[slot], RELAXED); i++)
        FETCH_ADD(ended_cpu_ns[i], sys_clock_ns(CLOCK_THREAD_CPUTIME_ID), RELAXED);
    return NULL;
}

static int take_slot(void)
{
    for (int slot = 0; slot < SLOTS; slot++) {
        pid_t free = SLOT_FREE;
        if (COMPARE_AND_SWAP(tids[slot], &free, SLOT_STARTING)) {
            STORE(has_ended[slot], false, RELAXED);
            return slot;
        }
    }
    return -1;
}

int pmcsdk_own_thread_start(struct own_thread *thread)
{
    pthread_attr_t attributes;

    thread->slot = take_slot();
    if (thread->slot < 0)
        return -EAGAIN;
    STORE(makes_reports[thread->slot], thread->makes_reports, RELAXED);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes,
                              (thread->has_deep_stack ? DEEP_STACK_BYTES : STACK_BYTES) +
                                  pmcsdk_libc_least_stack_bytes(&attributes));

    /* It inherits this mask, so that it takes no signal even before its first instruction. The call
     * goes through every wrapper, because a sanitizer must know each thread; ours sees `is_own`. */
    const bool was_own = is_own;
    const signal_set mask = sys_mask(SIG_BLOCK, blockable_signals());
    is_own = true;
    const int result = pthread_create(&thread->handle, &attributes, run, thread);
    is_own = was_own;
    sys_mask(SIG_SETMASK, mask);

    pthread_attr_destroy(&attributes);
    if (result != 0)
        STORE(tids[thread->slot], SLOT_FREE, RELAXED);
    return -result;
}

void pmcsdk_own_thread_join(struct own_thread *thread)
{
    pthread_join(thread->handle, NULL);
    /* pthread_join() returns a little before the kernel stops counting the thread, which unshare()
     * and setns() would notice. A debugger may keep it longer, so the wait has an end. */
    for (int i = 0; i < 2000 && SYS(tgkill, sys_getpid(), thread->tid, 0) == 0; i++)
        sys_sleep_ns(20 * NS_PER_US);
    STORE(tids[thread->slot], SLOT_FREE, RELAXED);
}

static void run_in_place(void)
{
    standing_in_for->body(standing_in_for->argument);
}

/* A write may raise these for the thread that makes it. */
static void discard_new_signals(signal_set were_pending)
{
    const signal_set raised = (signal_bit(SIGPIPE) | signal_bit(SIGXFSZ)) & ~were_pending;
    const struct timespec no_wait = {0, 0};

    while (SYS(rt_sigtimedwait, &raised, NULL, &no_wait, sizeof raised) > 0)
        continue;
}

/* The caller's own stack may be small, so even the contexts are kept on the new one. */
static void run_on(char *stack)
{
#if LIBC_IS_MUSL
    pmcsdk_arch_call_on_stack(run_in_place, stack + DEEP_STACK_BYTES);
#else
    ucontext_t *home = (ucontext_t *)(stack + DEEP_STACK_BYTES) - 1, *away = home - 1;

    getcontext(away);
    away->uc_stack = (stack_t){.ss_sp = stack, .ss_size = (size_t)((char *)away - stack)};
    away->uc_link = home;
    makecontext(away, run_in_place, 0);
    swapcontext(home, away);
#endif
}

static int stand_in(const struct own_thread *thread)
{
    const size_t guard_bytes = 64 * KIB;
    char *stack = sys_map(DEEP_STACK_BYTES);
    signal_set were_pending = 0;

    if (stack == NULL)
        return -ENOMEM;
    const signal_set mask = sys_mask(SIG_BLOCK, blockable_signals());
    const bool was_own = is_own;

    SYS(mprotect, stack, guard_bytes, PROT_NONE);
    SYS(rt_sigpending, &were_pending, sizeof were_pending);
    is_own = true;
    standing_in_for = thread;
    run_on(stack);
    standing_in_for = NULL;
    is_own = was_own;
    discard_new_signals(were_pending);
    sys_mask(SIG_SETMASK, mask);
    sys_unmap(stack, DEEP_STACK_BYTES);
    return 0;
}

int pmcsdk_own_thread_finish(struct own_thread *thread)
{
    const int result = pmcsdk_own_thread_start(thread);

    if (result == 0)
        pmcsdk_own_thread_join(thread);
    return result;
}

int pmcsdk_own_thread_run(const char *name, void (*body)(void *argument), void *argument)
{
    struct own_thread thread = {.name = name,
                                .body = body,
                                .argument = argument,
                                .private_descriptors = true,
                                .has_deep_stack = true,
                                .makes_reports = true};

    return pmcsdk_own_thread_finish(&thread) == 0 ? 0 : stand_in(&thread);
}

bool pmcsdk_own_thread_is_caller(void)
{
    return is_own;
}

bool pmcsdk_own_thread_is(pid_t tid)
{
    for (int slot = 0; slot < SLOTS; slot++)
        if (LOAD(tids[slot], RELAXED) == tid)
            return true;
    return false;
}

/* In this order, since one that is starting gets its id meanwhile. */
bool pmcsdk_own_thread_may_be(pid_t tid)
{
    return pmcsdk_own_thread_is(SLOT_STARTING) || pmcsdk_own_thread_is(tid);
}

unsigned pmcsdk_own_thread_count(void)
{
    unsigned count = 0;

    for (int slot = 0; slot < SLOTS; slot++)
        count += LOAD(tids[slot], RELAXED) != SLOT_FREE && !LOAD(has_ended[slot], RELAXED);
    return count;
}

uint64_t pmcsdk_own_threads_cpu_ns(bool only_of_reports)
{
    uint64_t ns = LOAD(ended_cpu_ns[only_of_reports], RELAXED);

    for (int slot = 0; slot < SLOTS; slot++) {
        const pid_t tid = LOAD(tids[slot], RELAXED);
        if (tid > 0 && !LOAD(has_ended[slot], RELAXED) &&
            (!only_of_reports || LOAD(makes_reports[slot], RELAXED)))
            ns += sys_clock_ns(thread_cpu_clock(tid));
    }
    return ns;
}

void pmcsdk_own_threads_forget(void)
{
    for (int slot = 0; slot < SLOTS; slot++)
        tids[slot] = SLOT_FREE;
    ended_cpu_ns[0] = ended_cpu_ns[1] = 0;
}
