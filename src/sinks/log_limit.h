/* Keeping the appended log within PMCSDK_LOG_LIMIT. */
#pragma once

#include "src/sinks/log_file.h"

struct log_records;
struct log_settings;

/* For a new file, begin with the first two members, and zeros. */
struct log_limit {
    uint64_t start_ns; /* of the time that the file covers, on CLOCK_MONOTONIC */

    /* Comes after each block of work, and may append to the file. Returns false to give up. */
    bool (*keep_up)(void);

    uint64_t file_bytes;
    uint64_t shrink_at_bytes; /* `file_bytes` or more */
    size_t memory_bytes;      /* for the work */
};

/* Takes the sizes from the settings, and gives `records` the limits of each log in the file. */
void pmcsdk_log_limit_set(struct log_limit *limit, struct log_records *records,
                          const struct log_settings *settings, bool is_spooled);

/* Replaces the file by one in which the latest half of the limit, and at least the open log, is as
 * it was, and all before that is coarse. A reader, or a kill, finds one file or the other whole.
 * Returns 0; -ECANCELED if `keep_up` gave up; or another -errno. */
int pmcsdk_log_file_shrink(struct log_file *file, const struct log_limit *limit,
                           uint64_t open_log_bytes);

/* After a shrink. A file that stays large may grow by a quarter, or it would be written again at
 * every round. */
static inline void log_limit_allow_growth(struct log_limit *limit, const struct log_file *file)
{
    limit->shrink_at_bytes = max_u64(limit->file_bytes, log_file_bytes(file) / 4 * 5);
}
