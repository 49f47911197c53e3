/* Bytes that grow at the end. A failure to grow is remembered, so that a writer checks once. */
#pragma once

#include "src/base/util.h"

/* All zeros is empty. The data move as they grow. */
struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes the buffer `bytes` longer and returns the new part, or NULL. */
void *pmcsdk_buffer_extend(struct buffer *buffer, size_t bytes);

void pmcsdk_buffer_add(struct buffer *buffer, const void *data, size_t bytes);
void pmcsdk_buffer_text(struct buffer *buffer, const char *text);
void pmcsdk_buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/* The contents with a zero byte after them; "" if the buffer has failed. */
const char *pmcsdk_buffer_string(struct buffer *buffer);

void pmcsdk_buffer_free(struct buffer *buffer);
