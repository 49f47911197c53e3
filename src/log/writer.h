/* Encoding a log. It has failed if `out` has. */
#pragma once

#include "src/base/buffer.h"
#include "src/base/table.h"
#include "src/log/record.h"

/* A log is this header, a LOG_PROCESS, other records in the order of their times, and LOG_END. */
void pmcsdk_log_write_header(struct buffer *out);

/* A NULL text is an empty one. */
void pmcsdk_log_write(struct buffer *out, const struct log_record *record);

#define LOG_WRITE(out, type, time_ns, ...)                                                         \
    pmcsdk_log_write(out, &(struct log_record){type, time_ns, __VA_ARGS__})

/* The number of a text, which is written first if `texts`, a table without values, lacks it. */
uint64_t pmcsdk_log_text(struct buffer *out, struct table *texts, uint64_t time_ns,
                         const char *text);

/* The rows that were added to a buffer. */
#define LOG_LIST_IN(buffer, row) ((struct log_list){(buffer).data, (buffer).size / sizeof(row)})
