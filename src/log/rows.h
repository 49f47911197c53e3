/* The parts of a profile, as records. */
#pragma once

#include "src/base/sums.h"
#include "src/log/writer.h"
#include "src/profile/slow_record.h"

/* Where the lists of a record are put together. All zeros is empty. */
struct log_rows {
    struct buffer numbers, shares, counts;
};

/* The rows in a buffer, which is then empty. They last until more are added. */
#define TAKE_ROWS(buffer, row) take_rows(&(buffer), sizeof(row))

static inline struct log_list take_rows(struct buffer *buffer, size_t row_bytes)
{
    const struct log_list list = {buffer->data, buffer->size / row_bytes};

    buffer->size = 0;
    return list;
}

/* Returns false if memory had run out. */
bool pmcsdk_log_rows_free(struct log_rows *rows);

void pmcsdk_log_add_share(struct log_rows *rows, uint64_t thread, const struct scope_times *ticks);

/* Leaves out those that are all zeros. */
struct log_list pmcsdk_log_counts(struct log_rows *rows, const struct counter_total *counters,
                                  uint32_t count);

void pmcsdk_log_write_event(struct buffer *out, uint64_t time_ns,
                            const struct profile_event *event);
void pmcsdk_log_write_counters(struct buffer *out, const struct profile_counter *counters,
                               uint32_t counter_count);
void pmcsdk_log_write_module(struct buffer *out, uint64_t time_ns,
                             const struct profile_module *module);
void pmcsdk_log_write_labels(struct buffer *out, uint64_t time_ns, struct label_set set);
void pmcsdk_log_write_label_text(struct buffer *out, uint64_t time_ns, const char *text,
                                 size_t bytes);
void pmcsdk_log_write_stack_totals(struct buffer *out, uint64_t time_ns, uint64_t stack,
                                   const struct stack_totals *totals);
void pmcsdk_log_write_thread(struct buffer *out, struct log_rows *rows, uint64_t time_ns,
                             const struct profile_thread *thread, uint32_t event_count,
                             uint32_t counter_count);
