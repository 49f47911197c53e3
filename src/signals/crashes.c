#include "src/signals/crashes.h"

#include "src/kern_iface/own_thread.h"

#include <limits.h>

#define HOLD_NS (1800 * NS_PER_MS)

/* For the first crash to take its course before any other thread goes on. */
#define HEAD_START_NS (100 * NS_PER_MS)
#define DYING_NS (2 * NS_PER_S)

/* A host's handler often ends in abort(), which is the same crash. */
#define SAME_CRASH_NS (10 * NS_PER_S)
#define QUIET_NS (60 * NS_PER_S)

uint32_t pmcsdk_crash_bell;

static struct {
    shared_u64 since_ns; /* 0 unless there was one of late */
    pid_t pid;
    bool is_fatal;
    uint32_t is_released;
    unsigned count;
    bool is_filled[MAX_CRASHES];
    struct crash threads[MAX_CRASHES];
} crashes;

void pmcsdk_crash_ring(void)
{
    FETCH_ADD(pmcsdk_crash_bell, 1, RELEASE);
    sys_wake(&pmcsdk_crash_bell, 1);
}

void pmcsdk_crashes_release(void)
{
    STORE(crashes.is_released, 1, RELEASE);
    sys_wake(&crashes.is_released, INT_MAX);
}

static void await_release(uint64_t deadline_ns)
{
    for (uint64_t now; !LOAD(crashes.is_released, ACQUIRE) && (now = sys_now_ns()) < deadline_ns;)
        sys_wait(&crashes.is_released, 0, deadline_ns - now);
}

static void give_way_to_first(void)
{
    sys_sleep_ns(LOAD(crashes.is_fatal, RELAXED) ? DYING_NS : HEAD_START_NS);
}

static void describe(struct crash *crash, const siginfo_t *info, const ucontext_t *context)
{
    crash->tid = sys_gettid();
    crash->signo = info->si_signo;
    crash->is_fault = info->si_code > 0 && info->si_code != SI_KERNEL;
    crash->address = (uintptr_t)info->si_addr;
    crash->registers.known = UINT64_MAX;
    for (int i = 0; i < ARCH_REGISTERS; i++)
        crash->registers.value[i] = arch_context_register(context, i);
}

void pmcsdk_crash_hold(const siginfo_t *info, const ucontext_t *context, bool is_fatal)
{
    const uint64_t arrival_ns = sys_now_ns();

    /* The writer has met memory that the host has damaged. The host's own crash goes on. */
    if (pmcsdk_own_thread_is_caller()) {
        pmcsdk_crashes_release();
        sys_sleep_ns(DYING_NS);
        return;
    }
    const unsigned index = FETCH_ADD(crashes.count, 1, RELAXED);

    if (index < MAX_CRASHES) {
        describe(&crashes.threads[index], info, context);
        STORE(crashes.is_filled[index], true, RELEASE); /* pairs with the reading */
    }
    if (index == 0) {
        STORE(crashes.is_fatal, is_fatal, RELAXED);
        STORE(crashes.pid, sys_getpid(), RELAXED);
        STORE(crashes.since_ns, arrival_ns, RELEASE);
        pmcsdk_crash_ring();
    }
    await_release(arrival_ns + HOLD_NS);
    pmcsdk_crashes_release();
    if (index != 0)
        give_way_to_first();
}

uint64_t pmcsdk_crash_deadline_ns(void)
{
    const uint64_t since_ns = LOAD(crashes.since_ns, ACQUIRE);
    return since_ns != 0 && !LOAD(crashes.is_released, RELAXED) ? since_ns + HOLD_NS : 0;
}

void pmcsdk_crashes_read(struct crashes *out)
{
    out->count = 0;
    for (unsigned i = 0; i < MAX_CRASHES; i++)
        if (LOAD(crashes.is_filled[i], ACQUIRE))
            out->threads[out->count++] = crashes.threads[i];
}

/* ---- Afterwards ---- */

static shared_u64 last_crash_ns;

static void clear(void)
{
    for (unsigned i = 0; i < MAX_CRASHES; i++)
        STORE(crashes.is_filled[i], false, RELAXED);
    STORE(crashes.since_ns, 0, RELAXED);
    STORE(crashes.is_released, 0, RELAXED);
    STORE(crashes.count, 0, RELEASE);
}

bool pmcsdk_crashes_may_catch(bool host_has_handler)
{
    const uint64_t since_ns = LOAD(crashes.since_ns, ACQUIRE);

    if (since_ns != 0 && sys_now_ns() - since_ns < SAME_CRASH_NS)
        return false;
    if (since_ns != 0) {
        STORE(last_crash_ns, since_ns, RELAXED);
        clear();
    }
    const uint64_t last_ns = LOAD(last_crash_ns, RELAXED);

    return !host_has_handler || last_ns == 0 || sys_now_ns() - last_ns >= QUIET_NS;
}

void pmcsdk_crashes_await(void)
{
    const uint64_t since_ns = LOAD(crashes.since_ns, ACQUIRE);

    if (since_ns == 0 || sys_now_ns() - since_ns > HOLD_NS + HEAD_START_NS ||
        LOAD(crashes.pid, RELAXED) != sys_getpid() || crashes.threads[0].tid == sys_gettid())
        return;
    await_release(since_ns + HOLD_NS);
    give_way_to_first();
}

void pmcsdk_crashes_forget(void)
{
    clear();
    last_crash_ns = 0;
}
