#include "admin/writer.h"

#include "base/memory.h"
#include "base/number.h"
#include "base/text.h"

#include <stdlib.h>

void write_quoted(struct buffer *out, struct slice bytes)
{
    char *text = text_escape(memory_allocate(TEXT_ESCAPED_SIZE(bytes.length)), bytes);
    char *end = buffer_reserve(out, 2 * strlen(text) + 2);
    *end++ = '"';
    for (const char *c = text; *c; c++) {
        if (*c == '"' || *c == '\\')
            *end++ = '\\';
        *end++ = *c;
    }
    *end++ = '"';
    buffer_commit(out, end);
    free(text);
}

void write_integer(struct buffer *out, uint64_t number)
{
    buffer_commit(out, number_write(buffer_reserve(out, NUMBER_TEXT_MAX), number));
}

void write_millionths(struct buffer *out, uint64_t millionths)
{
    write_integer(out, millionths / 1000000);
    uint64_t rest = millionths % 1000000;
    if (rest > 0)
        buffer_append(out, SLICE("."));
    for (uint64_t place = 100000; rest > 0 && place > 0; rest %= place, place /= 10)
        write_integer(out, rest / place);
}

static void separate(struct buffer *out)
{
    struct slice written = buffer_bytes(out);
    if (written.length > 0 && slice_end(written)[-1] != '{' && slice_end(written)[-1] != '[')
        buffer_append(out, SLICE(","));
}

void write_sliced_key(struct buffer *out, struct slice key)
{
    separate(out);
    buffer_append(out, SLICE("\""));
    buffer_append(out, key);
    buffer_append(out, SLICE("\":"));
}

void write_key(struct buffer *out, const char *key)
{
    if (key)
        write_sliced_key(out, slice_of(key));
    else
        separate(out);
}

void write_open(struct buffer *out, const char *key, char bracket)
{
    write_key(out, key);
    buffer_append(out, (struct slice){&bracket, 1});
}

void write_close(struct buffer *out, char bracket)
{
    buffer_append(out, (struct slice){&bracket, 1});
}

void write_text(struct buffer *out, const char *key, const char *text)
{
    write_key(out, key);
    if (text)
        write_quoted(out, slice_of(text));
    else
        buffer_append(out, SLICE("null"));
}

void write_count(struct buffer *out, const char *key, uint64_t number)
{
    write_key(out, key);
    write_integer(out, number);
}

void write_id(struct buffer *out, const char *key, uint64_t id)
{
    write_key(out, key);
    buffer_format(out, "\"%ju\"", (uintmax_t)id);
}

void write_boolean(struct buffer *out, const char *key, bool value)
{
    write_key(out, key);
    buffer_append(out, value ? SLICE("true") : SLICE("false"));
}

void write_lines(struct buffer *out, const char *key, struct slice text)
{
    write_open(out, key, '[');
    while (text.length > 0) {
        const char *end = memchr(text.data, '\n', text.length);
        write_key(out, NULL);
        write_quoted(out, end ? slice_between(text.data, end) : text);
        text = slice_between(end ? end + 1 : slice_end(text), slice_end(text));
    }
    write_close(out, ']');
}
