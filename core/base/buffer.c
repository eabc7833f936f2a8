/* Appending to a buffer. */
#include "core/base/buffer.h"

#include <stdio.h>
#include <string.h>

#include "core/base/arith.h"

enum {
    FIRST_CAPACITY = 512
};

char *td_buffer_room(td_buffer *buffer, size_t size)
{
    size_t need = td_size_add(buffer->size, size);
    if (td_failed(buffer->cx) || !td_reserve(buffer->cx, &buffer->data, &buffer->capacity,
                                             need < FIRST_CAPACITY ? FIRST_CAPACITY : need, 1))
        return NULL;
    return buffer->data + buffer->size;
}

void td_buffer_add(td_buffer *buffer, const void *bytes, size_t size)
{
    char *room = td_buffer_room(buffer, size);
    if (room && size) {
        memcpy(room, bytes, size);
        buffer->size += size;
    }
}

void td_buffer_text(td_buffer *buffer, const char *text)
{
    td_buffer_add(buffer, text, strlen(text));
}

void td_buffer_printf(td_buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *room = td_buffer_room(buffer, td_size_add(length, 1));
    if (!room)
        return;
    va_start(args, format);
    vsnprintf(room, length + 1, format, args);
    va_end(args);
    buffer->size += length;
}
