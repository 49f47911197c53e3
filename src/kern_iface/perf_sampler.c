#include "src/kern_iface/perf_sampler.h"

#include "src/kern_iface/perf_ring.h"

#include <errno.h>

/* The handler drains the ring after each record, so it need only hold a burst: 100 plain records,
 * or 15 with the deepest kernel stack or with branches. */
enum { PLAIN_RING_PAGES = 1, STACK_RING_PAGES = 4 };

static void describe(struct perf_event_attr *attr, const struct perf_event_attr *asked)
{
    copy_attr(attr, asked);
    attr->sample_type |= PERF_SAMPLE_IP;
    /* Asked for its period, a software event ignores a fixed one and overflows every time. */
    if (attr->freq)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
    if (!attr->exclude_kernel) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_user = 1;
    }
    attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr->wakeup_events = 1; /* or Intel's precise events would be handed over in batches */
    attr->disabled = 1;
    attr->remove_on_exec = 1;
}

static int open_on_pmu(struct sampler *sampler, unsigned pmu, const struct event_code *code,
                       pid_t tid, int signo)
{
    struct perf_handle *handle = &sampler->handles[pmu];
    struct perf_event_attr attr;

    describe(&attr, &code->attrs[pmu]);
    const int result = pmcsdk_perf_open(handle, &attr, tid, -1, -1, signo);
    if (result != 0)
        return result;
    if (pmu != 0)
        return pmcsdk_perf_control(handle, PERF_EVENT_IOC_SET_OUTPUT,
                                   (uintptr_t)sampler->handles[0].fd);
    sampler->sample_type = attr.sample_type;
    sampler->fixed_period = attr.freq ? 0 : attr.sample_period;
    return pmcsdk_perf_map(handle,
                           attr.exclude_kernel && attr.branch_sample_type == 0 ? PLAIN_RING_PAGES
                                                                               : STACK_RING_PAGES,
                           &sampler->ring);
}

int pmcsdk_sampler_open(struct sampler *sampler, const struct event_code *code, pid_t tid,
                        int signo)
{
    sampler->lost = sampler->throttles = 0;
    sampler->generation = pmcsdk_fork_generation();
    int result = 0;

    for (unsigned pmu = 0; result == 0 && pmu < code->pmus; pmu++)
        result = open_on_pmu(sampler, pmu, code, tid, signo);
    if (result != 0)
        pmcsdk_sampler_close(sampler);
    return result;
}

/* Not PERF_EVENT_IOC_REFRESH, for the reason that perf_clock.c gives. */
int pmcsdk_sampler_start(const struct sampler *sampler)
{
    int result = sampler_is_open_here(sampler) ? 0 : -EBADF;

    for (unsigned i = 0; result == 0 && i < MAX_CORE_PMUS && sampler->handles[i].id != 0; i++)
        result = pmcsdk_perf_control(&sampler->handles[i], PERF_EVENT_IOC_ENABLE, 0);
    return result;
}

bool pmcsdk_sampler_rang(const struct sampler *sampler, const siginfo_t *info)
{
    for (unsigned i = 0; info->si_code == POLL_IN && i < MAX_CORE_PMUS; i++)
        if (sampler->handles[i].fd != 0 && sampler->handles[i].fd == info->si_fd)
            return true;
    return false;
}

/* ---- Records ---- */

static unsigned take_kernel_frames(struct ring_record *words, uint64_t *frames, unsigned capacity)
{
    bool in_kernel = false;
    unsigned depth = 0;

    for (uint64_t left = ring_word(words); left != 0 && words->left_bytes != 0; left--) {
        const uint64_t word = ring_word(words);

        if (word >= (uint64_t)PERF_CONTEXT_MAX)
            in_kernel = word == (uint64_t)PERF_CONTEXT_KERNEL;
        else if (in_kernel && depth < capacity)
            frames[depth++] = word;
    }
    return depth;
}

/* Hardware also records the return from the kernel, whose address is the upper half's or 0. */
static void take_branches(struct ring_record *words, struct sampler_record *record)
{
    for (uint64_t left = ring_word(words); left != 0 && words->left_bytes != 0; left--) {
        union {
            uint64_t words[3];
            struct perf_branch_entry is;
        } entry;

        for (size_t i = 0; i < COUNT_OF(entry.words); i++)
            entry.words[i] = ring_word(words);
        if ((int64_t)entry.is.from <= 0 || (uintptr_t)entry.is.from != entry.is.from ||
            record->branch_count == MAX_BRANCHES)
            continue;
        record->mispredicted |= (uint32_t)entry.is.mispred << record->branch_count;
        record->branches[record->branch_count++] = (uintptr_t)entry.is.from;
    }
}

/* The fields come in the order that perf_event_open(2) gives. */
static void take_sample(const struct sampler *sampler, struct ring_record *words,
                        struct sampler_record *record, uint64_t *frames, unsigned capacity)
{
    const uint64_t has = sampler->sample_type;

    record->in_kernel = (words->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    record->exact_ip = (words->misc & PERF_RECORD_MISC_EXACT_IP) != 0;
    record->ip = ring_word(words);
    record->address = has & PERF_SAMPLE_ADDR ? ring_word(words) : 0;
    record->period = has & PERF_SAMPLE_PERIOD ? ring_word(words) : sampler->fixed_period;
    record->kernel_depth =
        has & PERF_SAMPLE_CALLCHAIN ? take_kernel_frames(words, frames, capacity) : 0;
    record->branch_count = record->mispredicted = 0;
    if (has & PERF_SAMPLE_BRANCH_STACK)
        take_branches(words, record);
    record->latency = has & PERF_SAMPLE_WEIGHT ? ring_word(words) : 0;
}

bool pmcsdk_sampler_next(struct sampler *sampler, struct sampler_record *record,
                         uint64_t *kernel_frames, unsigned capacity)
{
    struct ring_record next;
    bool found = false;

    while (!found && sampler_is_open_here(sampler) && perf_ring_peek(sampler->ring, &next)) {
        found = next.type == PERF_RECORD_SAMPLE;
        if (found)
            take_sample(sampler, &next, record, kernel_frames, capacity);
        else
            sampler->lost += ring_losses(&next);
        sampler->throttles += next.type == PERF_RECORD_THROTTLE;
        perf_ring_pop(sampler->ring, &next);
    }
    return found;
}

int pmcsdk_sampler_total(const struct sampler *sampler, struct timed_count *total)
{
    total->value = total->enabled_ns = total->running_ns = 0;
    if (!sampler_is_open_here(sampler))
        return -EBADF;
    for (unsigned i = 0; i < MAX_CORE_PMUS && sampler->handles[i].id != 0; i++) {
        const struct perf_handle *handle = &sampler->handles[i];
        struct timed_count part = {0, 0, 0};
        const long bytes =
            pmcsdk_perf_is_ours(handle) ? SYS(read, handle->fd, &part, sizeof part) : -EBADF;

        if (bytes != sizeof part)
            return bytes < 0 ? (int)bytes : -EBUSY; /* it is pinned, and has lost its counter */
        /* The kinds of core take turns: each is enabled all the time, and runs for its part. */
        total->value += part.value;
        total->enabled_ns = max_u64(total->enabled_ns, part.enabled_ns);
        total->running_ns += part.running_ns;
    }
    return 0;
}

void pmcsdk_sampler_close(struct sampler *sampler)
{
    const bool inherited =
        sampler->generation != 0 && sampler->generation != pmcsdk_fork_generation();
    struct perf_event_mmap_page *ring = sampler->ring;

    sampler->ring = NULL;
    for (unsigned i = 0; i < MAX_CORE_PMUS; i++)
        pmcsdk_perf_close(&sampler->handles[i], inherited);
    if (!inherited)
        pmcsdk_perf_unmap(ring);
}
