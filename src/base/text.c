#include "base/text.h"

#include <stdint.h>
#include <stdio.h>

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    bool breaks_or_reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return !control && !breaks_or_reorders && !surrogate && code <= 0x10FFFF;
}

/* The length of the printable character that starts `bytes`, or 0 if none does. */
static size_t printable_length(struct slice bytes)
{
    static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)bytes.data[0];
    if (first < 0x80)
        return is_printable(first);
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
    if (first < 0xC0 || first > 0xF7 || length > bytes.length)
        return 0;
    uint32_t code = first & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        uint8_t next = (uint8_t)bytes.data[i];
        if ((next & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (next & 0x3FU);
    }
    return code >= smallest_of_length[length] && is_printable(code) ? length : 0;
}

char *text_escape(char *out, struct slice bytes)
{
    char *end = out;
    while (bytes.length > 0) {
        size_t length = printable_length(bytes);
        if (length > 0)
            end = slice_write(end, (struct slice){bytes.data, length});
        else
            end += snprintf(end, sizeof "\\xHH", "\\x%02x", (uint8_t)bytes.data[0]);
        bytes = slice_skip(bytes, length > 0 ? length : 1);
    }
    *end = '\0';
    return out;
}
