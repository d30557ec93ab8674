/* Numbers in a command line, read as memcached reads them on a 64-bit host: strtol allows a sign and white
 * space around the digits, and a number that fits 64 bits but not its field is cut to the field's width. */
#pragma once

#include "base/number.h"

#include <ctype.h>

#define BAD_FORMAT SLICE("CLIENT_ERROR bad command line format\r\n")

/* The longest value that a command line may announce. */
#define FIELD_LENGTH_MAX (INT32_MAX - 2)

enum { NO_VALUE = -1 };

MUST_CHECK static inline bool field_parse_untidy(struct slice word, bool *minus, uint64_t *magnitude)
{
    const char *start = word.data, *end = slice_end(word);
    while (start < end && isspace((unsigned char)*start))
        start++;
    *minus = start < end && *start == '-';
    start += *minus || (start < end && *start == '+');
    const char *stop = start;
    while (stop < end && *stop != '\0' && !isspace((unsigned char)*stop))
        stop++;
    return number_parse(slice_between(start, stop), UINT64_MAX, magnitude);
}

MUST_CHECK static ALWAYS_INLINE bool field_parse(struct slice word, bool *minus, uint64_t *magnitude)
{
    *minus = false;
    return number_parse(word, UINT64_MAX, magnitude) || field_parse_untidy(word, minus, magnitude);
}

/* A minus sign is refused only where the result would be negative as a signed number. */
MUST_CHECK static inline bool field_unsigned(struct slice word, uint64_t *number)
{
    bool minus;
    if (!field_parse(word, &minus, number))
        return false;
    *number = minus ? -*number : *number;
    return !minus || *number <= INT64_MAX;
}

MUST_CHECK static inline bool field_signed(struct slice word, int32_t *number)
{
    bool minus;
    uint64_t magnitude;
    if (!field_parse(word, &minus, &magnitude) || magnitude > (uint64_t)INT64_MAX + minus)
        return false;
    *number = (int32_t)(minus ? -magnitude : magnitude);
    return true;
}

/* NO_VALUE if the word is no length. */
static inline int32_t field_length(struct slice word)
{
    int32_t length;
    return field_signed(word, &length) && length >= 0 && length <= FIELD_LENGTH_MAX ? length : NO_VALUE;
}
