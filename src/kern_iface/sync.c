#include "src/kern_iface/sync.h"

enum { UNLOCKED = 0, LOCKED = 1, CONTENDED = 2, FORKING = 4 };

static uint32_t doorbell;

static bool is_held_for_our_fork(const struct masked_lock *lock)
{
    return (LOAD(lock->state, ACQUIRE) & FORKING) != 0 && /* pairs with the setting of that bit */
           LOAD(lock->forking_thread, RELAXED) == arch_thread_pointer();
}

static void release(struct masked_lock *lock)
{
    if ((EXCHANGE(lock->state, UNLOCKED, RELEASE) & CONTENDED) != 0)
        sys_wake(&lock->state, 1);
}

void pmcsdk_lock(struct masked_lock *lock)
{
    const signal_set mask = sys_mask(SIG_BLOCK, ALL_SIGNALS);
    uint32_t seen = UNLOCKED;

    if (!is_held_for_our_fork(lock) && !COMPARE_AND_SWAP(lock->state, &seen, LOCKED))
        /* Pairs with release(). */
        while ((seen = FETCH_OR(lock->state, LOCKED | CONTENDED, ACQUIRE)) != UNLOCKED)
            sys_wait(&lock->state, seen | CONTENDED, NS_PER_S);
    lock->holder_mask = mask;
}

void pmcsdk_unlock(struct masked_lock *lock)
{
    const signal_set mask = lock->holder_mask;

    if (!is_held_for_our_fork(lock))
        release(lock);
    sys_mask(SIG_SETMASK, mask);
}

void pmcsdk_lock_for_fork(struct masked_lock *lock)
{
    pmcsdk_lock(lock);
    STORE(lock->forking_thread, arch_thread_pointer(), RELAXED);
    FETCH_OR(lock->state, FORKING, RELEASE);
    sys_mask(SIG_SETMASK, lock->holder_mask);
}

/* One step, so no signal need be blocked. If the child ended while its SIGCHLD was, that would wake
 * another thread even where the host ignores it. */
void pmcsdk_unlock_after_fork(struct masked_lock *lock)
{
    release(lock);
}

void pmcsdk_doorbell_ring(void)
{
    if (EXCHANGE(doorbell, 1, RELEASE) == 0) /* pairs with the wait */
        sys_wake(&doorbell, 1);
}

bool pmcsdk_doorbell_wait(uint64_t timeout_ns)
{
    sys_wait(&doorbell, 0, timeout_ns);
    return EXCHANGE(doorbell, 0, ACQUIRE) != 0;
}
