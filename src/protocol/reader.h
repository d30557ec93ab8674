/* A reader cuts one client's bytes into requests, wherever the network cut them. It looks at no byte
 * more than a few times, and asks its caller to hold no more than one line and one value. */
#pragma once

#include "protocol/request.h"
#include "protocol/skim.h"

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
    bool skips_line;   /* the rest of a line that is too long */
    bool owes_refusal; /* of that line */
    enum __attribute__((packed)) { WIRE_UNKNOWN, WIRE_TEXT, WIRE_BINARY } wire; /* the first byte decides */
    bool locked; /* its owner sets this until the client has logged in */
    struct skim skim;
};

/* Takes the next request off the front of `input`, or returns false if that holds no whole one.
 * What is left of `input` must be at the front of the next call's. */
bool reader_next(struct reader *reader, struct slice *input, struct reader_limits limits,
                 struct request *request);

/* Whether the client is between requests, given that it has no input left over. */
static inline bool reader_is_idle(const struct reader *reader)
{
    return reader->to_skip == 0 && !reader->skips_line;
}

enum { GETS_MAX = 32 };

/* Keys of plain gets, in the order they came. */
struct gets {
    size_t count;
    uint32_t last_keys; /* bit i is set if key i ends its request */
    struct slice keys[GETS_MAX];
};
_Static_assert(GETS_MAX <= 32, "last_keys has a bit for each key");

/* If not, reader_take_gets() would take nothing. */
static inline bool reader_may_be_at_gets(const struct reader *reader, struct slice input)
{
    return reader->keys > 0 || slice_starts_with(input, SLICE("get "));
}

/* A short cut for the commonest requests: tidy `get`s of one key, and the further keys of any `get`.
 * It takes up to `room` keys, as reader_next() would. Where it stops, that says what is there. */
void reader_take_gets(struct reader *reader, struct slice *input, struct reader_limits limits, size_t room,
                      struct gets *gets);
