/* One epoch on its way into a log: what the files of the epoch writer share. */
#pragma once

#include "src/log/epoch_writer.h"
#include "src/model/merge.h"

#include <string.h>

struct log_page {
    struct epoch_writer *writer;
    struct buffer *out;
    struct copier copier; /* from the epoch to what is defined, so it gives the log's numbers */
    struct process whole;
    struct stack_totals *timed; /* by stack: what the timeline has of it, if there is one */
    struct buffer rows[4];      /* where the lists of a record are put together */
    struct arena scratch;
};

#define PAGE_WRITE(page, type, ...)                                                                \
    LOG_WRITE((page)->out, type, (page)->writer->time_ns, __VA_ARGS__)

#define ADD_ROW(buffer, row, ...) pmcsdk_buffer_add(&(buffer), &(row){__VA_ARGS__}, sizeof(row))

/* The rows in a buffer, which is then empty. They last until more are added. */
#define TAKE_ROWS(buffer, row) take_rows(&(buffer), sizeof(row))

static inline struct log_list take_rows(struct buffer *buffer, size_t row_bytes)
{
    const struct log_list list = {buffer->data, buffer->size / row_bytes};

    buffer->size = 0;
    return list;
}

static inline bool page_has_failed(const struct log_page *page)
{
    return page->out->failed || page->scratch.failed || page->writer->defined->arena.failed ||
           page->writer->name_ranks.failed || page->rows[0].failed || page->rows[1].failed ||
           page->rows[2].failed || page->rows[3].failed;
}

/* The number of a text, which is written first if the log lacks it. */
static inline uint64_t page_text(const struct log_page *page, const char *text)
{
    struct table *texts = &page->writer->texts;
    const uint32_t known = texts->count;
    const struct table_entry *entry = pmcsdk_table_intern(texts, text, strlen(text));

    if (texts->count != known)
        PAGE_WRITE(page, LOG_TEXT, .text = text);
    return entry != NULL ? entry->index : 0;
}

static inline void page_write_labels(const struct log_page *page, const struct label_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        PAGE_WRITE(page, LOG_LABEL, .label = {list->labels[i].key, list->labels[i].value});
}

/* The stretch and all its sums, once everything that they refer to is defined. */
void pmcsdk_write_epoch_totals(struct log_page *page);
void pmcsdk_write_epoch_levels(struct log_page *page);

/* It comes before the timeline, so that a reader knows an incident in time to keep its times. */
void pmcsdk_write_epoch_nows(struct log_page *page);
