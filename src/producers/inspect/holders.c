#include "src/producers/inspect/holders.h"

#include "src/kern_iface/own_thread.h"

struct holder pmcsdk_holder_of(const struct inspector *inspector, const struct lock_wait *wait)
{
    uint32_t word = 0;

    /* A lock that is being handed over has no owner for a moment. */
    if (wait->lock.owner == 0 || !inspect_word(inspector, wait->lock.owner, &word) ||
        (pid_t)word <= 0)
        return (struct holder){0, false, false};
    const pid_t tid = (pid_t)word;

    if (word > FUTEX_TID_MASK / 8 || sys_clock_ns(thread_cpu_clock(tid)) == 0)
        return (struct holder){.is_gone = wait->awaited != AWAITS_JOIN};
    return pmcsdk_own_thread_is(tid) ? (struct holder){.is_ours = true}
                                     : (struct holder){.tid = tid};
}

/* ---- Deadlocks ---- */

static struct waiter *waiter_of(struct deadlock_search *search, pid_t tid)
{
    struct table_entry *entry = pmcsdk_table_intern(&search->waiters, &tid, sizeof tid);
    return entry != NULL ? entry_value(entry) : NULL;
}

static void look_at(struct deadlock_search *search, struct thread_state *thread,
                    struct waiter *waiter)
{
    waiter->cpu_ns = sys_clock_ns(thread_cpu_clock(thread->tid));
    const struct sighting *seen = pmcsdk_inspect_thread(
        search->inspector, (struct inspection){.thread = thread,
                                               .cpu_ns = waiter->cpu_ns,
                                               .need = NEEDS_ENDLESS_LOCK_WAIT});

    if (seen == NULL || seen->wait.has_timeout)
        return;
    waiter->wait = seen->wait;
    waiter->holder = pmcsdk_holder_of(search->inspector, &waiter->wait).tid;
}

static bool still_waits(struct deadlock_search *search, pid_t tid, const struct waiter *waiter)
{
    return pmcsdk_holder_of(search->inspector, &waiter->wait).tid == waiter->holder &&
           !pmcsdk_inspect_is_woken(search->inspector, NULL, tid) &&
           sys_clock_ns(thread_cpu_clock(tid)) == waiter->cpu_ns;
}

/* Each thread was seen at another time, so they are all seen once more. */
static void confirm_cycle(struct deadlock_search *search, pid_t first)
{
    pid_t tid = first;

    do {
        const struct waiter *waiter = waiter_of(search, tid);

        if (!still_waits(search, tid, waiter))
            return;
        tid = waiter->holder;
    } while (tid != first);
    for (struct waiter *waiter = waiter_of(search, first); !waiter->is_deadlocked;
         waiter = waiter_of(search, waiter->holder))
        waiter->is_deadlocked = true;
}

const struct waiter *pmcsdk_follow_holders(struct deadlock_search *search,
                                           struct thread_state *thread)
{
    const uint32_t walk = search->waiters.count + 1;
    pid_t tid = thread->tid;
    struct waiter *first = waiter_of(search, tid), *waiter = first;

    while (waiter != NULL && waiter->walk == 0) {
        waiter->walk = walk;
        thread = waiter == first ? thread : pmcsdk_thread_find(tid);
        if (thread != NULL)
            look_at(search, thread, waiter);
        tid = waiter->holder;
        waiter = tid != 0 ? waiter_of(search, tid) : NULL;
    }
    if (waiter != NULL && waiter->walk == walk)
        confirm_cycle(search, tid);
    return first;
}
