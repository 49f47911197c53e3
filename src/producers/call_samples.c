#include "src/producers/call_samples.h"

#include "src/base/sort.h"
#include "src/model/merge.h"
#include "src/model/timeline.h"

static void add_sample(struct call_samples *found, struct slow_stack sample)
{
    struct slow_stack *same = found->stacks, *end = same + found->count;

    while (same < end && (same->stack != sample.stack || same->waiter_1 != sample.waiter_1 ||
                          same->holder != sample.holder))
        same++;
    if (sample.stack == NO_INDEX || same == found->stacks + MAX_FOUND_STACKS) {
        found->is_whole = false;
    } else if (same == end) {
        found->stacks[found->count++] = sample;
    } else {
        same->samples++;
        same->weight += sample.weight;
    }
}

static uint32_t stack_in_open(struct copier *copier, uint32_t stack)
{
    return copier->from == copier->to ? stack : pmcsdk_copy_stack(copier, stack);
}

void pmcsdk_find_call_samples(struct call_samples *found, struct epoch *open, struct epoch *holder)
{
    struct timed_sample *sample = holder != NULL && found->id != 0
                                      ? pmcsdk_timeline_next_of_call(holder, found->id, NULL)
                                      : NULL;

    if (sample == NULL)
        return;
    struct copier copier = pmcsdk_narrow_copier(open, holder, NULL);

    for (; sample != NULL; sample = pmcsdk_timeline_next_of_call(holder, found->id, sample)) {
        if (sample->ticks < found->start_ticks || sample->ticks > found->end_ticks ||
            copier.events[stack_at(holder, sample->stack)->event] == NO_INDEX)
            continue;
        const uint32_t stack = stack_in_open(&copier, sample->stack);
        const uint32_t waiter =
            sample->has_waiter ? stack_in_open(&copier, sample->waiter) : NO_INDEX;

        if (!sample->is_slow)
            sample->is_slow = pmcsdk_epoch_add_to_stack(
                open, stack,
                &(struct stack_totals){.slow_samples = 1, .slow_weight = sample->weight});
        add_sample(found, (struct slow_stack){stack, 1, sample->weight, waiter + 1,
                                              sample->has_waiter ? sample->tid : 0});
    }
}

/* Not by weight, whose unit is the event's. */
static int most_sampled_first(const void *a, const void *b)
{
    const struct slow_stack *x = a, *y = b;
    return x->samples != y->samples ? compare_u64(y->samples, x->samples)
                                    : compare_u64(y->weight, x->weight);
}

void pmcsdk_trim_call_samples(struct call_samples *found)
{
    if (found->count <= MAX_CALL_STACKS)
        return;
    pmcsdk_sort(found->stacks, found->count, sizeof *found->stacks, most_sampled_first);
    found->count = MAX_CALL_STACKS;
    found->is_whole = false;
}
