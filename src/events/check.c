/* Whether the events of a list can work here, and together. */
#include "src/base/arena.h"
#include "src/events/trial.h"
#include "src/kern_iface/perf_access.h"

#include <errno.h>
#include <string.h>

/* The kernel gives waiting groups their turn on every tick, which is 10 ms at the most. */
#define PATIENCE_NS (100 * NS_PER_MS)

static const struct event_code *slots_for(const struct event_list *list, const struct event *event)
{
    for (const struct event *other = list->events; other < list->events + list->count; other++)
        if (event->topdown == TOPDOWN_METRIC && other->topdown == TOPDOWN_SLOTS &&
            event->group != 0 && other->group == event->group && other->refusal == 0)
            return &other->code;
    return NULL;
}

static int check_each(struct checking *checking, struct event_list *list, struct error *error)
{
    for (unsigned i = 0; i < list->count; i++) {
        struct event *event = &list->events[i];

        if (event->refusal == 0) {
            checking->trials[i].leader = slots_for(list, event);
            event->refusal = pmcsdk_event_try(checking, event, &checking->trials[i], error);
            if (event->refusal != 0)
                set_note(event, error->text);
        }
        if (event->refusal != 0 && !event->optional)
            return pmcsdk_fail(error, -event->refusal, "cannot %s '%s': %s%s",
                               checking->sampling ? "sample" : "count", event->name, event->note,
                               event->refusal == -EINVAL ? "" : "; or add '?' to make it optional");
    }
    return 0;
}

/* A list may be checked more than once. */
static int add_branch_views(struct event_list *list, struct error *error)
{
    struct event *end = list->events + list->count, *source = NULL;

    for (struct event *event = list->events; event < end; event++) {
        if (event->kind == EVENT_BRANCHES)
            return 0;
        if (event->branch_type == 0 || event->refusal != 0)
            continue;
        if (source != NULL)
            return pmcsdk_fail(error, EINVAL, "only one event can have a branch stack");
        source = event;
    }
    if (source == NULL)
        return 0;
    if (list->count + BRANCH_VIEWS > MAX_EVENTS)
        return pmcsdk_fail(error, EINVAL, "there are more than %d events", MAX_EVENTS);
    memmove(source + 1 + BRANCH_VIEWS, source + 1, (size_t)(end - source - 1) * sizeof *source);
    source[1 + BRANCHES_TAKEN] = (struct event){.name = "taken-branches", .kind = EVENT_BRANCHES};
    source[1 + BRANCHES_MISPREDICTED] =
        (struct event){.name = "mispredicted-branches", .kind = EVENT_BRANCHES};
    list->count += BRANCH_VIEWS;
    return 0;
}

enum purpose { FOR_SAMPLING, FOR_COUNTING, FOR_SCOPES };

static int check_events(struct event_list *list, enum purpose purpose, unsigned default_hz,
                        struct error *error)
{
    struct arena arena = {0};
    struct checking *checking = ARENA_NEW(&arena, struct checking, 1);

    if (checking == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for checking the events");
    checking->sampling = purpose == FOR_SAMPLING;
    checking->in_scopes = purpose == FOR_SCOPES;
    checking->default_hz = default_hz;
    const int result = check_each(checking, list, error);
    for (unsigned i = 0; i < list->count; i++)
        end_trial(&checking->trials[i]);
    pmcsdk_arena_clear(&arena);
    return result;
}

static bool takes_a_counter(const struct event *event)
{
    return event->refusal == 0 && event->kind == EVENT_PERF && event->code.cores[0] != 0;
}

/* On ARM, a group that is too large opens, and then waits for ever. */
static bool comes_to_run(const struct group *group)
{
    const uint64_t start_ns = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct group_reading reading = {0};

    for (int result = pmcsdk_group_run(group, true); result == 0 && reading.running_ns == 0;) {
        if (sys_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns >= PATIENCE_NS)
            return false;
        result = pmcsdk_group_read_afar(group, &reading);
    }
    return reading.running_ns != 0;
}

static int try_group(const struct event *events, unsigned count, struct error *why)
{
    struct group group = {0};
    unsigned counters = 0;
    bool runs_anywhere = true;

    for (unsigned i = 0; i < count; i++) {
        counters += takes_a_counter(&events[i]);
        runs_anywhere &= !takes_a_counter(&events[i]) || !events[i].on_some_cores;
    }
    int result = events_open_group(&group, events, count, sys_gettid(), REACH_THREAD);
    if (result == 0 && counters > 1 && runs_anywhere && !comes_to_run(&group))
        result = -ENOSPC;
    pmcsdk_group_close(&group);

    if (result == -EXDEV)
        return pmcsdk_fail(why, EXDEV,
                           "its group has events for different kinds of core; part them");
    if (result == -EINVAL || result == -ENOSPC)
        return pmcsdk_fail(why, ENOSPC,
                           "its group does not fit the counters that are free; count fewer events "
                           "together, or run 'pmcsdk doctor'");
    return pmcsdk_perf_explain(result, why);
}

/* Optional members make room, from the last. */
static int check_group(struct event *events, unsigned count, struct error *error)
{
    struct error why;
    int result = try_group(events, count, &why);
    const struct event *blamed = &events[count - 1];

    for (unsigned i = count; result != 0 && i-- > 0;) {
        if (!events[i].optional || !takes_a_counter(&events[i]))
            continue;
        events[i].refusal = result;
        set_note(&events[i], why.text);
        result = try_group(events, count, &why);
    }
    for (unsigned i = 0; i < count; i++)
        if (takes_a_counter(&events[i]))
            blamed = &events[i];
    return result == 0
               ? 0
               : pmcsdk_fail(error, -result, "cannot count '%s': %s", blamed->name, why.text);
}

static int check_counting(struct event_list *list, enum purpose purpose, struct error *error)
{
    int result = check_events(list, purpose, 0, error);

    for (unsigned first = 0, count; result == 0 && first < list->count; first += count) {
        count = events_in_group(list, first);
        if (count > 1)
            result = check_group(&list->events[first], count, error);
    }
    return result;
}

int pmcsdk_events_check_counting(struct event_list *list, struct error *error)
{
    return check_counting(list, FOR_COUNTING, error);
}

/* Reports tell events apart by their names. */
static int check_list(const struct event_list *list, unsigned most, const char *use,
                      struct error *error)
{
    if (list->count > most)
        return pmcsdk_fail(error, EINVAL, "at most %u events can be %s, and %u are named", most,
                           use, list->count);
    for (unsigned i = 0; i < list->count; i++)
        for (unsigned j = 0; j < i; j++)
            if (strcmp(list->events[i].name, list->events[j].name) == 0)
                return pmcsdk_fail(error, EINVAL,
                                   "'%s' is named twice; drop one, or give it a term /name=X/",
                                   list->events[i].name);
    return 0;
}

static void add_calls_to_bytes(struct event_list *list, struct error *error)
{
    const struct event *bytes = NULL;

    for (const struct event *event = list->events; event < list->events + list->count; event++) {
        if (event->code.tally == TALLY_ALLOCATIONS)
            return;
        bytes = event->code.tally == TALLY_ALLOCATED_BYTES ? event : bytes;
    }
    if (bytes != NULL && list->count < MAX_GROUP_EVENTS &&
        pmcsdk_event_parse("alloc-calls", &list->events[list->count], error) == 0)
        list->events[list->count++].optional = bytes->optional;
}

int pmcsdk_events_check_as_group(struct event_list *list, struct error *error)
{
    const int result = check_list(list, MAX_GROUP_EVENTS, "counted together", error);

    if (result == 0)
        add_calls_to_bytes(list, error);
    for (unsigned i = 0; i < list->count; i++)
        list->events[i].group = 1;
    return result != 0 ? result : check_counting(list, FOR_SCOPES, error);
}

int pmcsdk_events_check_sampling(struct event_list *list, unsigned default_hz, struct error *error)
{
    int result = check_list(list, MAX_SAMPLED_EVENTS, "sampled at once", error);

    if (result == 0)
        result = check_events(list, FOR_SAMPLING, default_hz, error);
    if (result == 0)
        result = add_branch_views(list, error);
    return result != 0
               ? result
               : check_list(list, MAX_SAMPLED_EVENTS,
                            "sampled at once, and a branch stack counts as two more", error);
}
