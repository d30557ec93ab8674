#include "ctl/jsonc.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>

enum { FILE_MAX = 8 << 20 };

int jsonc_load(const char *path, struct buffer *text)
{
    int error = file_load(path, FILE_MAX, text);
    return error == 0 && buffer_length(text) > FILE_MAX ? EFBIG : error;
}

/* Each of these returns the length of what starts `rest`. */
static size_t measure_string(struct slice rest)
{
    size_t length = 1;
    while (length < rest.length && rest.data[length] != '"')
        length += rest.data[length] == '\\' ? 2 : 1;
    return MIN(length + 1, rest.length);
}

static size_t measure_comment(struct slice rest)
{
    struct slice ending = rest.data[1] == '/' ? SLICE("\n") : SLICE("*/");
    const char *end = memmem(rest.data + 2, rest.length - 2, ending.data, ending.length);
    return end ? slice_between(rest.data, end + ending.length).length : rest.length;
}

/* What plain JSON lacks becomes spaces, so that an error is found on its own line. */
json_t *jsonc_parse(struct slice text, json_error_t *error)
{
    char *plain = memory_allocate(text.length + 1), *comma = NULL, previous = '[';
    slice_write(plain, text);
    for (size_t at = 0; at < text.length;) {
        struct slice rest = slice_skip(text, at);
        char next = rest.data[0];
        if (slice_starts_with(rest, SLICE("//")) || slice_starts_with(rest, SLICE("/*"))) {
            for (size_t end = at + measure_comment(rest); at < end; at++)
                plain[at] = plain[at] == '\n' ? '\n' : ' ';
            continue;
        }
        if (!strchr(" \t\r\n", next)) {
            if (comma && (next == ']' || next == '}'))
                *comma = ' ';
            comma = next == ',' && previous != '[' && previous != '{' ? &plain[at] : NULL;
            previous = next;
        }
        at += next == '"' ? measure_string(rest) : 1;
    }
    json_t *document = json_loadb(plain, text.length, JSON_DECODE_ANY, error);
    free(plain);
    return document;
}
