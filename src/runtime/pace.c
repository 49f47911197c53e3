#include "src/runtime/pace.h"

#include "src/capture/cost.h"
#include "src/capture/registry.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/proc.h"
#include "src/kern_iface/sync.h"

/* Less may be an error in taking our own time off the process's. */
#define LEAST_WORK_NS (100 * NS_PER_US)

/* The kernel adds up the process's clock thread by thread, so with many it is read less often. */
enum { THREADS_PER_SECOND = 100 };

/* Work that stays below the least is not forgotten, but adds up. */
static bool has_clock_moved(void)
{
    static uint64_t counted_ns;
    const uint64_t process_ns = sys_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    const uint64_t host_ns = excess(process_ns, pmcsdk_own_threads_cpu_ns(false));

    if (host_ns - counted_ns + LEAST_WORK_NS < 2 * LEAST_WORK_NS)
        return false;
    counted_ns = host_ns;
    return true;
}

/* Returns whether that was cut short. */
static bool wait_with_chores(uint64_t left_ns, pace_chore *chore)
{
    for (uint64_t step_ns; left_ns != 0; left_ns -= step_ns) {
        step_ns = min_u64(left_ns, chore());
        if (step_ns == 0 || pmcsdk_doorbell_wait(step_ns))
            return true;
    }
    return false;
}

bool pmcsdk_pace_rest(uint64_t pause_ns, pace_chore *chore)
{
    const uint64_t signals = pmcsdk_host_cost().signals;
    const unsigned threads = pmcsdk_threads_known();

    for (unsigned step = 1;; step++) {
        const uint64_t step_ns = min_u64(pause_ns, CALM_PAUSE_NS);

        if (wait_with_chores(step_ns, chore) || step_ns < CALM_PAUSE_NS ||
            pmcsdk_host_cost().signals != signals)
            return false;
        pause_ns -= step_ns;
        if (pause_ns == 0 || step % (1 + threads / THREADS_PER_SECOND) == 0
                ? has_clock_moved()
                : pmcsdk_proc_thread_count() > threads)
            return false;
        if (pause_ns == 0)
            return true;
    }
}
