/* As much of protobuf's encoding as pprof needs. A protobuf runtime would be the largest thing that
 * we put in the host. */
#pragma once

#include "src/base/buffer.h"

static inline void put_varint(struct buffer *out, uint64_t value)
{
    uint8_t bytes[10];
    size_t count = 0;

    for (; value >= 0x80; value >>= 7)
        bytes[count++] = (uint8_t)(value | 0x80);
    bytes[count++] = (uint8_t)value;
    pmcsdk_buffer_add(out, bytes, count);
}

static inline void put_number(struct buffer *out, unsigned field, uint64_t value)
{
    if (value != 0) {
        put_varint(out, field << 3);
        put_varint(out, value);
    }
}

static inline void put_bytes(struct buffer *out, unsigned field, const void *data, size_t size)
{
    put_varint(out, field << 3 | 2);
    put_varint(out, size);
    pmcsdk_buffer_add(out, data, size);
}

/* Moves what `inner` holds into a field of `out`. */
static inline void put_inner(struct buffer *out, unsigned field, struct buffer *inner)
{
    put_bytes(out, field, inner->data, inner->size);
    out->failed |= inner->failed;
    inner->size = 0;
}
