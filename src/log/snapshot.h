/* A profile of everything collected so far. It is written as a log and read back at once, so a dump
 * cannot differ from what the tool makes of the same data. Call these on a thread of our own. */
#pragma once

#include "src/log/journal.h"

/* Begin with zeros, and `with_moments` if a timeline is wanted. */
struct snapshot {
    bool with_moments;
    struct journal journal;
    struct buffer records;
    struct naming naming;
};

/* A collection_reader, which copies the data and stops no thread of the host. */
void pmcsdk_snapshot_take(const struct collection *collection, void *snapshot);

/* Names the code, and frees all of the snapshot but `naming`. If `arena` has failed afterwards,
 * that and the profile are unusable. */
void pmcsdk_snapshot_finish(struct snapshot *snapshot, struct profile *profile,
                            struct arena *arena);
