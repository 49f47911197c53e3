/* A profile of everything collected so far, or since a baseline. It is written as a log and read
 * back at once, so a dump cannot differ from what the tool makes of the same data. Call these on a
 * thread of our own. */
#pragma once

#include "src/log/journal.h"

/* The totals at the beginning of a window. All zeros is the beginning of the profile. It must not
 * move once it is taken. */
struct baseline {
    uint64_t generation; /* of the collector */
    struct run_times times;
    uint64_t next_sample, next_slow_call;
    struct mark_cursor marks;
    struct arena arena;
    struct stack_totals *stacks; /* by number */
    size_t stack_count;
    struct totals totals;
};

/* A collection_reader. The baseline must be all zeros, and is unusable if its arena has failed. */
void pmcsdk_baseline_take(const struct collection *collection, void *baseline);

/* Leaves it all zeros. Any thread may call this. */
void pmcsdk_baseline_free(struct baseline *baseline);

enum snapshot_detail {
    SNAPSHOT_STACKS,
    SNAPSHOT_MOMENTS, /* a timeline as well */
    SNAPSHOT_SUMS,    /* no stacks, and so no names to find; not for a window */
};

/* Begin with what is wanted, and zeros. */
struct snapshot {
    enum snapshot_detail detail;
    struct baseline *since; /* or NULL */
    struct baseline *next;  /* or NULL; is taken at the very moment that this window ends */

    uint64_t generation, skipped_ns;
    struct journal journal;
    struct buffer records;
    struct naming naming;
};

/* A collection_reader, which copies the data and stops no thread of the host. */
void pmcsdk_snapshot_take(const struct collection *collection, void *snapshot);

/* Names the code, and frees all of the snapshot but `naming`, which in a window has only what that
 * needed. If `arena` has failed afterwards, that and the profile are unusable. */
void pmcsdk_snapshot_finish(struct snapshot *snapshot, struct profile *profile,
                            struct arena *arena);
