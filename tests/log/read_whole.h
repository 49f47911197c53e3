/* Reading logs into a profile with its timeline, all in memory. */
#pragma once

#include "src/analysis/make_profile.h"
#include "src/log/replay.h"
#include "src/model/timeline.h"

static inline void add_to_timeline(void *argument, const struct moment *moment)
{
    struct epoch *epoch = (struct epoch *)argument;
    struct timed_sample sample;

    __builtin_memset(&sample, 0, sizeof sample);
    sample.unix_ns = moment->unix_ns;
    sample.tid = moment->tid;
    sample.stack = moment->stack;
    sample.weight = moment->weight;
    sample.address = moment->address;
    if (moment->is_level) { /* which any stack of its event can stand for */
        for (uint32_t i = 0; i < epoch->stacks.count; i++)
            if (epoch->events[stack_at(epoch, i)->event].name == moment->text)
                sample.stack = i;
        if (sample.stack == NO_INDEX)
            return;
    } else if (moment->stack == NO_INDEX) {
        sample.mark_text = pmcsdk_epoch_text(epoch, moment->text);
        sample.mark_thread = pmcsdk_epoch_text(epoch, moment->thread);
    }
    pmcsdk_timeline_add(epoch, &sample);
}

/* `epoch` is empty. Memory has run out if `arena` has failed afterwards. */
static inline struct replay_outcome read_whole(struct log_reader *reader, const struct filter *kept,
                                               struct epoch *epoch, struct arena *arena,
                                               struct profile *profile)
{
    struct replay replay = {epoch, *kept, add_to_timeline, NULL, epoch};
    const struct replay_outcome outcome = pmcsdk_replay(&replay, reader);

    pmcsdk_log_reader_free(reader);
    pmcsdk_filter_totals(kept, epoch);
    pmcsdk_make_profile(epoch, kept, NULL, arena, profile);
    pmcsdk_timeline_clear(epoch); /* the profile has it, and a log of the epoch needs none */
    return outcome;
}
