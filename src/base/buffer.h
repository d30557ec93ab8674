/* A buffer is a queue of bytes in one piece of memory: appended at the end, consumed at the start.
 * A zeroed buffer is empty and owns nothing. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

struct buffer {
    char *memory;
    size_t start, end, capacity;
};

void buffer_grow(struct buffer *buffer, size_t room);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
/* Leaves the buffer zeroed, and so ready for use. */
void buffer_free(struct buffer *buffer);

static inline size_t buffer_length(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

static inline struct slice buffer_bytes(const struct buffer *buffer)
{
    return (struct slice){buffer->memory ? buffer->memory + buffer->start : "", buffer_length(buffer)};
}

/* Returns where up to `room` bytes may be written. buffer_commit() then takes where they ended. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (!buffer->memory || buffer->capacity - buffer->end < room)
        buffer_grow(buffer, room);
    return buffer->memory + buffer->end;
}

static inline void buffer_commit(struct buffer *buffer, const char *end)
{
    buffer->end = (size_t)(end - buffer->memory);
}

static inline void buffer_append(struct buffer *buffer, struct slice bytes)
{
    buffer_commit(buffer, slice_write(buffer_reserve(buffer, bytes.length), bytes));
}

static inline void buffer_consume(struct buffer *buffer, size_t count)
{
    buffer->start += count;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}
