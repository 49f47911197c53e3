#include "src/capture/event_samples.h"

#include "src/capture/sample_taking.h"
#include "src/kern_iface/peek.h"
#include "src/kern_iface/perf_ring.h"

#include <linux/hw_breakpoint.h>

/* So many handlers in a row that have themselves overflowed the event: the host would starve. */
enum { STARVING_STREAK = 16, STARVING_FACTOR = 4 };

static uint32_t throttled_events; /* a bit for each */

static unsigned event_count(void)
{
    return LOAD(pmcsdk_capture.plan.event_count, RELAXED);
}

void pmcsdk_event_samples_begin(struct thread_state *self)
{
    for (struct thread_event *event = self->events; event < self->events + event_count(); event++)
        if (sampler_is_open_here(&event->sampler))
            event->host_end = perf_ring_head(event->sampler.ring);
}

static bool has_hosts_records(const struct thread_event *event)
{
    const volatile struct perf_event_mmap_page *ring = event->sampler.ring;
    return (int32_t)(event->host_end - (uint32_t)ring->data_tail) > 0;
}

/* A record has the signal's stack unless it has waited, while the signal was blocked or behind
 * another record. The call that unblocks a signal is where such a one arrives. */
static bool has_stack_of_signal(const struct sampler_record *record, const ucontext_t *context,
                                bool is_first)
{
    const uintptr_t pc = arch_context_register(context, ARCH_PC);

    return record->in_kernel || record->ip / ARCH_MODES == pc / ARCH_MODES ||
           (is_first && !arch_came_from_kernel(context, pmcsdk_page_is_readable));
}

/* Where the event happened, if the signal's own address is not that; or 0. */
static uint64_t leaf_of_record(const struct event *event, const struct sampler_record *record,
                               const ucontext_t *context)
{
    const struct perf_event_attr *attr = &event->code.attrs[0];

    if (record->in_kernel)
        return 0;
    if (ARCH_WATCH_IS_LATE && attr->type == PERF_TYPE_BREAKPOINT &&
        attr->bp_type != HW_BREAKPOINT_X)
        return record->ip - 1;
    return context == NULL || record->exact_ip ? record->ip : 0;
}

/* Each place becomes one sample without callers, in the scope and the labels of `source`. */
static void take_branches(struct thread_state *self, const struct sampler_record *record,
                          const struct sample *source)
{
    for (unsigned i = 0; i < record->branch_count; i++) {
        uint64_t counts[BRANCH_VIEWS] = {0};
        unsigned first = 0;

        while (record->branches[first] != record->branches[i])
            first++;
        for (unsigned other = i; first == i && other < record->branch_count; other++) {
            const bool is_same = record->branches[other] == record->branches[i];

            counts[BRANCHES_TAKEN] += is_same;
            counts[BRANCHES_MISPREDICTED] += is_same & record->mispredicted >> other;
        }
        for (unsigned view = 0; view < BRANCH_VIEWS && counts[view] != 0; view++) {
            const struct sample sample = {.ticks = source->ticks,
                                          .weight = counts[view],
                                          .thread_name = source->thread_name,
                                          .scope_path = source->scope_path,
                                          .label_bytes = source->label_bytes,
                                          .depth = 1,
                                          .event = (uint8_t)(source->event + 1 + view),
                                          .stop = UNWIND_ROOT,
                                          .source = FROM_COUNTER};

            if (!pmcsdk_queue_sample(self, &sample, &record->branches[i],
                                     self->context.labels.text))
                PMCSDK_ADD_(self->events[sample.event].dropped, 1);
        }
    }
}

static void take_records(struct thread_state *self, unsigned index, const ucontext_t *context)
{
    const struct event *asked = &pmcsdk_capture.plan.events[index];
    struct thread_event *event = &self->events[index];
    struct sampler_record record;

    for (bool is_first = true;
         has_hosts_records(event) &&
         pmcsdk_sampler_next(&event->sampler, &record, self->kernel_frames, MAX_KERNEL_FRAMES);
         is_first = false) {
        if (!range_admits(asked->code_range, record.ip) ||
            !range_admits(asked->data_range, record.address)) {
            PMCSDK_ADD_(event->left_out, record.period);
            continue;
        }
        const ucontext_t *own = has_stack_of_signal(&record, context, is_first) ? context : NULL;
        struct sample sample = {
            .weight = record.period,
            .address = asked->keeps_address ? record.address : 0,
            .leaf = leaf_of_record(asked, &record, own),
            .latency = (uint16_t)min_u64(record.latency, UINT16_MAX),
            .kernel_depth = (uint8_t)record.kernel_depth,
            .event = (uint8_t)index,
            .source = FROM_COUNTER,
        };
        if (sample.weight == 0)
            continue;
        pmcsdk_take_sample(self, &sample, own);
        if (index + BRANCH_VIEWS < event_count())
            take_branches(self, &record, &sample);
    }
}

/* We touch each page only once, so faults cannot go on for ever; a clock or a core's counter can.
 */
static void discard_own_records(struct thread_event *event, const struct event *asked)
{
    struct sampler_record record;
    uint64_t weight = 0;

    while (pmcsdk_sampler_next(&event->sampler, &record, NULL, 0))
        weight += record.period;
    PMCSDK_ADD_(event->left_out, weight);
    PMCSDK_ADD_(event->dropped, event->sampler.lost);
    if (event->sampler.throttles != 0)
        FETCH_OR(throttled_events, 1U << (asked - pmcsdk_capture.plan.events), RELAXED);
    event->sampler.lost = event->sampler.throttles = 0;

    event->own_streak = weight != 0 ? event->own_streak + 1 : 0;
    if (event->own_streak < STARVING_STREAK || event->sampler.fixed_period == 0 ||
        (asked->code.cores[0] == 0 && asked->unit[0] == '\0'))
        return;
    event->own_streak = 0;
    event->sampler.fixed_period *= STARVING_FACTOR;
    for (unsigned i = 0; i < asked->code.pmus; i++)
        pmcsdk_perf_control(&event->sampler.handles[i], PERF_EVENT_IOC_PERIOD,
                            (uintptr_t)&event->sampler.fixed_period);
}

void pmcsdk_event_samples_take(struct thread_state *self, const ucontext_t *context)
{
    for (unsigned i = 0; i < event_count(); i++)
        if (sampler_is_open_here(&self->events[i].sampler))
            take_records(self, i, context);
    for (unsigned i = 0; i < event_count(); i++)
        if (sampler_is_open_here(&self->events[i].sampler))
            discard_own_records(&self->events[i], &pmcsdk_capture.plan.events[i]);
}

bool pmcsdk_event_samples_rang(const struct thread_state *self, const siginfo_t *info)
{
    for (unsigned i = 0; i < MAX_SAMPLED_EVENTS; i++)
        if (pmcsdk_sampler_rang(&self->events[i].sampler, info) ||
            (self->events[i].former_fd != 0 && self->events[i].former_fd == info->si_fd))
            return true;
    return false;
}

uint32_t pmcsdk_event_samples_take_throttled(void)
{
    return EXCHANGE(throttled_events, 0, RELAXED);
}
