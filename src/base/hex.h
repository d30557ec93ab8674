/* Bytes as hexadecimal digits, for keys that must pass through a URL or JSON unchanged. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <openssl/crypto.h>

#define HEX_SIZE(length) (2 * (length) + 1)

/* Returns `out`, which has room for HEX_SIZE(bytes.length). */
static inline char *hex_encode(char *out, struct slice bytes)
{
    INVARIANT(OPENSSL_buf2hexstr_ex(out, HEX_SIZE(bytes.length), NULL, (const unsigned char *)bytes.data,
                                    bytes.length, '\0'));
    return out;
}

/* The result is empty if the text is not hexadecimal, or does not fit. */
static inline struct slice hex_decode(char *out, size_t room, const char *text)
{
    size_t length = 0;
    bool decoded = OPENSSL_hexstr2buf_ex((unsigned char *)out, room, &length, text, '\0');
    return (struct slice){out, decoded ? length : 0};
}
