/* The caller waits for each kind of lock in turn, while a helper holds that and looks at the
 * caller. The last wait is the join of that helper. */
#include "src/producers/inspect/lock_proof.h"

#include "src/kern_iface/clock.h"
#include "src/kern_iface/libc.h"
#include "src/kern_iface/own_thread.h"
#include "src/modules/address_map.h"
#include "src/producers/inspect/lock_calls.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>

#define PATIENCE_NS (2 * NS_PER_S)
#define LOOK_PAUSE_NS (20 * NS_PER_US)

/* musl has no locks by the clock. */
#if LIBC_IS_MUSL
#define pthread_mutex_clocklock(lock, clock, time) pthread_mutex_timedlock(lock, time)
#define pthread_rwlock_clockrdlock(lock, clock, time) pthread_rwlock_timedrdlock(lock, time)
#define pthread_rwlock_clockwrlock(lock, clock, time) pthread_rwlock_timedwrlock(lock, time)
#endif

/* libc's descriptor of a thread has its id within so many bytes, on every port. */
enum { THREAD_DESCRIPTOR_BYTES = LIBC_IS_MUSL ? 128 : 1024 };

enum probe {
    LOCK_MUTEX,
    LOCK_ROBUST_MUTEX, /* by the function that also takes those which inherit priorities */
    LOCK_MUTEX_IN_TIME,
    LOCK_MUTEX_BY_CLOCK,
    LOCK_AFTER_CONDITION,
    READ,
    READ_IN_TIME,
    READ_BY_CLOCK,
    WRITE,
    WRITE_IN_TIME,
    WRITE_BY_CLOCK,
    JOIN,
};

/* The steps of each probe. */
enum { CALLER_IS_READY = 1, HELPER_HOLDS, STEPS = HELPER_HOLDS };

struct proof {
    struct inspector *inspector;
    struct own_thread helper;
    pid_t caller;
    uint32_t step;
    bool has_given_up; /* on looking; the two still go through every probe */
    bool is_signalled;
    pthread_mutex_t mutex, robust;
    pthread_cond_t condition;
    pthread_rwlock_t rwlock;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_done;

static void reach(struct proof *proof, enum probe probe, uint32_t step)
{
    STORE(proof->step, probe * STEPS + step, RELEASE);
    sys_wake(&proof->step, 1);
}

static void await(struct proof *proof, enum probe probe, uint32_t step)
{
    for (uint32_t now; (now = LOAD(proof->step, ACQUIRE)) < probe * STEPS + step;)
        sys_wait(&proof->step, now, NS_PER_S);
}

static enum awaited awaited_in(enum probe probe)
{
    return probe < READ ? AWAITS_MUTEX : probe < JOIN ? AWAITS_RWLOCK : AWAITS_JOIN;
}

static pthread_mutex_t *mutex_of(struct proof *proof, enum probe probe)
{
    return probe == LOCK_ROBUST_MUTEX ? &proof->robust : &proof->mutex;
}

/* ---- Layouts, which need no wait ---- */

READS_HOST_MEMORY static bool is_own_id(const void *object, size_t offset)
{
    return *(const volatile pid_t *)((const char *)object + offset) == sys_gettid();
}

static void prove_layouts(struct proof *proof)
{
    size_t id_offset = 0, matches = 0;

#if LIBC_IS_MUSL
    (void)proof;
    pmcsdk_lock_layout_add(AWAITS_MUTEX, NAMES_NO_OWNER);
    pmcsdk_lock_layout_add(AWAITS_RWLOCK, NAMES_NO_OWNER);
#else
    const size_t owner = offsetof(pthread_mutex_t, __data.__owner);
    const size_t writer = offsetof(pthread_rwlock_t, __data.__cur_writer);

    pthread_mutex_lock(&proof->mutex);
    pmcsdk_lock_layout_add(AWAITS_MUTEX, is_own_id(&proof->mutex, owner) ? owner : 0);
    pthread_mutex_unlock(&proof->mutex);
    pthread_rwlock_wrlock(&proof->rwlock);
    pmcsdk_lock_layout_add(AWAITS_RWLOCK, is_own_id(&proof->rwlock, writer) ? writer : 0);
    pthread_rwlock_unlock(&proof->rwlock);
#endif
    for (size_t at = 0; at < THREAD_DESCRIPTOR_BYTES; at += sizeof(pid_t)) {
        if (is_own_id((const void *)pthread_self(), at)) {
            id_offset = at;
            matches++;
        }
    }
    pmcsdk_lock_layout_add(AWAITS_JOIN, matches == 1 ? id_offset : 0);
}

/* ---- The helper ---- */

/* How many frames at the leaf are of the module that has made the system call. On i386 that goes
 * through the vDSO, which counts too. */
static uint32_t frames_in_libc(const struct stack *stack)
{
    const uintptr_t vdso_address = getauxval(AT_SYSINFO_EHDR);
    struct location found[8] = {{0, 0}}, vdso;
    const uint32_t depth = (uint32_t)min_u64(stack->depth, COUNT_OF(found));
    const uint64_t ticks = pmcsdk_steady_ticks();

    pmcsdk_address_map_refresh();
    pmcsdk_address_map_locate(&vdso_address, 1, ticks, &vdso);
    pmcsdk_address_map_locate(stack->frames, depth, ticks, found);
    const uint32_t first = found[0].module == vdso.module;
    uint32_t count = first;

    while (count < depth && found[count].module != 0 && found[count].module == found[first].module)
        count++;
    return count < depth ? count : 0;
}

/* The call is the outermost of libc's functions, since the inner ones serve all kinds of waits.
 * That of a condition also waits for the condition itself, so there it is the next. */
static void learn_call(const struct proof *proof, enum probe probe, uintptr_t object)
{
    const struct inspector *inspector = proof->inspector;
    const struct stack *stack = &inspector->sighting.stack;
    const uint32_t outer = probe == LOCK_AFTER_CONDITION ? 2 : 1, count = frames_in_libc(stack);
    const struct lock_wait wait = pmcsdk_lock_of_object(awaited_in(probe), object);
    uint32_t holder = 0;

    if (count < outer || wait.awaited == AWAITS_NO_LOCK ||
        (wait.lock.owner != 0 &&
         (!inspect_word(inspector, wait.lock.owner, &holder) || holder != (uint32_t)sys_gettid())))
        return;
    const uintptr_t address = stack->frames[count - outer];
    const struct function function = pmcsdk_function_around(address);

    pmcsdk_lock_call_add(&(struct lock_call){
        function.start != 0 ? function : (struct function){address, address + 1}, count - outer,
        wait.awaited, inspector->wait.futex - object, inspector->wait.value});
}

static void look_at_caller(struct proof *proof, enum probe probe, const void *object, size_t bytes)
{
    const uint64_t deadline_ns = sys_now_ns() + PATIENCE_NS;

    while (!proof->has_given_up) {
        const int result = pmcsdk_inspect_blocked(proof->inspector, proof->caller);

        if (result == 0 && proof->inspector->wait.futex - (uintptr_t)object < bytes) {
            learn_call(proof, probe, (uintptr_t)object);
            return;
        }
        /* An emulator shows the calls of the machine that it runs on. */
        proof->has_given_up = (result != 0 && result != -EAGAIN) ||
                              (result == 0 && proof->inspector->sighting.stack.depth < 2) ||
                              sys_now_ns() > deadline_ns;
        sys_sleep_ns(LOOK_PAUSE_NS);
    }
}

static void hold_mutex(struct proof *proof, enum probe probe)
{
    pthread_mutex_t *mutex = mutex_of(proof, probe);

    pthread_mutex_lock(mutex);
    if (probe == LOCK_AFTER_CONDITION) {
        proof->is_signalled = true;
        pthread_cond_signal(&proof->condition);
    }
    reach(proof, probe, HELPER_HOLDS);
    look_at_caller(proof, probe, mutex, sizeof(pthread_mutex_t));
    pthread_mutex_unlock(mutex);
}

static void hold_rwlock(struct proof *proof, enum probe probe)
{
    pthread_rwlock_wrlock(&proof->rwlock);
    reach(proof, probe, HELPER_HOLDS);
    look_at_caller(proof, probe, &proof->rwlock, sizeof proof->rwlock);
    pthread_rwlock_unlock(&proof->rwlock);
}

static void help(void *argument)
{
    struct proof *proof = argument;

    for (enum probe probe = 0; probe < JOIN; probe++) {
        await(proof, probe, CALLER_IS_READY);
        (awaited_in(probe) == AWAITS_MUTEX ? hold_mutex : hold_rwlock)(proof, probe);
    }
    await(proof, JOIN, CALLER_IS_READY);
    look_at_caller(proof, JOIN, (const void *)pthread_self(), THREAD_DESCRIPTOR_BYTES);
}

/* ---- The caller ---- */

static void wait_after_condition(struct proof *proof)
{
    pthread_mutex_lock(&proof->mutex);
    reach(proof, LOCK_AFTER_CONDITION, CALLER_IS_READY);
    while (!proof->is_signalled)
        pthread_cond_wait(&proof->condition, &proof->mutex);
    pthread_mutex_unlock(&proof->mutex);
}

static void wait_for_lock(struct proof *proof, enum probe probe)
{
    const struct timespec never = {INT32_MAX, 0};
    pthread_mutex_t *mutex = mutex_of(proof, probe);
    pthread_rwlock_t *rwlock = &proof->rwlock;

    reach(proof, probe, CALLER_IS_READY);
    await(proof, probe, HELPER_HOLDS);
    if (probe == LOCK_MUTEX_BY_CLOCK && pmcsdk_under_thread_sanitizer())
        probe = LOCK_MUTEX_IN_TIME; /* it would see only the unlock */
    const int result =
        probe == LOCK_MUTEX_IN_TIME    ? pthread_mutex_timedlock(mutex, &never)
        : probe == LOCK_MUTEX_BY_CLOCK ? pthread_mutex_clocklock(mutex, CLOCK_MONOTONIC, &never)
        : probe < READ                 ? pthread_mutex_lock(mutex)
        : probe == READ                ? pthread_rwlock_rdlock(rwlock)
        : probe == READ_IN_TIME        ? pthread_rwlock_timedrdlock(rwlock, &never)
        : probe == READ_BY_CLOCK       ? pthread_rwlock_clockrdlock(rwlock, CLOCK_MONOTONIC, &never)
        : probe == WRITE               ? pthread_rwlock_wrlock(rwlock)
        : probe == WRITE_IN_TIME       ? pthread_rwlock_timedwrlock(rwlock, &never)
                                 : pthread_rwlock_clockwrlock(rwlock, CLOCK_MONOTONIC, &never);

    if (result == 0 && probe < READ)
        pthread_mutex_unlock(mutex);
    else if (result == 0)
        pthread_rwlock_unlock(rwlock);
}

static void make_robust(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

/* False if it is worth another try. */
static bool prove(struct inspector *inspector)
{
    struct proof proof = {.inspector = inspector,
                          .helper = {.name = "pmcsdk-probe", .body = help, .argument = &proof},
                          .caller = sys_gettid(),
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .robust = PTHREAD_MUTEX_INITIALIZER,
                          .condition = PTHREAD_COND_INITIALIZER,
                          .rwlock = PTHREAD_RWLOCK_INITIALIZER};

    prove_layouts(&proof);
    make_robust(&proof.robust);
    if (!inspector->may_open_files || !pmcsdk_proc_shows_waits() ||
        pmcsdk_own_thread_start(&proof.helper) != 0)
        return false;
    for (enum probe probe = 0; probe < JOIN; probe++) {
        if (probe == LOCK_AFTER_CONDITION)
            wait_after_condition(&proof);
        else
            wait_for_lock(&proof, probe);
    }
    reach(&proof, JOIN, CALLER_IS_READY);
    pmcsdk_own_thread_join(&proof.helper);
    return true;
}

void pmcsdk_prove_locks(struct inspector *inspector)
{
    pthread_mutex_lock(&lock);
    if (!is_done)
        is_done = prove(inspector);
    pthread_mutex_unlock(&lock);
}

void pmcsdk_lock_proof_forget(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
