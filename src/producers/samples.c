/* The samples that the signal handler has taken: of CPU time, and of perf's events. */
#include "src/capture/deferred.h"
#include "src/modules/address_map.h"
#include "src/producers/intake.h"
#include "src/unwind/learn.h"

static void drain_deferred(struct intake *intake)
{
    for (uint64_t slots = pmcsdk_deferred_take(); slots != 0; slots &= slots - 1) {
        const unsigned slot = (unsigned)__builtin_ctzll(slots);
        struct deferred_sample *deferred = pmcsdk_deferred_slot(slot);

        if (intake->open != NULL) {
            struct sample *sample = &deferred->sample;
            const struct stack *stack = &deferred->unfinished.stack;

            sample->stop = (uint8_t)pmcsdk_intake_finish(&deferred->unfinished, sample->ticks);
            sample->depth = (uint16_t)stack->depth;
            pmcsdk_intake_sample(intake, deferred->thread, sample, deferred->kernel_frames,
                                 stack->frames, deferred->labels);
        }
        pmcsdk_deferred_free(slot);
    }
}

/* The map must be refreshed after the samples were taken, so the end of each ring is fixed
 * first. */
static void drain_rings(struct intake *intake)
{
    struct thread_state *first = EXCHANGE(pmcsdk_capture.pending, NULL, SEQ_CST);

    for (struct thread_state *thread = first; thread != NULL;
         thread = thread->tally.next_to_drain) {
        thread->tally.next_to_drain = thread->next_pending;
        (void)EXCHANGE(thread->pending, false, SEQ_CST); /* pairs with the handler's */
        thread->tally.drain_end = ring_end(&thread->ring);
    }
    pmcsdk_address_map_refresh();

    for (struct thread_state *thread = first; thread != NULL;
         thread = thread->tally.next_to_drain) {
        const struct sample *sample;

        for (; (sample = ring_front(&thread->ring, thread->tally.drain_end)) != NULL;
             ring_pop(&thread->ring)) {
            const uint64_t *kernel_frames = (const uint64_t *)(sample + 1);
            const uintptr_t *addresses = (const uintptr_t *)(kernel_frames + sample->kernel_depth);

            if (intake->open != NULL)
                pmcsdk_intake_sample(intake, thread, sample, kernel_frames, addresses,
                                     (const char *)(addresses + sample->depth));
        }
    }
}

static void learn_missed_rule(void *unused)
{
    (void)unused;
    pmcsdk_learn_page(pmcsdk_rules, EXCHANGE(pmcsdk_capture.unlearnt_pc, 0, RELAXED));
}

/* Without an open epoch, the samples are thrown away. */
static void drain(struct intake *intake)
{
    drain_deferred(intake);
    drain_rings(intake);
    if (intake->open != NULL && LOAD(pmcsdk_capture.unlearnt_pc, RELAXED) != 0)
        pmcsdk_address_map_pinned(learn_missed_rule, NULL);
}

const struct producer pmcsdk_sample_producer = {.restart = drain, .collect = drain};
