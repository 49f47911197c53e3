/* Writing epochs as a log, one after another. A stack, a location or a scope is defined once, when
 * the first epoch has it, so the writer remembers what it has defined. Not thread-safe. */
#pragma once

#include "src/log/writer.h"
#include "src/model/epoch.h"

/* All zeros has written nothing. It must not move afterwards. */
struct epoch_writer {
    uint64_t origin_unix_ns; /* what the times count from; 0 for the start of the first epoch */
    uint64_t identity;       /* of the open log's process, or 0 */
    uint64_t time_ns;        /* of the last record */

    /* The rows of `defined` have the numbers that the log gives them. NULL between two logs. */
    struct epoch *defined;
    struct table texts;       /* those that have records of their own */
    struct buffer name_ranks; /* a byte for each location: how good a name the log has */
    struct buffer levels[MAX_PROFILE_EVENTS]; /* the rows that the log has, by their stacks */
};

/* Begins a log with the header, if none is open. Writes the timeline, which must be in order, and
 * whatever names the epoch has. If `out` has failed afterwards, what was added to it is of no use,
 * and pmcsdk_epoch_writer_close() must follow. */
void pmcsdk_epoch_write(struct epoch_writer *writer, const struct epoch *epoch, struct buffer *out);

/* Writes only the locations of `names`, with those of their names that the open log lacks. */
void pmcsdk_epoch_write_names(struct epoch_writer *writer, const struct epoch *names,
                              struct buffer *out);

/* Ends the open log, if there is one and `out` is not NULL, and forgets what it has defined. The
 * next epoch then begins another, with the same origin. */
void pmcsdk_epoch_writer_close(struct epoch_writer *writer, struct buffer *out);

static inline size_t epoch_writer_bytes(const struct epoch_writer *writer)
{
    return epoch_bytes(writer->defined) + writer->name_ranks.size;
}
