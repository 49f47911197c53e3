#include "src/runtime/planning.h"

#include "src/base/warnings.h"
#include "src/capture/heap/reach.h"
#include "src/capture/heap/sampler.h"
#include "src/capture/registry.h"
#include "src/kern_iface/chunks.h"
#include "src/producers/heap/views.h"
#include "src/runtime/collector.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_HEAP_PERIOD (512 * KIB)

/* Events that are left out for one reason share a sentence. */
static void note_events(const struct event_list *list, const char *left_out, enum warning kind)
{
    struct buffer text = {0};
    struct error safe;

    for (unsigned i = 0; i < list->count; i++) {
        const struct event *event = &list->events[i];

        if (event->note[0] == '\0')
            continue;
        pmcsdk_buffer_printf(&text, "%s'%s'", text.size != 0 ? ", " : "", event->name);
        if (i + 1 == list->count || strcmp(event[1].note, event->note) != 0)
            pmcsdk_buffer_printf(&text, "%s: %s", event->refusal != 0 ? left_out : "", event->note);
    }
    if (text.size != 0) {
        pmcsdk_fail(&safe, 0, "%s", pmcsdk_buffer_string(&text));
        pmcsdk_warn_in_reports(kind, safe.text);
    }
    pmcsdk_buffer_free(&text);
}

/* An event that signals before its instruction is done can hold the thread there for ever: the
 * kernel gives up a slow page fault when a signal is pending, and each new try counts again. Minor
 * and major faults are counted once they are done. */
static void let_the_host_advance(struct event *event)
{
    struct event_code *code = &event->code;
    struct perf_event_attr *attr = &code->attrs[0];

    if (event->kind == EVENT_PERF && attr->type == PERF_TYPE_SOFTWARE &&
        attr->config == PERF_COUNT_SW_PAGE_FAULTS) {
        attr->config = PERF_COUNT_SW_PAGE_FAULTS_MIN;
        code->attrs[1] = *attr;
        code->attrs[1].config = PERF_COUNT_SW_PAGE_FAULTS_MAJ;
        code->pmus = 2;
    }
}

static int check_heap_events(struct event_list *list, const char *use, struct error *error)
{
    struct error why;

    for (struct event *event = list->events; event < list->events + list->count; event++) {
        if (event->kind != EVENT_HEAP || (event->refusal = pmcsdk_heap_check_reach(&why)) == 0)
            continue;
        if (!event->optional)
            return pmcsdk_fail(error, -event->refusal, "cannot %s '%s': %s", use, event->name,
                               why.text);
        (void)snprintf(event->note, sizeof event->note, "%.*s", (int)sizeof event->note - 1,
                       why.text);
    }
    return 0;
}

/* It may be named by several of its views, and with a period in any. */
static struct heap_plan heap_plan_from(const struct event_list *list)
{
    struct heap_plan plan = {0, 0, 0, false};
    unsigned others = 0;

    for (const struct event *event = list->events; event < list->events + list->count; event++) {
        if (event->refusal != 0)
            continue;
        if (event->kind == EVENT_HEAP && plan.period == 0)
            plan = (struct heap_plan){DEFAULT_HEAP_PERIOD, heap_view_of(event), others, false};
        if (event->kind == EVENT_HEAP && event->period != 0)
            plan.period = event->period;
        others += event->kind != EVENT_HEAP;
    }
    return plan;
}

int pmcsdk_plan_prepare_heap_of(struct event_list *list, size_t memory_bytes, struct error *error)
{
    const int result = check_heap_events(list, "sample", error);

    return result == 0 && heap_plan_from(list).period != 0 && !pmcsdk_heap_is_on()
               ? pmcsdk_heap_prepare(memory_bytes, error)
               : result;
}

int pmcsdk_plan_prepare_heap(struct settings *settings, struct error *error)
{
    const int result = check_heap_events(&settings->scope_counters, "count", error);

    return result != 0
               ? result
               : pmcsdk_plan_prepare_heap_of(&settings->events, settings->memory_bytes, error);
}

static bool takes_a_place(const struct event *event)
{
    return event->refusal == 0 && event->kind != EVENT_HEAP;
}

static struct event *add_event(struct plan *plan, const struct event *event)
{
    if (event->kind == EVENT_CPU)
        plan->cpu_event = (int)plan->event_count;
    if (event->kind == EVENT_WALL)
        plan->wall_event = (int)plan->event_count;
    if (event->kind == EVENT_MUTEX)
        plan->mutex_event = (int)plan->event_count;
    struct event *added = memcpy(&plan->events[plan->event_count++], event, sizeof *event);

    let_the_host_advance(added);
    return added;
}

void pmcsdk_plan_from(const struct settings *settings, struct plan *plan)
{
    memset(plan, 0, sizeof *plan);
    plan->period_ns = plan->own_period_ns = NS_PER_S / (uint64_t)settings->hz;
    plan->cpu_event = plan->wall_event = plan->mutex_event = -1;
    plan->heap = heap_plan_from(&settings->events);
    for (unsigned i = 0; i < settings->events.count; i++)
        if (takes_a_place(&settings->events.events[i]))
            add_event(plan, &settings->events.events[i]);
    if (plan->event_count == 0 && plan->heap.period == 0)
        add_event(plan, &(struct event){.name = "cpu", .unit = "ns", .kind = EVENT_CPU});

    plan->counter_count = settings->scope_counters.count;
    plan->counters_every = (uint32_t)settings->scope_counters_every;
    memcpy(plan->counters, settings->scope_counters.events,
           plan->counter_count * sizeof(struct event));
}

void pmcsdk_plan_note(const struct settings *settings)
{
    note_events(&settings->events, " not sampled", WARN_EVENT_NOTES);
    note_events(&settings->scope_counters, " not counted", WARN_COUNTER_NOTES);
}

/* A difference in padding only costs a needless change. */
bool pmcsdk_plan_is_in_force(const struct plan *plan)
{
    return memcmp((const char *)plan, (const char *)&pmcsdk_capture.plan, sizeof *plan) == 0;
}

/* ---- Loans ---- */

/* The plan's count of events if it has none of that name. */
static unsigned index_named(const struct plan *plan, const char *name)
{
    unsigned index = 0;

    while (index < plan->event_count && strcmp(plan->events[index].name, name) != 0)
        index++;
    return index;
}

static void borrow_event(struct plan *plan, const struct event *event, uint32_t hz)
{
    const unsigned index = index_named(plan, event->name);
    struct event *known = &plan->events[index];

    if (event->kind != EVENT_PERF && hz != 0)
        plan->period_ns = min_u64(plan->period_ns, NS_PER_S / hz);
    if (index == plan->event_count) {
        add_event(plan, event)->is_borrowed = true;
    } else if (event->kind == EVENT_PERF && known->hz != 0 && known->hz < event->hz) {
        known->hz = event->hz;
        for (unsigned pmu = 0; pmu < known->code.pmus; pmu++)
            known->code.attrs[pmu].sample_freq = event->hz;
    }
}

int pmcsdk_plan_borrow(struct plan *plan, const struct event_list *list, uint32_t hz,
                       struct error *error)
{
    const struct event *end = list->events + list->count;
    unsigned count = plan->event_count, usable = 0;

    for (const struct event *event = list->events; event < end; event++) {
        count += takes_a_place(event) && index_named(plan, event->name) == plan->event_count;
        usable += event->refusal == 0;
    }
    if (usable == 0)
        return pmcsdk_fail(error, ENOTSUP, "cannot sample '%s': %s", list->events[0].name,
                           list->events[0].note);
    if (count > MAX_SAMPLED_EVENTS)
        return pmcsdk_fail(error, ENOSPC,
                           "at most %d events are sampled at once, and with the server's own and "
                           "those of other windows these would be %u",
                           MAX_SAMPLED_EVENTS, count);
    if (plan->heap.period == 0 && heap_plan_from(list).period != 0)
        plan->heap = (struct heap_plan){heap_plan_from(list).period, HEAP_LIVE, 0, true};
    for (const struct event *event = list->events; event < end; event++)
        if (takes_a_place(event))
            borrow_event(plan, event, hz);
    return 0;
}

struct epoch *pmcsdk_plan_pattern(const struct plan *plan, const struct event_list *list,
                                  uint32_t hz)
{
    struct epoch *pattern = pmcsdk_epoch_new();

    if (pattern == NULL)
        return NULL;
    for (const struct event *event = list->events; event < list->events + list->count; event++) {
        if (event->refusal != 0)
            pmcsdk_epoch_warn(pattern, "'%s' not sampled: %s", event->name, event->note);
        else if (event->kind == EVENT_HEAP)
            for (unsigned i = 0; i < HEAP_VIEWS; i++)
                pmcsdk_epoch_event(
                    pattern,
                    type_of_heap_view((heap_view_of(event) + i) % HEAP_VIEWS, plan->heap.period));
        else
            pmcsdk_epoch_event(pattern, pmcsdk_type_of_event(event, hz != 0 ? NS_PER_S / hz
                                                                            : plan->own_period_ns));
    }
    pattern->admission = ADMITS_KNOWN;
    if (!pattern->arena.failed)
        return pattern;
    pmcsdk_epoch_free(pattern);
    return NULL;
}

/* ---- Watches ---- */

int pmcsdk_plan_keep_watches(struct plan *plan, struct error *error)
{
    const struct plan *old = &pmcsdk_capture.plan;

    for (const struct event *event = old->events; event < old->events + old->event_count; event++) {
        const unsigned index = index_named(plan, event->name);

        if (!event->is_watch || event->refusal != 0)
            continue;
        if (index == MAX_SAMPLED_EVENTS)
            return pmcsdk_fail(error, ENOSPC,
                               "at most %d events are sampled at once, and the watch '%s' is one",
                               MAX_SAMPLED_EVENTS, event->name);
        if (index == plan->event_count)
            add_event(plan, event);
        else if (plan->events[index].code.attrs[0].type == PERF_TYPE_BREAKPOINT)
            plan->events[index] = *event;
        else
            return pmcsdk_fail(error, EEXIST, "'%s' is the name of a watch", event->name);
    }
    return 0;
}

static int find_place(const char *name, unsigned *index, struct error *error)
{
    const struct plan *plan = &pmcsdk_capture.plan;

    if (name == NULL || name[0] == '\0' || strlen(name) >= EVENT_NAME_BYTES)
        return pmcsdk_fail(error, EINVAL, "a watch needs a name of 1 to %d bytes",
                           EVENT_NAME_BYTES - 1);
    *index = index_named(plan, name);
    if (*index < plan->event_count)
        return plan->events[*index].code.attrs[0].type == PERF_TYPE_BREAKPOINT
                   ? 0
                   : pmcsdk_fail(error, EEXIST,
                                 "'%s' is an event already; give the watch another name", name);
    return strcmp(name, "cpu") == 0 || strcmp(name, "wall") == 0 ||
                   (plan->heap.period != 0 &&
                    (strcmp(name, "heap") == 0 || strcmp(name, "heap-peak") == 0 ||
                     strcmp(name, "allocs") == 0))
               ? pmcsdk_fail(error, EEXIST, "'%s' is the name of an event; give the watch another",
                             name)
               : 0;
}

static int plan_watch(const char *name, const volatile void *address, size_t bytes, unsigned hz,
                      struct event_list *list, struct error *error)
{
    struct event *event = &list->events[0];
    unsigned index = 0;
    int result = find_place(name, &index, error);

    if (result != 0 || (address == NULL && index == pmcsdk_capture.plan.event_count))
        return result;
    if (index == MAX_SAMPLED_EVENTS)
        return pmcsdk_fail(error, ENOSPC,
                           "cannot watch '%s': at most %d events are sampled in one profile; use "
                           "the name of an earlier watch",
                           name, MAX_SAMPLED_EVENTS);
    if (address != NULL && pmcsdk_capture.signo >= SIGRTMIN)
        return pmcsdk_fail(error, EINVAL,
                           "cannot watch '%s' with a real-time sample signal; set "
                           "PMCSDK_SAMPLE_SIGNAL to another, such as STKFLT",
                           name);

    /* The old one goes first, since the CPU may have room for only one of them. */
    if (address != NULL && (result = pmcsdk_event_watch(address, bytes, false, event, error)) != 0)
        return result;
    if (index < pmcsdk_capture.plan.event_count)
        pmcsdk_threads_set_event(index, NULL);
    if (address == NULL)
        return 0;
    (void)snprintf(event->name, sizeof event->name, "%s", name);
    event->is_watch = true;
    list->count = 1;
    result = pmcsdk_events_check_sampling(list, hz, error);
    if (result == 0) {
        let_the_host_advance(event);
        pmcsdk_collector_add_event(index, event);
        pmcsdk_threads_set_event(index, event);
    }
    return result;
}

int pmcsdk_plan_watch(const char *name, const volatile void *address, size_t bytes, unsigned hz,
                      struct error *error)
{
    struct event_list *list = sys_map(sizeof *list); /* too large for a caller's stack */

    if (list == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for a watch");
    const int result = plan_watch(name, address, bytes, hz, list, error);
    sys_unmap(list, sizeof *list);
    return result;
}
