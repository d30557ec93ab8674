#include "base/buffer.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST_CAPACITY = 256 };

/* Moving and growing are both paid for by the bytes that passed since, so appending stays linear. */
void buffer_grow(struct buffer *buffer, size_t room)
{
    size_t length = buffer_length(buffer);
    if (buffer->memory && buffer->start >= length) {
        memcpy(buffer->memory, buffer->memory + buffer->start, length);
        buffer->start = 0;
        buffer->end = length;
    }
    if (!buffer->memory || buffer->capacity - buffer->end < room) {
        buffer->capacity = MAX(buffer->end + MAX(room, buffer->end / 2), SMALLEST_CAPACITY);
        buffer->memory = memory_resize(buffer->memory, buffer->capacity, 1);
    }
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = SMALLEST_CAPACITY;;) {
        char *out = buffer_reserve(buffer, room);
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(out, room, format, arguments);
        va_end(arguments);
        INVARIANT(length >= 0);
        if ((size_t)length < room) {
            buffer_commit(buffer, out + length);
            return;
        }
        room = (size_t)length + 1;
    }
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
