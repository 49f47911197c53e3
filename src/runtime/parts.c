#include "src/runtime/parts.h"

#include "src/capture/registry.h"
#include "src/kern_iface/own_thread.h"
#include "src/kern_iface/seccomp.h"
#include "src/modules/address_map.h"
#include "src/runtime/collector.h"
#include "src/runtime/dump.h"
#include "src/runtime/incidents.h"
#include "src/runtime/interval.h"
#include "src/runtime/listening.h"
#include "src/runtime/rendering.h"
#include "src/runtime/sentinel.h"
#include "src/runtime/service.h"
#include "src/runtime/tree.h"
#include "src/runtime/tuning.h"
#include "src/signals/signals.h"
#include "src/sinks/appended_log.h"
#include "src/symbols/symbolize.h"

/* Any of these may be NULL. A part that has a lock across the fork is told whether it got it. */
struct part {
    void (*pause)(void), (*resume)(void);
    void (*before_fork)(void), (*after_fork)(void);
    void (*forget_locked)(bool was_locked), (*forget)(void);
};

/* A part may use those below it, so this is also the order of their locks. A pause, and what comes
 * before a fork, go down the list. All that undoes them goes up. */
static const struct part parts[] = {
    {pmcsdk_listening_pause, pmcsdk_listening_resume, .forget = pmcsdk_listening_forget},
    {pmcsdk_service_pause, pmcsdk_service_resume, .forget = pmcsdk_service_forget},
    {.before_fork = pmcsdk_tuning_before_fork, .forget = pmcsdk_tuning_forget},
    {.forget = pmcsdk_sentinel_forget},
    {.forget = pmcsdk_incidents_forget},
    {.forget = pmcsdk_rendering_forget},
    {.forget = pmcsdk_interval_forget},
    {.forget = pmcsdk_dumps_forget},
    {pmcsdk_tree_pause, .before_fork = pmcsdk_tree_before_fork, .forget = pmcsdk_tree_forget},
    {pmcsdk_logging_pause, pmcsdk_logging_resume, .forget = pmcsdk_logging_forget},
    {.forget = pmcsdk_symbols_forget_in_child},
    {.before_fork = pmcsdk_collector_before_fork,
     pmcsdk_collector_after_fork,
     pmcsdk_collector_forget},
    {.before_fork = pmcsdk_address_map_before_fork,
     pmcsdk_address_map_after_fork,
     .forget = pmcsdk_address_map_forget},
    {.before_fork = pmcsdk_signals_before_fork,
     pmcsdk_signals_after_fork,
     .forget = pmcsdk_signals_forget},
    {.before_fork = pmcsdk_threads_before_fork, pmcsdk_threads_after_fork, pmcsdk_threads_forget},
    {.forget = pmcsdk_own_threads_forget},
    {.forget = pmcsdk_risky_calls_forget},
};

static void call(void (*function)(void))
{
    if (function != NULL)
        function();
}

void pmcsdk_parts_pause(void)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        call(parts[i].pause);
}

void pmcsdk_parts_resume(void)
{
    for (size_t i = COUNT_OF(parts); i-- > 0;)
        call(parts[i].resume);
}

void pmcsdk_parts_before_fork(void)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        call(parts[i].before_fork);
}

void pmcsdk_parts_after_fork(void)
{
    for (size_t i = COUNT_OF(parts); i-- > 0;)
        call(parts[i].after_fork);
}

void pmcsdk_parts_forget(bool was_locked)
{
    for (size_t i = COUNT_OF(parts); i-- > 0;) {
        if (parts[i].forget_locked != NULL)
            parts[i].forget_locked(was_locked);
        call(parts[i].forget);
    }
}
