/* Decoding logs, a record at a time, from bytes that may be anything. Several logs may follow one
 * another, and after a flaw it goes on with the next of them. */
#pragma once

#include "src/base/buffer.h"
#include "src/log/record.h"

/* The flaws come last, the worst at the end. */
enum log_step {
    STEP_HEADER, /* a log begins */
    STEP_RECORD, /* of any type; the fields of an unknown one are not decoded */
    STEP_FINISHED,
    STEP_CUT,     /* a log stops in the middle of a record */
    STEP_DAMAGED, /* a record is not as it was written */
    STEP_FOREIGN, /* the bytes do not begin as a log does */
    STEP_TOO_NEW, /* a log has a later major version */
    STEP_NO_MEMORY,
};

static inline bool log_goes_on_after(enum log_step step)
{
    return step != STEP_FINISHED && step != STEP_FOREIGN && step != STEP_NO_MEMORY;
}

/* Returns how many bytes it gave; 0 at the end. */
typedef size_t log_source(void *source, void *to, size_t most);

/* Begin with zeros, and either `at` and `end` or a source. */
struct log_reader {
    const uint8_t *at, *end;
    log_source *read;
    void *source;

    uint64_t offset;       /* of what the last step was about */
    unsigned major, minor; /* of the last header */

    uint64_t at_offset;
    bool is_lost; /* until the next header */
    struct buffer window, values;
};

/* The texts and lists of a record last until the next call. */
enum log_step pmcsdk_log_next(struct log_reader *reader, struct log_record *record);

/* Passes over the rest of the log in hand, as after a flaw. */
void pmcsdk_log_give_up(struct log_reader *reader);

void pmcsdk_log_reader_free(struct log_reader *reader);
