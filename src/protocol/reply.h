/* A reply is one unit of what a server says: a line, a line with its value, or all of `stats`. */
#pragma once

#include "protocol/command.h"

#define REPLY_TOO_LARGE SLICE("SERVER_ERROR object too large for cache\r\n")

enum { REPLY_LINE_MAX = 8192, REPLY_STATS_MAX = 1 << 20, REPLY_VALUE_MAX = 1 << 30 };

struct reply {
    enum reply_code code;
    struct slice bytes;     /* all of it, as it came */
    struct slice arguments; /* the first line after its first word; for VALUE, after the key */
    struct slice key;       /* of VALUE */
    struct slice value;     /* of VALUE and VA */
    bool has_cas;           /* of VALUE */
};

enum reply_status { REPLY_WHOLE, REPLY_PARTIAL, REPLY_MALFORMED };

/* Reads the reply at the front of `input`. If it is partial, bytes.length is the least it can be. */
enum reply_status reply_read(struct slice input, struct reply *reply);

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
