/* A request is one checked command on at most one key: a multiget becomes one request per key.
 * Its slices point into the input that it was read from, or into the request itself.
 *
 * A client's own line is never forwarded. A server is sent what request_write() makes of the checked
 * fields, without `noreply` or `q`, so that every command has exactly one reply. */
#pragma once

#include "protocol/command.h"
#include "protocol/key.h"

#include <time.h>

enum {
    META_WORDS_MAX = 19, /* the key and the flags: no memcached takes more */
    META_OPAQUE_MAX = 32,
    REQUEST_LINE_MAX = 1024, /* no line that request_write() makes is longer */
    EXPIRY_RELATIVE_MAX = 30 * 24 * 60 * 60,
};

/* A binary client's part of the form. packet.h has the numbers. */
struct packet_form {
    uint8_t opcode, operation;
    uint8_t status; /* of a refusal */
    bool is_last;   /* nothing after it can be read, so the connection must end */
    char opaque[4];
};

/* What outlives a request until its reply comes: all that is needed to word the client's answer. */
struct request_form {
    enum command command;
    bool writes : 1;
    bool quiet : 1;     /* noreply, meta's q, or a quiet opcode */
    bool last_key : 1;  /* END follows this key's answer */
    bool too_large : 1; /* its value was refused; a `set` is then a delete, as memcached drops the old one */
    bool base64 : 1;
    bool echoes_key : 1;
    bool key_before_opaque : 1;
    bool binary : 1;
    bool was_meta : 1;   /* a classic store that stands for an `ms` */
    bool owes_token : 1; /* and that had asked for the CAS token */
    uint8_t opaque_length : 6;
    uint8_t stripped; /* bytes that routes took off the front of the key */
    union {
        char opaque[META_OPAQUE_MAX]; /* with its leading O */
        struct {
            struct packet_form packet;
            uint32_t refused_length; /* with `too_large` */
        };
    };
};

struct meta_flag {
    char letter;
    bool negative;
    uint64_t number; /* for M, the mode's letter */
};

struct request {
    struct request_form form;
    struct slice key;   /* decoded, if it came as base64; for `stats`, the arguments */
    struct slice value; /* for COMMAND_INVALID, the error line to answer with */
    uint32_t flags;
    int32_t expiry;           /* also the delay of flush_all */
    uint64_t number;          /* a CAS token or a delta */
    const char *strict_error; /* what servers before 1.6.40 say to a line that later ones accept, or NULL */
    uint8_t meta_count;
    struct meta_flag meta[META_WORDS_MAX];
    char decoded_key[KEY_MAX];
};

static inline void request_begin(struct request *request, enum command command, struct slice key)
{
    request->form = (struct request_form){.command = command, .writes = commands[command].writes};
    request->key = key;
    request->value = SLICE("");
    request->expiry = 0;
    request->strict_error = NULL;
    request->meta_count = 0;
}

static inline void request_refuse(struct request *request, struct slice error_line)
{
    request->form.command = COMMAND_INVALID;
    request->value = error_line;
}

static inline void request_note_too_large(struct request *request, size_t length)
{
    request->form.too_large = true;
    request->form.opaque_length = 0;
    request->form.refused_length = (uint32_t)length;
}

#define REQUEST_DELETE_USAGE "CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]\r\n"
#define REQUEST_TOO_MANY_WORDS "ERROR\r\n"

static inline void request_note_laxity(struct request *request, const char *strict_error)
{
    if (!request->strict_error)
        request->strict_error = strict_error;
}

/* What decides whether a pool takes a request that is well formed. */
struct request_terms {
    uint32_t oldest_version; /* UINT32_MAX while unknown */
    bool protects, tags;     /* it has stale protection; it tags CAS tokens */
};

static inline bool request_needs_vetting(const struct request *request)
{
    return request->strict_error || request->meta_count > 0;
}

/* Refuses the request if it does not meet the terms. */
void request_vet(struct request *request, struct request_terms terms);

/* A copy that owns its key and value, in one allocation. */
struct request *request_copy(const struct request *request);

static inline size_t request_size(const struct request *request)
{
    return sizeof *request + request->value.length;
}

/* The same in memory of the caller's, of at least request_size() bytes. */
static inline struct request *request_copy_to(struct request *copy, const struct request *request)
{
    memcpy(copy, request, offsetof(struct request, meta));
    for (size_t i = 0; i < request->meta_count; i++)
        copy->meta[i] = request->meta[i];
    copy->key.data = copy->decoded_key;
    key_write(copy->decoded_key, request->key);
    copy->value.data = (char *)(copy + 1);
    if (request->value.length > 0)
        slice_write((char *)(copy + 1), request->value);
    return copy;
}

/* Makes a request that deletes a key of any bytes. */
void request_begin_delete(struct request *request, struct slice key);

/* An expiry of 0 is never, one above 30 days is a Unix time, and a negative one is already past. This gives
 * the seconds that are left of any but the first. */
static inline int64_t request_time_left(int32_t expiry, time_t now)
{
    return expiry > EXPIRY_RELATIVE_MAX ? expiry - now : expiry;
}

/* Caps each expiry that the request sets at `max_ttl` seconds. A date becomes a number of seconds, so that
 * the server's clock has no say. */
void request_cap_ttl(struct request *request, uint32_t max_ttl, time_t now);

/* Writes the command for a server, in at most REQUEST_LINE_MAX bytes more than the value's length.
 * Returns where it ends. */
char *request_write(char *out, const struct request *request);
