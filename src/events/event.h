/* Events, from their names to what the kernel is asked for. docs/reference.md has the syntax.
 *
 * Parsing says whether the text is right, and checking whether the events can work here. Neither is
 * signal-safe. A name that only libpfm4 may know makes parsing load that library, except on a
 * thread of our own. */
#pragma once

#include "src/base/error.h"
#include "src/kern_iface/perf_group.h"

enum { MAX_EVENTS = 32, MAX_SAMPLED_EVENTS = 4, EVENT_NAME_BYTES = 128 };

enum event_kind {
    EVENT_CPU,      /* our bare `cpu` */
    EVENT_WALL,     /* our `wall`, which is sampled and never counted */
    EVENT_MUTEX,    /* likewise */
    EVENT_PERF,     /* counted by perf */
    EVENT_RUSAGE,   /* counted by getrusage(), and so never sampled */
    EVENT_HEAP,     /* the program's allocations */
    EVENT_BRANCHES, /* taken from the samples of a perf event before it */
};

/* The check puts these after an event that has a branch stack, in this order. */
enum branch_view { BRANCHES_TAKEN, BRANCHES_MISPREDICTED, BRANCH_VIEWS };

/* One sampler gives all three. */
enum heap_view { HEAP_LIVE, HEAP_PEAK, HEAP_ALLOCATED, HEAP_VIEWS };

/* From `start` up to but without `end`. All zeros is no filter. */
struct address_range {
    uint64_t start, end;
};

/* Plain data, which may be copied. */
struct event {
    char name[EVENT_NAME_BYTES]; /* to show: as typed but for '?' and our own terms, or /name=X/ */
    char generic[32];            /* perf's main name for it, such as "cycles"; "" if it has none */
    char unit[4];                /* "ns", "B", or "" for a number of events */
    enum event_kind kind;
    unsigned group; /* the members of a {group} share a number, and follow one another; or 0 */
    bool optional;
    bool is_watch;    /* from pmcsdk_watch() */
    bool is_borrowed; /* only a window has asked for it */

    /* For sampling. The check fills in a rate or a period where neither was given. */
    uint64_t period, hz;
    bool keeps_address;
    uint32_t branch_type; /* a PERF_SAMPLE_BRANCH_ flag, or 0 */
    struct address_range code_range, data_range;

    /* How far the check may depart from `code`. */
    bool modes_given, guest_given, most_precise;
    bool on_some_cores; /* the machine has other kinds of core, which cannot count it */
    bool is_ppc7450;
    enum topdown_role topdown;

    int refusal;    /* 0, or the -errno for which it cannot work here */
    char note[384]; /* the cause of that and the remedy; or how it differs from what was asked */
    struct event_code code;
};

/* Whether a thread of ours samples it, by looking at the others. */
static inline bool is_observed(const struct event *event)
{
    return event->kind == EVENT_WALL || event->kind == EVENT_MUTEX;
}

/* Some 40 KiB, so keep it off a caller's stack. */
struct event_list {
    unsigned count;
    struct event events[MAX_EVENTS];
};

/* -EINVAL for bad syntax, and -ENOENT for an unknown name. A name that is known but belongs to
 * another machine, or is unknown but optional, is kept with its `refusal` set. */
int pmcsdk_events_parse(const char *text, struct event_list *list, struct error *error);

/* The same for one event, which is in no group. */
int pmcsdk_event_parse(const char *text, struct event *event, struct error *error);

/* The event for writes to a variable of 1, 2, 4 or 8 bytes, and with `reads_too` for reads. */
int pmcsdk_event_watch(const volatile void *address, size_t bytes, bool reads_too,
                       struct event *event, struct error *error);

/* These try each event on the calling thread, and adapt its `code` to the PMU. One that cannot work
 * fails the call, unless it is optional: then it keeps its place, with its `refusal` set. Show the
 * `note` of every event that has one.
 *
 * Under a seccomp filter, they first try perf_event_open() in a throwaway child. They do neither if
 * no event is of EVENT_PERF. */
int pmcsdk_events_check_sampling(struct event_list *list, unsigned default_hz, struct error *error);
int pmcsdk_events_check_counting(struct event_list *list, struct error *error);

/* For counting in scopes: it makes one group of the whole list, and has `allocs` bring
 * `alloc-calls`. */
int pmcsdk_events_check_as_group(struct event_list *list, struct error *error);

/* Describes why opening `event` gave `result`, and returns it. */
int pmcsdk_event_explain(const struct event *event, int result, struct error *error);

/* Its attributes for people, such as "type=4 config=0x1a8". */
void pmcsdk_event_encoding(const struct event *event, char *text, size_t size);

/* The rest is signal-safe. */

static inline bool range_admits(struct address_range range, uint64_t address)
{
    return range.end == 0 || (address >= range.start && address < range.end);
}

static inline enum heap_view heap_view_of(const struct event *event)
{
    return event->code.tally != TALLY_NONE                      ? HEAP_ALLOCATED
           : __builtin_strcmp(event->generic, "heap-peak") == 0 ? HEAP_PEAK
                                                                : HEAP_LIVE;
}

/* How many events, from the one at `first`, are opened together. */
static inline unsigned events_in_group(const struct event_list *list, unsigned first)
{
    const unsigned group = list->events[first].group;
    unsigned end = first + 1;

    while (group != 0 && end < list->count && list->events[end].group == group)
        end++;
    return end - first;
}

/* Opens checked events as a stopped group. A refused one keeps its place in a reading. */
static inline int events_open_group(struct group *group, const struct event *events, unsigned count,
                                    pid_t tid, enum group_reach reach)
{
    const struct event_code *codes[MAX_GROUP_EVENTS];

    for (unsigned i = 0; i < MAX_GROUP_EVENTS; i++)
        codes[i] = i < count && events[i].refusal == 0 ? &events[i].code : NULL;
    return pmcsdk_group_open(group, codes, count, tid, reach);
}
