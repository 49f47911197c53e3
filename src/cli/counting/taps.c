#include "src/cli/counting/taps.h"

#include "src/kern_iface/perf_access.h"
#include "src/kern_iface/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { RING_PAGES = 256, LARGEST_RECORD_BYTES = 128 };

/* Births, names and switches come by CPU, since a ring can have only one writer.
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

/* ---- Counts at switches ---- */

/* The attribute for this CPU's kind of core is the one that opens. */
static int add_to_cpu_group(struct cpu_tap *tap, int cpu, const struct event *event, unsigned place)
{
    int result = -ENOENT;

    for (unsigned pmu = 0; result != 0 && pmu < event->code.pmus; pmu++) {
        struct perf_event_attr attr;

        pmcsdk_group_describe(&attr, &event->code.attrs[pmu], REACH_THREAD_AFAR, false);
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

static int tap_cpus(struct taps *taps)
{
    struct perf_event_attr attr = software_event(PERF_COUNT_SW_DUMMY);
    const int cpus = get_nprocs_conf();

    taps->cpus = ARENA_NEW(&taps->arena, struct cpu_tap, (size_t)cpus);
    int result = taps->cpus != NULL ? 0 : -ENOMEM;

    attr.inherit = attr.enable_on_exec = attr.sample_id_all = 1;
    attr.comm = attr.task = attr.context_switch = 1;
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
}

/* Makes do with less where locked memory is short. */
static int map_rings(struct taps *taps)
{
    int result = -ENOBUFS;

    for (unsigned pages = RING_PAGES; result == -ENOBUFS && pages != 0; pages /= 2) {
        unmap_rings(taps);
        result = 0;
        for (unsigned i = 0; result == 0 && i < taps->cpu_count; i++)
            result = pmcsdk_perf_map(&taps->cpus[i].owner, pages, &taps->cpus[i].ring);
    }
    return result;
}

static int watch_rings(struct taps *taps)
{
    taps->ready_fd = epoll_create1(EPOLL_CLOEXEC);
    int result = taps->ready_fd >= 0 ? 0 : -1;

    for (unsigned i = 0; result == 0 && i < taps->cpu_count; i++)
        result = epoll_ctl(taps->ready_fd, EPOLL_CTL_ADD, taps->cpus[i].owner.fd,
                           &(struct epoll_event){.events = EPOLLIN});
    return result == 0 ? 0 : -errno;
}

int taps_open(struct taps *taps, struct run *run, struct error *error)
{
    struct error why;
    int result = pmcsdk_perf_check(true, &why);

    if (result == 0)
        result = pmcsdk_perf_explain(tap_cpus(taps), &why);
    if (result == 0)
        result = pmcsdk_perf_explain(map_rings(taps), &why);
    if (result == 0)
        result = pmcsdk_perf_explain(watch_rings(taps), &why);
    if (result != 0)
        return pmcsdk_fail(error, -result, "cannot see the command's switches: %s", why.text);
    open_cpu_groups(taps, run);
    return 0;
}

void taps_close(struct taps *taps)
{
    close_cpu_groups(taps);
    unmap_rings(taps);
    for (unsigned i = 0; i < taps->cpu_count; i++)
        pmcsdk_perf_close(&taps->cpus[i].owner, false);
    if (taps->ready_fd > 0)
        close(taps->ready_fd);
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
    } else if (record->type == PERF_RECORD_FORK) {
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

static void drain_cpu(struct taps *taps, struct cpu_tap *tap, struct buffer *notices)
{
    /* A busy machine could fill it as fast as it is read. */
    uint64_t left_bytes = tap->ring->data_size;

    for (struct ring_record record; left_bytes != 0 && perf_ring_peek(tap->ring, &record);) {
        struct notice notice = {.number = taps->notices++, .type = record.type};
        const uint64_t lost = ring_losses(&record);

        taps->lost += lost;
        if (lost != 0)
            tap->has_before = tap->has_slice = false;
        else if (record.type == PERF_RECORD_SAMPLE)
            take_slice(taps, tap, &record);
        else if (take_notice(tap, &record, &notice))
            pmcsdk_buffer_add(notices, &notice, sizeof notice);
        left_bytes = excess(left_bytes, record.bytes);
        perf_ring_pop(tap->ring, &record);
    }
    taps->was_full |= left_bytes < LARGEST_RECORD_BYTES;
}

void taps_drain(struct taps *taps, struct buffer *notices)
{
    for (unsigned i = 0; i < taps->cpu_count; i++)
        drain_cpu(taps, &taps->cpus[i], notices);
}
