#include "src/capture/sample_taking.h"

#include "src/capture/deferred.h"
#include "src/kern_iface/sync.h"

#include <sys/prctl.h>

/* Between two readings of the thread's name. */
#define NAME_INTERVAL_NS (4 * NS_PER_MS)

static void copy_frames(uintptr_t *to, const uintptr_t *from, uint32_t depth)
{
    for (uint32_t i = 0; i < depth; i++)
        to[i] = from[i];
}

static void copy_kernel_frames(uint64_t *to, const struct thread_state *self,
                               const struct sample *sample)
{
    for (uint32_t i = 0; i < sample->kernel_depth; i++)
        to[i] = self->kernel_frames[i];
}

static void copy_labels(char *to, const char *from, const struct sample *sample)
{
    for (uint32_t i = 0; i < sample->label_bytes; i++)
        to[i] = from[i];
}

/* Other events come in bursts, and the rate may have been raised since the thread began. Otherwise
 * it keeps to the first pages of its ring. */
bool pmcsdk_queue_sample(struct thread_state *self, const struct sample *sample,
                         const uintptr_t *addresses, const char *labels)
{
    if (sample->event != plan_time_event(&pmcsdk_capture.plan) ||
        self->ring.capacity * sizeof(uint64_t) * pmcsdk_capture.plan.period_ns <
            RING_BYTES_PER_HZ * NS_PER_S)
        ring_grow_if_empty(&self->ring, self->ring_words);
    struct sample *record =
        ring_reserve(&self->ring, sizeof *sample + sample->kernel_depth * sizeof(uint64_t) +
                                      sample->depth * sizeof(uintptr_t) + sample->label_bytes);

    if (record != NULL) {
        uintptr_t *frames = (uintptr_t *)((uint64_t *)(record + 1) + sample->kernel_depth);

        *record = *sample;
        copy_kernel_frames((uint64_t *)(record + 1), self, sample);
        copy_frames(frames, addresses, sample->depth);
        copy_labels((char *)(frames + sample->depth), labels, sample);
        ring_commit(&self->ring);
    }
    /* Pairs with the collector, which clears `pending` and only then looks for the ring's end. */
    if (!EXCHANGE(self->pending, true, SEQ_CST)) {
        self->next_pending = LOAD(pmcsdk_capture.pending, RELAXED);
        while (!COMPARE_AND_SWAP(pmcsdk_capture.pending, &self->next_pending, self))
            continue;
    }
    if (ring_used(&self->ring) > self->ring.capacity / 4)
        pmcsdk_doorbell_ring();
    return record != NULL;
}

static bool queue(struct thread_state *self, struct sample *sample)
{
    sample->depth = (uint16_t)self->stack.depth;
    return pmcsdk_queue_sample(self, sample, self->stack.frames, self->context.labels.text);
}

static bool defer(struct thread_state *self, const struct sample *sample, const ucontext_t *context,
                  const struct unwind_cursor *cursor)
{
    const struct stopped_walk walk = {context, cursor, &self->stack, &self->bounds};
    const size_t bytes = pmcsdk_unfinished_bytes(&walk);
    struct deferred_sample *deferred = pmcsdk_deferred_claim(bytes);

    if (deferred == NULL)
        return false;
    deferred->thread = self;
    deferred->sample = *sample;
    copy_kernel_frames(deferred->kernel_frames, self, sample);
    copy_labels(deferred->labels, self->context.labels.text, sample);
    pmcsdk_unfinished_fill(&deferred->unfinished, &walk, bytes);

    /* Each sample is slow until the page is learnt; a complex frame stays slow, so it can wait. */
    if (pmcsdk_deferred_publish(deferred) > DEFERRED_SLOTS / 4 || sample->stop == UNWIND_UNLEARNT)
        pmcsdk_doorbell_ring();
    return true;
}

static void refresh_name(struct thread_state *self, const struct sample *sample)
{
    const bool is_time = sample->event == plan_time_event(&pmcsdk_capture.plan);

    self->ns_to_name = excess(self->ns_to_name, is_time ? sample->weight : NAME_INTERVAL_NS);
    if (self->ns_to_name == 0) {
        SYS(prctl, PR_GET_NAME, self->name.text);
        self->ns_to_name = NAME_INTERVAL_NS;
    }
}

static bool unwind_and_hand_on(struct thread_state *self, struct sample *sample,
                               const ucontext_t *context)
{
    struct unwind_cursor cursor = cursor_from_context(context);

    pmcsdk_live_view_open(&self->live, &self->bounds, cursor.sp);
    pmcsdk_sample_context_of(&self->scopes, cursor.sp, &self->context);
    sample->scope_path = self->context.scope_path;
    sample->slow_call = self->context.slow_call;
    sample->label_bytes = (uint16_t)self->context.labels.bytes;
    self->stack.depth = 0;
    sample->stop = (uint8_t)pmcsdk_unwind(pmcsdk_rules, &self->live.view, &cursor, &self->stack);
    return (can_be_finished((enum unwind_stop)sample->stop) &&
            defer(self, sample, context, &cursor)) ||
           queue(self, sample);
}

void pmcsdk_unwind_only(struct thread_state *self, const ucontext_t *context)
{
    struct unwind_cursor cursor = cursor_from_context(context);

    pmcsdk_live_view_open(&self->live, &self->bounds, cursor.sp);
    self->stack.depth = 0;
    pmcsdk_unwind(pmcsdk_rules, &self->live.view, &cursor, &self->stack);
}

void pmcsdk_take_sample(struct thread_state *self, struct sample *sample, const ucontext_t *context)
{
    refresh_name(self, sample);
    sample->ticks = pmcsdk_inline_ticks();
    sample->thread_name = self->name;
    if (context == NULL) {
        sample->stop = UNWIND_NO_RULE;
        self->stack.frames[0] = (uintptr_t)sample->leaf;
        self->stack.depth = sample->leaf != 0;
    }
    if (!(context != NULL ? unwind_and_hand_on(self, sample, context) : queue(self, sample)))
        PMCSDK_ADD_(self->events[sample->event].dropped, 1);
}
