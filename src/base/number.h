/* Decimal numbers in slices. These are on the hot path, where strtoul's need for a NUL and
 * snprintf's cost both count. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <stdint.h>

enum { NUMBER_TEXT_MAX = 20 };

/* Accepts digits only, and no value above `max`. */
MUST_CHECK static inline bool number_parse(struct slice text, uint64_t max, uint64_t *number)
{
    uint64_t value = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *number = value;
    return text.length > 0 && value <= max;
}

/* Writes at most NUMBER_TEXT_MAX digits at `out`, and returns where they end. */
static inline char *number_write(char *out, uint64_t number)
{
    char *end = out + 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > out; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}
