#include "src/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Always leaves room for a terminator. */
static bool reserve(struct buffer *buffer, size_t bytes)
{
    if (buffer->failed || bytes < buffer->capacity - buffer->size)
        return !buffer->failed;

    const size_t capacity = round_up(2 * (buffer->size + bytes) + 1, 16 * KIB);
    char *data = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        buffer->failed = true;
        return false;
    }
    if (buffer->data != NULL) {
        memcpy(data, buffer->data, buffer->size);
        munmap(buffer->data, buffer->capacity);
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void *pmcsdk_buffer_extend(struct buffer *buffer, size_t bytes)
{
    if (!reserve(buffer, bytes))
        return NULL;
    buffer->size += bytes;
    return buffer->data + buffer->size - bytes;
}

void pmcsdk_buffer_add(struct buffer *buffer, const void *data, size_t bytes)
{
    void *room = pmcsdk_buffer_extend(buffer, bytes);

    if (room != NULL && bytes != 0)
        memcpy(room, data, bytes);
}

void pmcsdk_buffer_text(struct buffer *buffer, const char *text)
{
    pmcsdk_buffer_add(buffer, text, strlen(text));
}

void pmcsdk_buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t needed = 128; reserve(buffer, needed);) {
        const size_t room = buffer->capacity - buffer->size;
        va_list arguments;

        va_start(arguments, format);
        const int length = vsnprintf(buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        buffer->failed = length < 0;
        needed = (size_t)length;
        if (needed < room) {
            buffer->size += needed;
            return;
        }
    }
}

const char *pmcsdk_buffer_string(struct buffer *buffer)
{
    if (!reserve(buffer, 0))
        return "";
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}

void pmcsdk_buffer_free(struct buffer *buffer)
{
    if (buffer->data != NULL)
        munmap(buffer->data, buffer->capacity);
    *buffer = (struct buffer){0};
}
