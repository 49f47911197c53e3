#include "src/capture/waits.h"

#include "src/capture/plan.h"
#include "src/kern_iface/kernel.h"
#include "src/kern_iface/proc.h"

struct waits pmcsdk_waits;

/* A hardware event may overflow some instructions before the CPU notices, by when it can be in the
 * kernel. */
static bool can_fire_in_kernel(const struct event *event)
{
    const struct perf_event_attr *attr = &event->code.attrs[0];

    return event->kind == EVENT_PERF && event->refusal == 0 &&
           (!attr->exclude_kernel ||
            (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_BREAKPOINT));
}

static unsigned needs_of(const struct plan *plan)
{
    bool must_block = (plan_time_event(plan) >= 0 || plan->mutex_event >= 0) &&
                      !pmcsdk_timers_wait_for_user_mode();

    for (unsigned i = 0; i < plan->event_count; i++)
        must_block |= can_fire_in_kernel(&plan->events[i]);
    return (must_block ? NEED_BLOCKING : 0U) | (pmcsdk_proc_shows_waits() ? 0U : NEED_PLACES) |
           (plan->wall_event >= 0 ? NEED_PLACES | NEED_SUSPENSIONS : 0U);
}

void pmcsdk_waits_plan(const struct plan *plan)
{
    const unsigned needs = plan != NULL ? needs_of(plan) : 0;

    FETCH_OR(pmcsdk_waits.needs, needs, RELAXED);
    FETCH_AND(pmcsdk_waits.needs, needs | NEED_SOCKETS, RELAXED);
}

void pmcsdk_waits_follow_privileges(void)
{
    if ((LOAD(pmcsdk_waits.needs, RELAXED) & NEED_PLACES) == 0 && !pmcsdk_proc_shows_waits())
        FETCH_OR(pmcsdk_waits.needs, NEED_PLACES, RELAXED);
}

static bool is_wrapper(uintptr_t address)
{
    return address >= pmcsdk_waits.code_start && address < pmcsdk_waits.code_end;
}

/* Passing a call on takes one frame or two. Anything else is the wrappers' own work. */
size_t pmcsdk_hide_wait_wrappers(const uintptr_t *frames, size_t depth, uintptr_t *shown)
{
    size_t kept = 0, run = 0;

    for (size_t i = 0; i < depth; i++) {
        if (is_wrapper(frames[i])) {
            run++;
        } else {
            kept -= run <= 2 && run != i ? run : 0;
            run = 0;
        }
        shown[kept++] = frames[i];
    }
    return kept;
}
