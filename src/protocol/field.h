/* Numbers in a command line. They are spelt as memcached's strtol allows, with a sign and white space
 * around them, but one that does not fit its field is refused, where memcached would wrap it. */
#pragma once

#include "base/number.h"

#include <ctype.h>

#define BAD_FORMAT SLICE("CLIENT_ERROR bad command line format\r\n")

/* The longest value that a command line may announce. */
#define FIELD_LENGTH_MAX (INT32_MAX - 2)

MUST_CHECK static inline bool field_parse(struct slice word, uint64_t max, bool *negative, uint64_t *number)
{
    const char *start = word.data, *end = slice_end(word);
    while (start < end && isspace((unsigned char)*start))
        start++;
    bool minus = start < end && *start == '-';
    start += minus || (start < end && *start == '+');
    const char *stop = start;
    while (stop < end && !isspace((unsigned char)*stop))
        stop++;
    bool valid = number_parse(slice_between(start, stop), max, number);
    *negative = valid && minus && *number != 0;
    return valid;
}

MUST_CHECK static inline bool field_unsigned(struct slice word, uint64_t max, uint64_t *number)
{
    bool negative;
    return number_parse(word, max, number) || (field_parse(word, max, &negative, number) && !negative);
}

MUST_CHECK static inline bool field_expiry(struct slice word, int32_t *expiry)
{
    bool negative;
    uint64_t number = 0;
    if (!field_parse(word, (uint64_t)INT32_MAX + 1, &negative, &number) || (!negative && number > INT32_MAX))
        return false;
    *expiry = negative ? -1 : (int32_t)number;
    return true;
}
