#include "src/kern_iface/perf_group.h"

#include <errno.h>
#include <pmcsdk/counters_page.h>
#include <sys/resource.h>

#define SAME_PLACE(field)                                                                          \
    _Static_assert(offsetof(struct pmcsdk_inline_page, field) ==                                   \
                       offsetof(struct perf_event_mmap_page, field),                               \
                   "the public header's copy of perf's page is wrong")
SAME_PLACE(lock);
SAME_PLACE(index);
SAME_PLACE(offset);
SAME_PLACE(time_enabled);
SAME_PLACE(time_running);
SAME_PLACE(pmc_width);

/* What read() gives for a chain. */
struct chain_data {
    uint64_t length, enabled_ns, running_ns;
    struct {
        uint64_t value, id;
    } members[MAX_GROUP_EVENTS];
};

void pmcsdk_group_describe(struct perf_event_attr *attr, const struct perf_event_attr *asked,
                           enum group_reach reach, bool leads)
{
    copy_attr(attr, asked);
    attr->sample_period = attr->sample_type = 0;
    attr->freq = attr->precise_ip = 0;
    attr->read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED |
                        PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr->disabled = leads;
    attr->pinned = attr->pinned && leads;
    attr->inherit = reach == REACH_THREADS || reach == REACH_COMMAND;
    attr->inherit_thread = reach == REACH_THREADS;
    attr->enable_on_exec = reach == REACH_COMMAND && leads;
    attr->remove_on_exec = reach == REACH_THREAD || reach == REACH_THREADS;
}

static bool is_perf(const struct event_code *code)
{
    return code != NULL && code->tally == TALLY_PERF;
}

static bool have_same_cores(const struct event_code *a, const struct event_code *b)
{
    bool same = a->pmus == b->pmus;

    for (unsigned i = 0; same && i < a->pmus; i++)
        same = a->cores[i] == b->cores[i];
    return same;
}

/* Puts the members that need a core's counter first, so that one of them leads: `slots`, if it is
 * there. Returns how many places a chain has, or -errno. */
static int arrange(struct group *group, const struct event_code *const *codes)
{
    unsigned length = 0;

    for (unsigned i = 0; i < group->count; i++) {
        group->tallies[i] = (uint8_t)(codes[i] != NULL ? codes[i]->tally : TALLY_PERF);
        if (!is_perf(codes[i]) || codes[i]->cores[0] == 0)
            continue;
        if (length != 0 && !have_same_cores(codes[i], codes[group->members[0]]))
            return -EXDEV;
        group->members[length++] = (uint8_t)i;
        if (topdown_role_of(&codes[i]->attrs[0]) == TOPDOWN_SLOTS) {
            group->members[length - 1] = group->members[0];
            group->members[0] = (uint8_t)i;
        }
    }
    for (unsigned i = 0; i < group->count; i++)
        if (is_perf(codes[i]) && codes[i]->cores[0] == 0)
            group->members[length++] = (uint8_t)i;
    group->chain_count = length != 0 ? codes[group->members[0]]->pmus : 0;
    return (int)length;
}

/* A software event joins every chain. Only one chain runs at a time, so their sum is right. */
static int extend_chain(struct group_chain *chain, unsigned pmu, const struct event_code *code,
                        pid_t tid, enum group_reach reach)
{
    const bool leads = chain->length == 0;
    struct perf_event_attr attr;

    pmcsdk_group_describe(&attr, &code->attrs[pmu < code->pmus ? pmu : 0], reach, leads);
    if (reach == REACH_THREAD)
        attr.config1 |= code->user_read_config1;
    const int result = pmcsdk_perf_open(&chain->handles[chain->length], &attr, tid, -1,
                                        leads ? -1 : chain->handles[0].fd, 0);
    chain->length += result == 0;
    return result;
}

static void drop_pages(struct group *group, bool inherited)
{
    for (unsigned i = 0; i < MAX_GROUP_EVENTS; i++) {
        if (!inherited)
            pmcsdk_perf_unmap(group->pages[i]);
        group->pages[i] = NULL;
    }
}

/* The pages are worth having only if they spare every read(). Without them, all still works. */
static void map_pages(struct group *group)
{
    const struct group_chain *chain = &group->chains[0];

    for (unsigned i = 0; i < chain->length; i++) {
        if (pmcsdk_perf_map(&chain->handles[i], 0, &group->pages[i]) != 0 ||
            !group->pages[i]->cap_user_rdpmc) {
            drop_pages(group, false);
            return;
        }
    }
}

int pmcsdk_group_open(struct group *group, const struct event_code *const *codes, unsigned count,
                      pid_t tid, enum group_reach reach)
{
    if (count > MAX_GROUP_EVENTS)
        return -E2BIG;
    group->count = count;
    group->generation = pmcsdk_fork_generation();
    const int length = arrange(group, codes);
    int result = length < 0 ? length : 0;

    for (unsigned pmu = 0; pmu < group->chain_count; pmu++)
        for (int i = 0; result == 0 && i < length; i++)
            result = extend_chain(&group->chains[pmu], pmu, codes[group->members[i]], tid, reach);
    if (result != 0)
        pmcsdk_group_close(group);
    else if (reach == REACH_THREAD && group->chain_count == 1 &&
             topdown_role_of(&codes[group->members[0]]->attrs[0]) != TOPDOWN_SLOTS &&
             codes[group->members[length - 1]]->cores[0] != 0)
        map_pages(group);
    return result;
}

static bool is_open_here(const struct group *group)
{
    return group->generation != 0 && group->generation == pmcsdk_fork_generation();
}

int pmcsdk_group_run(const struct group *group, bool running)
{
    int result = is_open_here(group) ? 0 : -EBADF;

    for (unsigned i = 0; result == 0 && i < group->chain_count; i++)
        result = pmcsdk_perf_control(&group->chains[i].handles[0],
                                     running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    return result;
}

/* ---- Reading ---- */

static void clear(struct group_reading *reading)
{
    for (unsigned i = 0; i < MAX_GROUP_EVENTS; i++)
        reading->values[i] = 0;
    reading->enabled_ns = reading->running_ns = 0;
}

static int add_chain(const struct group *group, const struct group_chain *chain,
                     struct group_reading *reading)
{
    struct chain_data data;
    const long bytes = pmcsdk_perf_read(&chain->handles[0], &data, sizeof data);

    if (bytes <= 0)
        return bytes < 0 ? (int)bytes : -EBUSY; /* it is pinned, and has lost its counter */
    if (data.length != chain->length || data.members[0].id != chain->handles[0].id)
        return -EBADF;
    for (unsigned i = 0; i < chain->length; i++)
        reading->values[group->members[i]] += data.members[i].value;
    /* The kinds of core take turns: each is enabled all the time, and runs for its part. */
    reading->enabled_ns = max_u64(reading->enabled_ns, data.enabled_ns);
    reading->running_ns += data.running_ns;
    return 0;
}

int pmcsdk_group_read_afar(const struct group *group, struct group_reading *reading)
{
    int result = is_open_here(group) ? 0 : -EBADF;

    clear(reading);
    for (unsigned i = 0; result == 0 && i < group->chain_count; i++)
        result = add_chain(group, &group->chains[i], reading);
    return result;
}

/* The recipe is in <linux/perf_event.h>. */
static uint64_t ns_since_update(const volatile struct perf_event_mmap_page *page)
{
    const unsigned shift = page->time_shift;
    uint64_t ticks = pmcsdk_inline_ticks();

    if (page->cap_user_time_short)
        ticks = page->time_cycles + ((ticks - page->time_cycles) & page->time_mask);
    return page->time_offset + (ticks >> shift) * page->time_mult +
           (((ticks & ((UINT64_C(1) << shift) - 1)) * page->time_mult) >> shift);
}

/* False if a counter is off the PMU, or has been and the page cannot tell the time. The kernel
 * updates the leader's page whenever it moves the group, so that lock covers every member. */
static bool read_pages(const struct group *group, struct group_reading *reading)
{
    const volatile struct perf_event_mmap_page *leader = group->pages[0];
    const uint32_t lock = leader->lock;

    clear(reading);
    for (unsigned i = 0; i < group->chains[0].length; i++)
        if (!pmcsdk_inline_page_count((const volatile struct pmcsdk_inline_page *)group->pages[i],
                                      false, &reading->values[group->members[i]]))
            return false;
    const uint64_t since_ns = leader->cap_user_time ? ns_since_update(leader) : 0;
    reading->enabled_ns = leader->time_enabled + since_ns;
    reading->running_ns = leader->time_running + since_ns;
    return (leader->cap_user_time || reading->enabled_ns == reading->running_ns) &&
           leader->lock == lock;
}

struct switches pmcsdk_switches(bool of_process)
{
    /* The kernel's struct rusage, which is not libc's where time_t is wider than a long. */
    struct {
        unsigned long others[16], waits, preemptions;
    } usage;

    usage.waits = usage.preemptions = 0;
    SYS(getrusage, of_process ? RUSAGE_SELF : RUSAGE_THREAD, &usage);
    return (struct switches){usage.waits, usage.preemptions};
}

static void read_tallies(const struct group *group, struct group_reading *reading)
{
    struct switches switches = {0, 0};
    bool asked = false;

    for (unsigned i = 0; i < group->count; i++) {
        const enum tally tally = (enum tally)group->tallies[i];

        if (tally == TALLY_CPU_NS) {
            reading->values[i] = sys_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        } else if (counts_allocations(tally)) {
            reading->values[i] = allocations_tally(&pmcsdk_inline_heap_thread_1.counts, tally);
        } else if (tally != TALLY_PERF) {
            if (!asked)
                switches = pmcsdk_switches(false);
            asked = true;
            reading->values[i] = switches_tally(switches, tally);
        }
    }
}

int pmcsdk_group_read(const struct group *group, struct group_reading *reading)
{
    const bool done = group->pages[0] != NULL && is_open_here(group) && read_pages(group, reading);
    const int result = done ? 0 : pmcsdk_group_read_afar(group, reading);

    if (result == 0)
        read_tallies(group, reading);
    return result;
}

void pmcsdk_group_close(struct group *group)
{
    const bool inherited = !is_open_here(group);

    drop_pages(group, inherited);
    /* The leader goes last, or its members would each start counting alone. */
    for (unsigned i = 0; i < group->chain_count; i++)
        for (struct group_chain *chain = &group->chains[i]; chain->length != 0;)
            pmcsdk_perf_close(&chain->handles[--chain->length], inherited);
    group->count = group->chain_count = group->generation = 0;
}
