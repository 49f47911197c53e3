#include "src/runtime/brief_life.h"

#include "src/capture/cost.h"
#include "src/capture/headroom.h"
#include "src/capture/registry.h"
#include "src/capture/scope_names.h"
#include "src/producers/marks.h"
#include "src/settings/record_protocol.h"
#include "src/sinks/log_spool.h"

#include <sys/prctl.h>

static struct {
    uint64_t unix_ns, cpu_ns, signals;
    bool is_reported; /* an exit handler may go on to call _exit() */
} birth;

void pmcsdk_brief_life_begin(void)
{
    birth = (__typeof__(birth)){sys_clock_ns(CLOCK_REALTIME), sys_clock_ns(CLOCK_THREAD_CPUTIME_ID),
                                pmcsdk_host_cost().signals, false};
}

static bool has_only_cpu_time(void)
{
    const struct plan *plan = &pmcsdk_capture.plan;

    return plan->event_count == 1 && plan->cpu_event == 0 && !plan_counts_scopes(plan) &&
           slot_count() == 1 && pmcsdk_host_cost().signals == birth.signals &&
           !pmcsdk_scope_names_exist() && !pmcsdk_marks_exist();
}

bool pmcsdk_brief_life_report(const char *spool)
{
    if (birth.is_reported || !has_only_cpu_time() || pmcsdk_headroom_fears_filter())
        return birth.is_reported;
    struct brief_life life = {.pid = (uint64_t)sys_getpid(),
                              .start_unix_ns = birth.unix_ns,
                              .end_unix_ns = sys_clock_ns(CLOCK_REALTIME),
                              .cpu_ns = excess(sys_clock_ns(CLOCK_THREAD_CPUTIME_ID), birth.cpu_ns),
                              .period_ns = pmcsdk_capture.plan.period_ns};

    SYS(prctl, PR_GET_NAME, life.name);
    birth.is_reported = pmcsdk_log_brief_life(spool, &life);
    return birth.is_reported;
}
