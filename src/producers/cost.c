/* The CPU time of the process, and what the profiler has taken. */
#include "src/capture/cost.h"

#include "src/kern_iface/own_thread.h"
#include "src/producers/intake.h"
#include "src/symbols/symbolize.h"

struct clocks {
    uint64_t host_ns, own_ns, reports_ns;
    struct host_cost cost;
};

static struct {
    struct clocks base;  /* at the start of the profile, for `host_ns`; else at the last seal */
    uint64_t threads_ns; /* since the start, by the threads' own clocks */
    uint64_t added_ns;   /* to all epochs so far */
} cost;

static struct clocks read_clocks(void)
{
    const uint64_t reports_ns = pmcsdk_own_threads_cpu_ns(true),
                   own_ns = pmcsdk_own_threads_cpu_ns(false);
    const uint64_t helpers_ns = pmcsdk_symbols_helper_cpu_ns();

    return (struct clocks){excess(sys_clock_ns(CLOCK_PROCESS_CPUTIME_ID), own_ns),
                           own_ns + helpers_ns, reports_ns + helpers_ns, pmcsdk_host_cost()};
}

static void restart(struct intake *intake)
{
    (void)intake;
    cost.base = read_clocks();
    cost.threads_ns = cost.added_ns = 0;
}

/* The process's clock also has the threads that came and went unseen. */
static void collect(struct intake *intake)
{
    struct process *process = intake_process(intake);
    struct profiler_cost *ours = &process->sums.cost;

    cost.threads_ns += intake->threads_cpu_ns;
    if (intake->depth == COLLECT_ROUND)
        return;
    const struct clocks now = read_clocks();
    const uint64_t host_ns =
        excess(max_u64(excess(now.host_ns, cost.base.host_ns), cost.threads_ns), cost.added_ns);

    process->is_tick_only = !LOAD(pmcsdk_capture.counters_allowed, RELAXED);
    process->sums.cpu_ns += host_ns;
    ours->threads_ns += excess(now.own_ns, cost.base.own_ns);
    ours->reports_ns += excess(now.reports_ns, cost.base.reports_ns);
    ours->signals += now.cost.signals - cost.base.cost.signals;
    ours->handlers_ns +=
        intake_ns_in(intake, now.cost.handler_ticks - cost.base.cost.handler_ticks);
    ours->scopes_ns += intake_ns_in(intake, now.cost.scope_ticks - cost.base.cost.scope_ticks);
    cost.added_ns += host_ns;
    cost.base.own_ns = max_u64(cost.base.own_ns, now.own_ns);
    cost.base.reports_ns = max_u64(cost.base.reports_ns, now.reports_ns);
    cost.base.cost = now.cost;
}

const struct producer pmcsdk_cost_producer = {.restart = restart, .collect = collect};
