/* A slice is a view of bytes that someone else owns. It may hold any byte, and ends in no NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct slice {
    const char *data;
    size_t length;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline struct slice slice_between(const char *start, const char *end)
{
    return (struct slice){start, (size_t)(end - start)};
}

static inline const char *slice_end(struct slice slice)
{
    return slice.data + slice.length;
}

static inline struct slice slice_skip(struct slice slice, size_t count)
{
    return (struct slice){slice.data + count, slice.length - count};
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix)
{
    return slice.length >= prefix.length && memcmp(slice.data, prefix.data, prefix.length) == 0;
}

static inline bool slice_equals(struct slice a, struct slice b)
{
    return a.length == b.length && memcmp(a.data, b.data, b.length) == 0;
}

/* Takes the next space-separated word off the front of `rest`. It is empty when none is left. */
static inline struct slice slice_take_word(struct slice *rest)
{
    const char *start = rest->data, *end = slice_end(*rest);
    while (start < end && *start == ' ')
        start++;
    const char *stop = start;
    if (end - start > 16) { /* a line ends in short words, which are not worth a call */
        const char *space = memchr(start, ' ', (size_t)(end - start));
        stop = space ? space : end;
    }
    while (stop < end && *stop != ' ')
        stop++;
    *rest = slice_between(stop, end);
    return slice_between(start, stop);
}

/* Writes the bytes at `out`, and returns where they end. */
static inline char *slice_write(char *out, struct slice slice)
{
    memcpy(out, slice.data, slice.length);
    return out + slice.length;
}
