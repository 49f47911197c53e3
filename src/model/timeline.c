#include "src/model/timeline.h"

#include "src/base/sort.h"

#include <string.h>

static size_t chain_of(uint32_t call)
{
    return mix_bits(call) % CALL_CHAINS;
}

bool pmcsdk_timeline_add(struct epoch *epoch, const struct timed_sample *sample)
{
    struct timed_sample *kept =
        !epoch->arena.failed ? pmcsdk_buffer_extend(&epoch->timeline, sizeof *kept) : NULL;

    epoch->arena.failed = kept == NULL;
    if (kept == NULL)
        return false;
    *kept = *sample;
    if (sample->call != 0) {
        uint32_t *last = &epoch->call_chains[chain_of(sample->call)];

        kept->earlier = *last;
        *last = (uint32_t)timeline_length(epoch);
    }
    return true;
}

struct timed_sample *pmcsdk_timeline_next_of_call(const struct epoch *epoch, uint32_t call,
                                                  const struct timed_sample *after)
{
    uint32_t number = after != NULL ? after->earlier : epoch->call_chains[chain_of(call)];

    while (number != 0 && timeline_of(epoch)[number - 1].call != call)
        number = timeline_of(epoch)[number - 1].earlier;
    return number != 0 ? &timeline_of(epoch)[number - 1] : NULL;
}

static int earliest_first(const void *a, const void *b)
{
    const struct timed_sample *x = a, *y = b;
    return x->ticks != y->ticks ? compare_u64(x->ticks, y->ticks)
                                : compare_u64(x->earlier, y->earlier);
}

/* Those of one time stay in the order of their arrival. */
void pmcsdk_timeline_sort(struct epoch *epoch)
{
    memset(epoch->call_chains, 0, sizeof epoch->call_chains);

    struct timed_sample *samples = timeline_of(epoch);
    const size_t count = timeline_length(epoch);
    for (size_t i = 0; i < count; i++)
        samples[i].earlier = (uint32_t)i;
    pmcsdk_sort(samples, count, sizeof *samples, earliest_first);
    for (size_t i = 1; i < count; i++)
        samples[i].unix_ns = max_u64(samples[i].unix_ns, samples[i - 1].unix_ns);
}

void pmcsdk_timeline_clear(struct epoch *epoch)
{
    pmcsdk_buffer_free(&epoch->timeline);
    memset(epoch->call_chains, 0, sizeof epoch->call_chains);
}
