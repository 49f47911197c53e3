#include "src/log/writer.h"

#include "src/kern_iface/zlib_calls.h"

#include <string.h>

enum { MAX_NUMBER_BYTES = 10, MAX_TEXT_BYTES = 1 << 16 };

void pmcsdk_log_write_header(struct buffer *out)
{
    const uint8_t version[] = {LOG_MAJOR, 0, LOG_MINOR, 0};

    pmcsdk_buffer_add(out, LOG_MAGIC, LOG_MAGIC_BYTES);
    pmcsdk_buffer_add(out, version, sizeof version);
}

static uint8_t *put_number(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static size_t text_bytes(const void *value)
{
    const char *text = *(const char *const *)value;
    return text != NULL ? strnlen(text, MAX_TEXT_BYTES) : 0;
}

static bool is_list(const struct log_field *field)
{
    return field->kind == LOG_NUMBERS || field->kind == LOG_CHANGES;
}

static size_t most_bytes(const struct log_field *field, const void *value)
{
    if (is_list(field))
        return (2 + ((const struct log_list *)value)->count * field->width) * MAX_NUMBER_BYTES;
    return MAX_NUMBER_BYTES + (field->kind == LOG_STRING ? text_bytes(value) : 0);
}

static uint8_t *put_list(uint8_t *at, const struct log_field *field, const struct log_list *list)
{
    const uint64_t *numbers = list->rows;

    at = put_number(at, list->count);
    if (list->count != 0)
        at = put_number(at, field->width);
    for (size_t i = 0; i < list->count * field->width; i++)
        at = put_number(at, field->kind == LOG_CHANGES ? fold_sign(numbers[i]) : numbers[i]);
    return at;
}

static uint8_t *put_field(uint8_t *at, const struct log_field *field, const void *value)
{
    if (is_list(field))
        return put_list(at, field, value);
    if (field->kind != LOG_STRING) {
        const uint64_t number = *(const uint64_t *)value;
        return put_number(at, field->kind == LOG_CHANGE ? fold_sign(number) : number);
    }
    const size_t bytes = text_bytes(value);
    at = put_number(at, bytes);
    return bytes != 0 ? mempcpy(at, *(const char *const *)value, bytes) : at;
}

/* Fields at the end that are zero or empty are left out. */
static uint8_t *put_body(uint8_t *at, const struct log_record *record)
{
    uint8_t *end = at = put_number(put_number(at, record->type), record->time_ns);

    for (const struct log_field *field = pmcsdk_log_layouts[record->type].fields;
         field->name != NULL; field++) {
        const uint8_t *start = at;

        at = put_field(at, field, (const char *)record + field->offset);
        end = *start != 0 ? at : end;
    }
    return end;
}

void pmcsdk_log_write(struct buffer *out, const struct log_record *record)
{
    size_t room = 3 * MAX_NUMBER_BYTES + LOG_CHECKSUM_BYTES;

    for (const struct log_field *field = pmcsdk_log_layouts[record->type].fields;
         field->name != NULL; field++)
        room += most_bytes(field, (const char *)record + field->offset);
    const struct zlib_calls *zlib = pmcsdk_zlib();
    uint8_t *const start = zlib != NULL ? pmcsdk_buffer_extend(out, room) : NULL;
    out->failed |= start == NULL;
    if (start == NULL)
        return;

    uint8_t *const body = start + MAX_NUMBER_BYTES;
    const size_t bytes = (size_t)(put_body(body, record) - body);
    uint8_t *end = (uint8_t *)memmove(put_number(start, bytes), body, bytes) + bytes;
    const uint32_t checksum = (uint32_t)zlib->crc32_z(0, start, (size_t)(end - start));

    for (unsigned i = 0; i < LOG_CHECKSUM_BYTES; i++)
        *end++ = (uint8_t)(checksum >> 8 * i);
    out->size -= room - (size_t)(end - start);
    out->failed |= bytes > LOG_MAX_RECORD_BYTES;
}
