/* Changing a word of 64 bits atomically, for src/base/wide_atomics.h.
 *
 * Each change takes one lock, with signals blocked, so that no handler waits for the code that it
 * has interrupted. A plain store takes none. Where the high half stays, the change notices such a
 * store by the low half; otherwise one at that very moment can be lost. */
#include "src/arch/arch.h"

#include <signal.h>
#include <sys/syscall.h>
#include <time.h>

/* The process that holds the lock, or 0. A forked child may find its parent there. */
static long locker;

/* Returns the signal mask as it was. */
static uint64_t lock(void)
{
    const long self = arch_syscall(SYS_getpid, 0, 0, 0, 0, 0, 0);
    const struct timespec moment = {0, 1000};
    uint64_t mask = UINT64_MAX;

    arch_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, (long)&mask, sizeof mask, 0, 0);
    while (EXCHANGE(locker, self, SEQ_CST) == self)
        arch_syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, (long)&moment, 0, 0, 0);
    return mask;
}

static void unlock(uint64_t mask)
{
    STORE(locker, 0, SEQ_CST);
    arch_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask, 0, 0);
}

/* False if a plain store has come since `old` was read. */
static bool replace(volatile void *word, uint64_t old, uint64_t value)
{
    volatile uint32_t *halves = word;
    uint32_t low = (uint32_t)old;

    if (old >> 32 == value >> 32)
        return COMPARE_AND_SWAP(halves[1], &low, (uint32_t)value);
    wide_store(word, value, __ATOMIC_SEQ_CST);
    return true;
}

bool pmcsdk_atomic_compare_exchange(volatile void *word, void *expected, uint64_t value, int order,
                                    int failure_order);
bool pmcsdk_atomic_compare_exchange(volatile void *word, void *expected, uint64_t value, int order,
                                    int failure_order)
{
    const uint64_t mask = lock(), wanted = *(uint64_t *)expected;
    uint64_t found;

    (void)failure_order;
    while ((found = wide_load(word, order)) == wanted && !replace(word, found, value))
        continue;
    unlock(mask);
    *(uint64_t *)expected = found;
    return found == wanted;
}

#define DEFINE(name, result)                                                                       \
    uint64_t pmcsdk_atomic_##name(volatile void *word, uint64_t operand, int order);               \
    uint64_t pmcsdk_atomic_##name(volatile void *word, uint64_t operand, int order)                \
    {                                                                                              \
        const uint64_t mask = lock();                                                              \
        uint64_t old;                                                                              \
                                                                                                   \
        do                                                                                         \
            old = wide_load(word, order);                                                          \
        while (!replace(word, old, result));                                                       \
        unlock(mask);                                                                              \
        return old;                                                                                \
    }

DEFINE(exchange, operand)
DEFINE(fetch_add, old + operand)
DEFINE(fetch_sub, old - operand)
DEFINE(fetch_and, (old & operand))
DEFINE(fetch_or, old | operand)
