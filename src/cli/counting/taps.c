#include "src/cli/counting/taps.h"

#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>

enum { CPU_RING_PAGES = 256, COUNTER_RING_PAGES = 16, MAX_SLICED = MAX_GROUP_EVENTS - 1 };

/* Births, names, exits and switches come by CPU, since a ring can have only one writer.
 *
 * The counts at a switch are read from a group that covers the whole CPU: before Linux 6.12, one
 * that follows threads cannot be both inherited and read by a sample. What that group gained since
 * the last switch belongs to the thread that is leaving. */
struct cpu_tap {
    struct perf_handle owner;
    struct perf_event_mmap_page *ring;
    struct perf_handle group[MAX_GROUP_EVENTS];
    bool has_before, has_slice;
    pid_t slice_tid;
    struct timed_count before[MAX_SLICED], slice[MAX_SLICED];
};

/* A thread that exits writes to the counters of every CPU, under a lock that each counter has. So
 * each needs a ring of its own. */
struct counter_tap {
    const struct perf_handle *counter;
    struct perf_event_mmap_page *ring;
    unsigned event;
};

static struct perf_event_attr software_event(uint64_t config)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .disabled = 1,
        .exclude_kernel = config == PERF_COUNT_SW_DUMMY,
        .exclude_hv = 1,
    };
}

static void use_our_clock(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr->use_clockid = 1;
    attr->clockid = CLOCK_MONOTONIC;
}

/* ---- Counts at exits ---- */

static void tap_groups(struct taps *taps, const struct counted_thread *on_cpu)
{
    unsigned first = 0;

    for (unsigned i = 0; i < on_cpu->group_count; first += on_cpu->groups[i++].count) {
        const struct group *group = &on_cpu->groups[i];

        for (unsigned chain = 0; chain < group->chain_count; chain++)
            for (unsigned place = 0; place < group->chains[chain].length; place++)
                taps->counters[taps->counter_count++] = (struct counter_tap){
                    &group->chains[chain].handles[place], NULL, first + group->members[place]};
    }
}

/* The run's list, with a clock at its end, and each thread's part reported. */
static int list_for_exits(const struct event_list *asked, struct event_list *list,
                          struct error *error)
{
    if (asked->count == MAX_EVENTS)
        return pmcsdk_fail(error, EINVAL, "--exits takes at most %d events", MAX_EVENTS - 1);
    *list = *asked;
    const int result = pmcsdk_event_parse("task-clock", &list->events[list->count++], error);
    for (unsigned i = 0; i < list->count; i++)
        for (unsigned pmu = 0; pmu < list->events[i].code.pmus; pmu++)
            list->events[i].code.attrs[pmu].inherit_stat = 1;
    return result;
}

/* When one thread follows another on a CPU, the kernel swaps their counts, and garbles for how long
 * those of the other CPUs were enabled. How long they ran stays right, and the clock always runs.
 */
void taps_mend_times(const struct run *run, struct timed_count counts[MAX_EVENTS])
{
    const struct event_list *list = run->list;

    for (unsigned first = 0, size; run->with_exits && first < list->count; first += size) {
        bool may_wait = false;

        size = events_in_group(list, first);
        for (unsigned i = first; i < first + size; i++)
            may_wait |= list->events[i].refusal == 0 && list->events[i].code.cores[0] != 0;
        for (unsigned i = first; i < first + size; i++)
            counts[i].enabled_ns = counts[may_wait ? list->count : i].running_ns;
    }
}

static int open_set_for_exits(struct taps *taps, struct counter_set *set, const struct run *run,
                              struct error *error)
{
    struct event_list *list = ARENA_NEW(&taps->arena, struct event_list, 1);
    int result = list != NULL ? list_for_exits(run->list, list, error)
                              : pmcsdk_fail(error, ENOMEM, "out of memory for the counters");

    if (result == 0)
        result = pmcsdk_set_open_by_cpu(set, list, sys_gettid(), get_nprocs_conf(), REACH_COMMAND,
                                        error);
    if (result != 0)
        return result;
    taps->counters = ARENA_NEW(&taps->arena, struct counter_tap, 1 + set->descriptors);
    if (taps->counters == NULL)
        return pmcsdk_fail(error, ENOMEM, "out of memory for the counters");
    for (const struct counted_thread *on_cpu = set->threads; on_cpu != NULL; on_cpu = on_cpu->next)
        tap_groups(taps, on_cpu);
    return 0;
}

/* ---- Counts at switches ---- */

/* The attribute for this CPU's kind of core is the one that opens. */
static int add_to_cpu_group(struct cpu_tap *tap, int cpu, const struct event *event, unsigned place)
{
    int result = -ENOENT;

    for (unsigned pmu = 0; result != 0 && pmu < event->code.pmus; pmu++) {
        struct perf_event_attr attr;

        pmcsdk_group_describe(&attr, &event->code.attrs[pmu], REACH_THREAD, false);
        attr.remove_on_exec = attr.inherit_stat = 0;
        if (attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_TASK_CLOCK)
            attr.config = PERF_COUNT_SW_CPU_CLOCK;
        use_our_clock(&attr);
        result = pmcsdk_perf_open(&tap->group[1 + place], &attr, -1, cpu, tap->group[0].fd, 0);
    }
    return result;
}

static int open_cpu_group(const struct taps *taps, struct cpu_tap *tap, int cpu,
                          const struct event_list *list)
{
    struct perf_event_attr leader = software_event(PERF_COUNT_SW_CONTEXT_SWITCHES);

    leader.sample_period = 1;
    leader.sample_type = PERF_SAMPLE_READ;
    leader.read_format =
        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    use_our_clock(&leader);
    int result = pmcsdk_perf_open(&tap->group[0], &leader, -1, cpu, -1, 0);
    for (unsigned i = 0; result == 0 && i < taps->sliced_count; i++)
        result = add_to_cpu_group(tap, cpu, &list->events[taps->sliced[i]], i);
    if (result == 0)
        result = pmcsdk_perf_control(&tap->group[0], PERF_EVENT_IOC_SET_OUTPUT,
                                     (uintptr_t)tap->owner.fd);
    return result != 0 ? result : pmcsdk_perf_control(&tap->group[0], PERF_EVENT_IOC_ENABLE, 0);
}

static void close_cpu_groups(struct taps *taps)
{
    for (unsigned cpu = 0; cpu < taps->cpu_count; cpu++)
        for (unsigned i = MAX_GROUP_EVENTS; i-- > 0;)
            pmcsdk_perf_close(&taps->cpus[cpu].group[i], false);
    taps->sliced_count = 0;
}

static void choose_sliced(struct taps *taps, struct run *run)
{
    for (unsigned i = 0; i < run->list->count; i++) {
        const struct event *event = &run->list->events[i];

        if (event->refusal != 0 || event->kind != EVENT_PERF)
            continue;
        if (taps->sliced_count == MAX_SLICED) {
            pmcsdk_fail(next_note(run), 0, "switches have the counts of the first %d events only",
                        MAX_SLICED);
            return;
        }
        taps->sliced[taps->sliced_count++] = i;
    }
}

static void open_cpu_groups(struct taps *taps, struct run *run)
{
    int result = 0;

    choose_sliced(taps, run);
    for (unsigned cpu = 0; result == 0 && taps->sliced_count != 0 && cpu < taps->cpu_count; cpu++) {
        result = open_cpu_group(taps, &taps->cpus[cpu], (int)cpu, run->list);
        result = result == -ENODEV ? 0 : result; /* it is offline */
    }
    if (result == 0)
        return;
    close_cpu_groups(taps);
    if (result == -EACCES || result == -EPERM)
        pmcsdk_fail(next_note(run), 0,
                    "switches have their times but no counts, which need privilege; run 'sysctl "
                    "kernel.perf_event_paranoid=0', or grant CAP_PERFMON");
    else
        pmcsdk_fail(next_note(run), 0,
                    "switches have their times but no counts, because the events cannot be one "
                    "group on every CPU (%s); count fewer",
                    pmcsdk_errno_text(-result));
}

/* ---- Opening ---- */

static bool needs_switches(const struct run *run)
{
    bool needs = run->with_switches;

    for (unsigned i = 0; i < run->list->count; i++)
        needs |= run->list->events[i].kind == EVENT_RUSAGE;
    return needs;
}

static int tap_cpus(struct taps *taps, const struct run *run)
{
    struct perf_event_attr attr = software_event(PERF_COUNT_SW_DUMMY);
    const int cpus = get_nprocs_conf();

    taps->cpus = ARENA_NEW(&taps->arena, struct cpu_tap, (size_t)cpus);
    /* If the command inherited every event, the kernel might swap its copies for the originals. */
    int result =
        taps->cpus != NULL ? pmcsdk_perf_open(&taps->anchor, &attr, 0, -1, -1, 0) : -ENOMEM;

    attr.inherit = attr.enable_on_exec = attr.comm = attr.task = attr.sample_id_all = 1;
    attr.context_switch = needs_switches(run);
    use_our_clock(&attr);
    for (int cpu = 0; result == 0 && cpu < cpus; cpu++)
        result = pmcsdk_perf_open(&taps->cpus[taps->cpu_count++].owner, &attr, 0, cpu, -1, 0);
    return result;
}

static void unmap_rings(struct taps *taps)
{
    for (unsigned i = 0; i < taps->cpu_count; i++) {
        pmcsdk_perf_unmap(taps->cpus[i].ring);
        taps->cpus[i].ring = NULL;
    }
    for (unsigned i = 0; i < taps->counter_count; i++) {
        pmcsdk_perf_unmap(taps->counters[i].ring);
        taps->counters[i].ring = NULL;
    }
}

/* Makes do with less where locked memory is short. */
static int map_rings(struct taps *taps)
{
    int result = -ENOBUFS;

    for (unsigned pages = CPU_RING_PAGES; result == -ENOBUFS && pages != 0; pages /= 2) {
        const unsigned fewer = (unsigned)max_u64(1, pages * COUNTER_RING_PAGES / CPU_RING_PAGES);

        unmap_rings(taps);
        result = 0;
        for (unsigned i = 0; result == 0 && i < taps->cpu_count; i++)
            result = pmcsdk_perf_map(&taps->cpus[i].owner, pages, &taps->cpus[i].ring);
        for (unsigned i = 0; result == 0 && i < taps->counter_count; i++)
            result = pmcsdk_perf_map(taps->counters[i].counter, fewer, &taps->counters[i].ring);
    }
    return result;
}

int taps_open(struct taps *taps, struct counter_set *set, struct run *run, struct error *error)
{
    struct error why;
    int result = pmcsdk_perf_check(true, &why);

    if (result == 0 && run->with_exits)
        result = open_set_for_exits(taps, set, run, &why);
    else if (result == 0)
        result = pmcsdk_set_open(set, run->list, sys_gettid(), REACH_COMMAND, &why);
    if (result == 0)
        result = pmcsdk_perf_explain(tap_cpus(taps, run), &why);
    if (result == 0)
        result = pmcsdk_perf_explain(map_rings(taps), &why);
    if (result != 0)
        return pmcsdk_fail(error, -result, "cannot follow the command's threads: %s", why.text);
    if (run->with_switches)
        open_cpu_groups(taps, run);
    return 0;
}

void taps_close(struct taps *taps)
{
    close_cpu_groups(taps);
    unmap_rings(taps);
    for (unsigned i = 0; i < taps->cpu_count; i++)
        pmcsdk_perf_close(&taps->cpus[i].owner, false);
    pmcsdk_perf_close(&taps->anchor, false);
    pmcsdk_arena_clear(&taps->arena);
}

/* ---- Reading. perf_event_open(2) has the fields of each record. ---- */

static void take_pair(struct ring_record *record, pid_t *first, pid_t *second)
{
    const union {
        uint64_t word;
        pid_t halves[2];
    } pair = {ring_word(record)};

    *first = pair.halves[0];
    *second = pair.halves[1];
}

static void take_slice(const struct taps *taps, struct cpu_tap *tap, struct ring_record *record)
{
    pid_t pid = 0;

    take_pair(record, &pid, &tap->slice_tid);
    (void)ring_word(record); /* the time */
    (void)ring_word(record); /* how many counts follow */
    const uint64_t enabled_ns = ring_word(record), running_ns = ring_word(record);
    (void)ring_word(record); /* the leader's */
    for (unsigned i = 0; i < taps->sliced_count; i++) {
        const struct timed_count now = {ring_word(record), enabled_ns, running_ns};
        const uint64_t slice_ns = now.enabled_ns - tap->before[i].enabled_ns;

        /* A group that was off the PMU missed switches too, so its gain is not this thread's. */
        if (now.running_ns - tap->before[i].running_ns != slice_ns)
            tap->has_before = false;
        tap->slice[i] = (struct timed_count){now.value - tap->before[i].value, slice_ns, slice_ns};
        tap->before[i] = now;
    }
    tap->has_slice = tap->has_before;
    tap->has_before = true;
}

static void take_name(struct ring_record *record, struct notice *notice)
{
    enum { TRAILER_BYTES = 16 };

    take_pair(record, &notice->pid, &notice->tid);
    for (size_t at = 0; record->left_bytes > TRAILER_BYTES; at += sizeof(uint64_t)) {
        const uint64_t word = ring_word(record);

        if (at < sizeof notice->name)
            memcpy(notice->name + at, &word, sizeof word);
    }
    notice->name[sizeof notice->name - 1] = '\0';
    (void)ring_word(record); /* the thread that did it */
}

/* False for a record that is no notice. */
static bool take_notice(struct cpu_tap *tap, struct ring_record *record, struct notice *notice)
{
    pid_t parent = 0;

    if (record->type == PERF_RECORD_COMM) {
        take_name(record, notice);
    } else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        take_pair(record, &notice->pid, &parent);
        take_pair(record, &notice->tid, &notice->parent_tid);
    } else if (record->type == PERF_RECORD_SWITCH) {
        take_pair(record, &notice->pid, &notice->tid);
        notice->leaves = (record->misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
        notice->preempted = (record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0;
        /* The kernel takes the sample just before it tells of the switch. */
        notice->has_slice = notice->leaves && tap->has_slice && tap->slice_tid == notice->tid;
        memcpy(notice->slice, tap->slice, sizeof tap->slice);
        tap->has_slice = false;
    } else {
        return false;
    }
    notice->time_ns = ring_word(record);
    return true;
}

static void drain_cpu(struct taps *taps, struct cpu_tap *tap, const struct tap_reader *reader)
{
    /* A busy machine could fill it as fast as it is read. */
    uint64_t left_bytes = tap->ring->data_size;

    for (struct ring_record record; left_bytes != 0 && ring_peek(tap->ring, &record);) {
        struct notice notice = {.number = taps->notices++, .type = record.type};
        const uint64_t lost = ring_losses(&record);

        taps->lost += lost;
        if (lost != 0)
            tap->has_before = tap->has_slice = false;
        else if (record.type == PERF_RECORD_SAMPLE)
            take_slice(taps, tap, &record);
        else if (take_notice(tap, &record, &notice))
            reader->notice(&notice, reader->argument);
        left_bytes = excess(left_bytes, record.bytes);
        ring_pop(tap->ring, &record);
    }
}

static void take_last_count(const struct counter_tap *tap, struct ring_record *record,
                            const struct tap_reader *reader)
{
    pid_t pid = 0, tid = 0;

    take_pair(record, &pid, &tid);
    (void)ring_word(record); /* how many of its group are left */
    const uint64_t enabled_ns = ring_word(record), running_ns = ring_word(record);
    while (record->left_bytes != 0) {
        const struct timed_count count = {ring_word(record), enabled_ns, running_ns};

        if (ring_word(record) == tap->counter->id)
            reader->last_count(tid, tap->event, count, reader->argument);
    }
}

void taps_drain(struct taps *taps, const struct tap_reader *reader)
{
    for (unsigned i = 0; i < taps->cpu_count; i++)
        drain_cpu(taps, &taps->cpus[i], reader);
    for (unsigned i = 0; i < taps->counter_count; i++) {
        const struct counter_tap *tap = &taps->counters[i];

        for (struct ring_record record; ring_peek(tap->ring, &record);) {
            if (record.type == PERF_RECORD_READ)
                take_last_count(tap, &record, reader);
            else
                taps->lost += ring_losses(&record);
            ring_pop(tap->ring, &record);
        }
    }
}
