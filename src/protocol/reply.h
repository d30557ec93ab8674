/* A reply is one unit of what a server says: a line, a line with its value, or all of `stats`. */
#pragma once

#include "protocol/command.h"
#include "protocol/key.h"

#define REPLY_TOO_LARGE SLICE("SERVER_ERROR object too large for cache\r\n")
#define REPLY_TOO_MANY_CONNECTIONS SLICE("ERROR Too many open connections\r\n")

enum { REPLY_LINE_MAX = 8192, REPLY_STATS_MAX = 1 << 20, REPLY_VALUE_MAX = 1 << 30 };

struct reply {
    enum reply_code code;
    struct slice bytes;     /* all of it, as it came */
    struct slice arguments; /* the first line after its first word; for VALUE, after the key */
    struct slice key;       /* of VALUE */
    struct slice value;     /* of VALUE and VA */
    bool has_cas;           /* of VALUE */
    const char *failure;    /* of MISS: NULL, or a word for why no server answered */
};

enum reply_status { REPLY_WHOLE, REPLY_PARTIAL, REPLY_MALFORMED };

/* Reads the reply at the front of `input`. If it is partial, bytes.length is the least it can be. */
enum reply_status reply_read(struct slice input, struct reply *reply);

/* Reads a space and 1 to 8 digits at `text`, which has room for them. Returns where they end, or NULL. */
static inline const char *reply_scan_number(const char *text, size_t *number)
{
    *number = 0;
#pragma GCC unroll 9
    for (size_t i = 1; i <= 9; i++) {
        size_t digit = (size_t)(uint8_t)text[i] - '0';
        if (digit > 9)
            return i > 1 && text[0] == ' ' ? text + i : NULL;
        *number = *number * 10 + digit;
    }
    return NULL;
}

/* A short cut for the commonest reply: a whole hit on this very key, with no CAS token. Returns its length.
 * If that is 0, reply_read() says what is there. */
static inline size_t reply_measure_hit(struct slice input, struct slice key)
{
    size_t prefix = strlen("VALUE "), flags, length;
    if (input.length < prefix + key.length + strlen(" 99999999 99999999\r\n") ||
        memcmp(input.data, "VALUE ", prefix) != 0 || !key_is_at(input.data + prefix, key))
        return 0;
    const char *next = reply_scan_number(input.data + prefix + key.length, &flags);
    if (!next || !(next = reply_scan_number(next, &length)))
        return 0;
    size_t whole = (size_t)(next - input.data) + length + 4;
    if (input.length < whole || memcmp(next, "\r\n", 2) != 0 || memcmp(next + 2 + length, "\r\n", 2) != 0)
        return 0;
    return whole;
}

/* The same for a hit with a CAS token. It also gives the token, and its text with the space before it. */
static inline size_t reply_measure_hit_with_token(struct slice input, struct slice key, uint64_t *token,
                                                  struct slice *token_text)
{
    enum { DIGITS_MAX = 19 };
    size_t prefix = strlen("VALUE "), flags, length;
    if (input.length < prefix + key.length + strlen(" 99999999 99999999 \r\n") + DIGITS_MAX ||
        memcmp(input.data, "VALUE ", prefix) != 0 || !key_is_at(input.data + prefix, key))
        return 0;
    const char *space = reply_scan_number(input.data + prefix + key.length, &flags);
    if (!space || !(space = reply_scan_number(space, &length)) || *space != ' ')
        return 0;
    const char *next = space + 1;
    for (*token = 0; next <= space + DIGITS_MAX && (unsigned)(*next - '0') <= 9; next++)
        *token = *token * 10 + (unsigned)(*next - '0');
    *token_text = slice_between(space, next);
    size_t whole = (size_t)(next - input.data) + length + 4;
    if (input.length < whole || memcmp(next, "\r\n", 2) != 0 || memcmp(next + 2 + length, "\r\n", 2) != 0)
        return 0;
    return whole;
}

/* Takes the next "STAT name value" line off the front of a `stats` reply. */
bool reply_take_stat(struct slice *rest, struct slice *name, struct slice *value);

/* The MEMCACHED_VERSION in a VERSION reply, or 0 if that does not start with three dotted numbers. */
uint32_t reply_version(const struct reply *reply);

static inline struct reply reply_made(enum reply_code code, struct slice bytes)
{
    return (struct reply){.code = code, .bytes = bytes};
}

static inline bool reply_is_error(const struct reply *reply)
{
    return reply->code >= REPLY_CLIENT_ERROR && reply->code <= REPLY_ERROR;
}
