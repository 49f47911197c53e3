#include "src/sinks/last_seconds.h"

#include "src/model/fold.h"
#include "src/model/merge.h"

#include <string.h>

/* A fold cannot make a slice much smaller than this. */
#define LEAST_FOLD_BYTES (128 * KIB)

static void drop_oldest(struct last_seconds *last)
{
    pmcsdk_epoch_free(last->slices[0].epoch);
    memmove(last->slices, last->slices + 1, --last->count * sizeof *last->slices);
}

static void fold_to(struct slice *slice, size_t bytes)
{
    if (epoch_bytes(slice->epoch) > max_u64(bytes, LEAST_FOLD_BYTES))
        pmcsdk_epoch_fold_in_place(&slice->epoch, bytes / 2,
                                   "the last seconds have outgrown their part of the memory cap",
                                   "raise PMCSDK_MEMORY");
}

/* NULL if there is no memory. */
static struct slice *slice_for(struct last_seconds *last, const struct process *sealed,
                               uint64_t first_sample)
{
    struct slice *newest = last->count != 0 ? &last->slices[last->count - 1] : NULL;

    if (newest != NULL && newest->end_unix_ns - newest->start_unix_ns < SLICE_NS)
        return newest;
    struct epoch *epoch = pmcsdk_epoch_new();

    if (epoch == NULL)
        return newest;
    epoch->admission = ADMITS_OWN;
    if (last->count == COUNT_OF(last->slices))
        drop_oldest(last);
    last->slices[last->count] = (struct slice){epoch, first_sample, sealed->start_unix_ns, 0};
    return &last->slices[last->count++];
}

void pmcsdk_last_seconds_add(struct last_seconds *last, const struct epoch *sealed,
                             uint64_t first_sample, size_t most_bytes)
{
    const struct process whole = pmcsdk_epoch_whole(sealed);
    struct slice *slice = slice_for(last, &whole, first_sample);
    struct arena scratch = {0};

    if (slice == NULL)
        return;
    struct copier copier = pmcsdk_copier(slice->epoch, sealed, &scratch);

    copier.skips_levels = true;
    pmcsdk_merge_add(&copier);
    slice->epoch->lacks_data |= epoch_recover(slice->epoch);
    slice->end_unix_ns = max_u64(whole.end_unix_ns, slice->start_unix_ns);
    pmcsdk_arena_clear(&scratch);

    const bool is_full = slice->end_unix_ns - slice->start_unix_ns >= SLICE_NS;

    fold_to(slice, most_bytes / (is_full ? COUNT_OF(last->slices) : 2));
    while (last->count > 1 && (last->slices[0].end_unix_ns + LAST_SECONDS_NS <= whole.end_unix_ns ||
                               pmcsdk_last_seconds_bytes(last) > most_bytes))
        drop_oldest(last);
}

struct epoch *pmcsdk_last_seconds_merge(const struct last_seconds *last)
{
    struct epoch *all = pmcsdk_epoch_new();

    for (unsigned i = 0; i < last->count && all != NULL; i++) {
        if (!pmcsdk_epoch_merge(all, last->slices[i].epoch)) {
            pmcsdk_epoch_free(all);
            all = NULL;
        }
    }
    return all;
}

size_t pmcsdk_last_seconds_bytes(const struct last_seconds *last)
{
    size_t bytes = 0;

    for (unsigned i = 0; i < last->count; i++)
        bytes += epoch_bytes(last->slices[i].epoch);
    return bytes;
}

void pmcsdk_last_seconds_free(struct last_seconds *last)
{
    while (last->count != 0)
        drop_oldest(last);
}
