#include "src/symbols/helper_history.h"

#include "src/kern_iface/sys.h"

#define RETRY_AFTER_NS (300 * NS_PER_S)

enum { BUDGET_DIVISOR = 200 };

static shared_u64 total_cpu_ns;

/* A race on these costs at most one needless or missed run of a helper. */
static shared_u64 budget_earned_at_ns; /* when all CPU time so far will be within the budget */
static struct hang {
    shared_u64 file_hash, retry_ns;
} hangs[16];

void pmcsdk_helper_history_add_cpu(uint64_t cpu_ns)
{
    const uint64_t from_ns = max_u64(LOAD(budget_earned_at_ns, RELAXED), sys_now_ns());

    FETCH_ADD(total_cpu_ns, cpu_ns, RELAXED);
    STORE(budget_earned_at_ns, from_ns + BUDGET_DIVISOR * cpu_ns, RELAXED);
}

uint64_t pmcsdk_helper_history_cpu_ns(void)
{
    return LOAD(total_cpu_ns, RELAXED);
}

bool pmcsdk_helper_history_is_over_budget(void)
{
    return LOAD(budget_earned_at_ns, RELAXED) > sys_now_ns() + BUDGET_DIVISOR * HELPER_ADVANCE_NS;
}

void pmcsdk_helper_history_add_hang(uint64_t file_hash)
{
    struct hang *hang = &hangs[file_hash % COUNT_OF(hangs)];

    STORE(hang->file_hash, file_hash, RELAXED);
    STORE(hang->retry_ns, sys_now_ns() + RETRY_AFTER_NS, RELAXED);
}

bool pmcsdk_helper_history_has_hang(uint64_t file_hash)
{
    const struct hang *hang = &hangs[file_hash % COUNT_OF(hangs)];
    return LOAD(hang->file_hash, RELAXED) == file_hash &&
           LOAD(hang->retry_ns, RELAXED) > sys_now_ns();
}

void pmcsdk_helper_history_forgive(void)
{
    STORE(budget_earned_at_ns, 0, RELAXED);
    for (size_t i = 0; i < COUNT_OF(hangs); i++)
        STORE(hangs[i].retry_ns, 0, RELAXED);
}

void pmcsdk_helper_history_after_fork(void)
{
    total_cpu_ns = 0;
}
