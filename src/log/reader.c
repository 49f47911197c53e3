#include "src/log/reader.h"

#include "src/kern_iface/zlib_calls.h"

#include <string.h>

enum { BLOCK_BYTES = 256 * 1024 };

/* ---- The fields of one record ---- */

/* Past its end it gives zeros, which is what a field that was left out means. */
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static size_t bytes_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline uint64_t take_number(struct cursor *cursor)
{
    uint64_t value = 0;
    unsigned shift = 0;

    for (; cursor->at < cursor->end && shift < 64; shift += 7) {
        const uint8_t byte = *cursor->at++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed |= shift != 0;
    return 0;
}

static const char *take_text(struct cursor *cursor, uint64_t **room)
{
    const uint64_t bytes = take_number(cursor);
    char *text = (char *)*room;

    cursor->failed |= bytes > bytes_left(cursor);
    if (cursor->failed || bytes == 0)
        return "";
    *(char *)mempcpy(text, cursor->at, (size_t)bytes) = '\0';
    cursor->at += bytes;
    *room += bytes / sizeof **room + 1;
    return text;
}

/* A later writer's rows may be wider than ours. */
static struct log_list take_list(struct cursor *cursor, const struct log_field *field,
                                 uint64_t **room)
{
    const uint64_t count = take_number(cursor), width = count != 0 ? take_number(cursor) : 1;

    cursor->failed |= width == 0 || count > bytes_left(cursor) / width;
    const struct log_list list = {*room, cursor->failed ? 0 : (size_t)count};
    for (size_t row = 0; row < list.count; row++) {
        for (uint64_t column = 0; column < max_u64(width, field->width); column++) {
            const uint64_t number = column < width ? take_number(cursor) : 0;

            if (column < field->width)
                *(*room)++ = field->kind == LOG_CHANGES ? unfold_sign(number) : number;
        }
    }
    return list;
}

/* `room` has LOG_MAX_COLUMNS words for each byte. */
static bool decode(struct cursor cursor, uint64_t *room, struct log_record *record)
{
    record->type = take_number(&cursor);
    record->time_ns = take_number(&cursor);
    if (record->type >= LOG_TYPES)
        return !cursor.failed;
    for (const struct log_field *field = pmcsdk_log_layouts[record->type].fields;
         field->name != NULL; field++) {
        void *value = (char *)record + field->offset;

        if (field->kind == LOG_NUMBER || field->kind == LOG_ADDRESS)
            *(uint64_t *)value = take_number(&cursor);
        else if (field->kind == LOG_CHANGE)
            *(uint64_t *)value = unfold_sign(take_number(&cursor));
        else if (field->kind == LOG_STRING)
            *(const char **)value = take_text(&cursor, &room);
        else
            *(struct log_list *)value = take_list(&cursor, field, &room);
    }
    return !cursor.failed && record->type != 0;
}

/* ---- The stream ---- */

static size_t in_window(const struct log_reader *reader)
{
    return (size_t)(reader->end - reader->at);
}

static void advance(struct log_reader *reader, size_t bytes)
{
    reader->at += bytes;
    reader->at_offset += bytes;
}

static void refill(struct log_reader *reader, size_t bytes)
{
    struct buffer *window = &reader->window;
    size_t held = in_window(reader);

    if (held != 0)
        memmove(window->data, reader->at, held);
    window->size = held;
    if (pmcsdk_buffer_extend(window, bytes + BLOCK_BYTES) == NULL)
        reader->read = NULL;
    while (held < bytes && reader->read != NULL) {
        const size_t more = reader->read(reader->source, window->data + held, window->size - held);

        held += more;
        if (more == 0)
            reader->read = NULL;
    }
    if (window->data != NULL) {
        reader->at = (const uint8_t *)window->data;
        reader->end = reader->at + held;
    }
}

/* Whether so many bytes are at hand. If not, all that are left are. */
static inline bool has_bytes(struct log_reader *reader, size_t bytes)
{
    if (UNLIKELY(in_window(reader) < bytes) && reader->read != NULL)
        refill(reader, bytes);
    return in_window(reader) >= bytes;
}

/* Moves to the next header, or the end. Returns the offset after the last byte on the way that is
 * not zero. */
static uint64_t seek_header(struct log_reader *reader)
{
    uint64_t content_end = 0;

    while (has_bytes(reader, LOG_MAGIC_BYTES) || in_window(reader) != 0) {
        const size_t held = in_window(reader);
        const uint8_t *found = memmem(reader->at, held, LOG_MAGIC, LOG_MAGIC_BYTES);
        const size_t passed = found != NULL            ? (size_t)(found - reader->at)
                              : held < LOG_MAGIC_BYTES ? held
                                                       : held - (LOG_MAGIC_BYTES - 1);
        size_t content = passed;

        while (content > 0 && reader->at[content - 1] == 0)
            content--;
        content_end = content != 0 ? reader->at_offset + content : content_end;
        advance(reader, passed);
        if (found != NULL)
            break;
    }
    return content_end;
}

/* A record is merely cut if nothing follows where it should have ended but another log, or the
 * zeros that a crash of the machine can leave. */
static enum log_step judge_flaw(struct log_reader *reader, size_t claimed_bytes)
{
    advance(reader, 1);
    return seek_header(reader) < reader->offset + claimed_bytes ? STEP_CUT : STEP_DAMAGED;
}

static enum log_step read_header(struct log_reader *reader)
{
    if (!has_bytes(reader, LOG_HEADER_BYTES))
        return judge_flaw(reader, LOG_HEADER_BYTES);
    const uint8_t *version = reader->at + LOG_MAGIC_BYTES;
    if (version[0] == (uint8_t)LOG_MAGIC[0] || version[0] + version[1] == 0)
        return judge_flaw(reader, LOG_HEADER_BYTES);

    reader->major = version[0] + 256U * version[1];
    reader->minor = version[2] + 256U * version[3];
    advance(reader, LOG_HEADER_BYTES);
    reader->is_lost = reader->major > LOG_MAJOR;
    return reader->is_lost ? STEP_TOO_NEW : STEP_HEADER;
}

static enum log_step read_record(struct log_reader *reader, struct log_record *record)
{
    struct cursor head = {reader->at, reader->end, false};
    const uint64_t body_bytes = take_number(&head);
    const size_t head_bytes = (size_t)(head.at - reader->at);

    if (head.failed || body_bytes > LOG_MAX_RECORD_BYTES)
        return judge_flaw(reader, sizeof(uint32_t));
    const size_t checked = head_bytes + (size_t)body_bytes;
    if (!has_bytes(reader, checked + LOG_CHECKSUM_BYTES))
        return judge_flaw(reader, checked + LOG_CHECKSUM_BYTES);
    const uint8_t *sum = reader->at + checked;
    const struct zlib_calls *zlib = pmcsdk_zlib();
    if (zlib == NULL ||
        zlib->crc32_z(0, reader->at, checked) !=
            (sum[0] | (uint32_t)sum[1] << 8 | (uint32_t)sum[2] << 16 | (uint32_t)sum[3] << 24))
        return judge_flaw(reader, checked + LOG_CHECKSUM_BYTES);

    const size_t room = checked * LOG_MAX_COLUMNS * sizeof(uint64_t);
    if (room > reader->values.size) {
        pmcsdk_buffer_free(&reader->values);
        if (pmcsdk_buffer_extend(&reader->values, room) == NULL)
            return STEP_NO_MEMORY;
    }
    reader->is_lost = !decode((struct cursor){reader->at + head_bytes, sum, false},
                              (uint64_t *)(void *)reader->values.data, record);
    advance(reader, checked + LOG_CHECKSUM_BYTES);
    return reader->is_lost ? STEP_DAMAGED : STEP_RECORD;
}

static enum log_step step(struct log_reader *reader, struct log_record *record)
{
    if (reader->is_lost)
        seek_header(reader);
    reader->is_lost = false;
    reader->offset = reader->at_offset;
    if (!has_bytes(reader, LOG_HEADER_BYTES) && in_window(reader) == 0)
        return STEP_FINISHED;
    if (*reader->at == (uint8_t)LOG_MAGIC[0] &&
        memcmp(reader->at, LOG_MAGIC, min_u64(in_window(reader), LOG_MAGIC_BYTES)) == 0)
        return read_header(reader);
    return reader->offset != 0 ? read_record(reader, record) : STEP_FOREIGN;
}

enum log_step pmcsdk_log_next(struct log_reader *reader, struct log_record *record)
{
    const enum log_step result = step(reader, record);
    return reader->window.failed ? STEP_NO_MEMORY : result;
}

void pmcsdk_log_give_up(struct log_reader *reader)
{
    reader->is_lost = true;
}

void pmcsdk_log_reader_free(struct log_reader *reader)
{
    pmcsdk_buffer_free(&reader->window);
    pmcsdk_buffer_free(&reader->values);
}
