/* A reader cuts one client's bytes into requests, wherever the network cut them. It looks at no byte
 * more than a few times, and asks its caller to hold no more than one line and one value. */
#pragma once

#include "protocol/request.h"

struct reader_limits {
    uint64_t line_length, value_size;
};

/* A zeroed reader is at the start of a connection. */
struct reader {
    uint32_t searched; /* this much of the input holds no end of line */
    uint32_t needed;   /* nothing can be read from less input than this */
    uint32_t to_skip;  /* what is left of a refused value, or of a line's ending */
    uint32_t keys;     /* this much of the input is the further keys of a retrieval */
    int32_t expiry;    /* of that retrieval */
    enum command command;
    bool skips_line; /* the rest of a line that is too long */
    enum __attribute__((packed)) { WIRE_UNKNOWN, WIRE_TEXT, WIRE_BINARY } wire; /* the first byte decides */
    bool locked; /* its owner sets this until the client has logged in */
};

/* Takes the next request off the front of `input`, or returns false if that holds no whole one.
 * What is left of `input` must be at the front of the next call's. */
bool reader_next(struct reader *reader, struct slice *input, struct reader_limits limits,
                 struct request *request);

/* Takes the next of a retrieval's keys, which is the last if `keys` is then 0. */
static inline struct slice reader_take_key(struct reader *reader, struct slice *input)
{
    struct slice keys = {input->data, reader->keys}, key = slice_take_word(&keys);
    *input = slice_skip(*input, reader->keys - keys.length);
    reader->keys = (uint32_t)keys.length;
    if (keys.length == 0) {
        *input = slice_skip(*input, reader->to_skip);
        reader->to_skip = 0;
    }
    return key;
}

/* Whether the client is between requests, given that it has no input left over. */
static inline bool reader_is_idle(const struct reader *reader)
{
    return reader->to_skip == 0 && !reader->skips_line;
}

/* A short cut for the commonest requests: a tidy `get` of one key, and the further keys of any `get`.
 * It takes the key, as reader_take_key() does. If that is empty, reader_next() says what is there. */
static inline struct slice reader_take_get(struct reader *reader, struct slice *input,
                                           struct reader_limits limits)
{
    struct slice none = SLICE(""), get = SLICE("get ");
    if (reader->keys > 0)
        return reader->command == COMMAND_GET ? reader_take_key(reader, input) : none;
    if (!slice_starts_with(*input, get) || reader->wire != WIRE_TEXT || reader->locked ||
        reader->searched > 0 || !reader_is_idle(reader))
        return none;
    struct slice rest = slice_skip(*input, get.length);
    struct slice key = {rest.data, key_span((struct slice){rest.data, MIN(rest.length, KEY_MAX)})};
    rest = slice_skip(rest, key.length);
    if (key.length == 0 || get.length + key.length > limits.line_length ||
        !slice_starts_with(rest, SLICE("\r\n")))
        return none;
    *input = slice_skip(rest, 2);
    return key;
}
