/* The stored form of a split value, which docs/formats.md describes: a head under the client's key, and
 * pieces under keys of their own. No two writes share a piece, so no reader can mix them. */
#pragma once

#include "protocol/key.h"

/* Only heads have these flags. A client's value with the same is split whatever its size. */
#define HEAD_FLAGS UINT32_C(0x6d637370)

/* With its key and header, a piece is below the least item limit that memcached allows by default. */
enum { PIECE_MAX = 500 << 10, PIECE_MIN = 1 << 10, PIECE_KEY_MAX = 64, HEAD_MAX = 128 };

struct head {
    uint64_t id[2];
    uint32_t flags; /* the client's */
    uint32_t length, piece_length;
    uint64_t checksum; /* of the value */
};

uint64_t pieces_checksum(struct slice value);

/* `room` has HEAD_MAX bytes. */
struct slice pieces_write_head(char *room, const struct head *head, struct slice key);

/* What clients have prepended and appended lies around the head. */
struct found_head {
    struct head head;
    struct slice before, after;
};

/* Returns false unless the item's value holds exactly one head that was made for this key. */
MUST_CHECK bool pieces_find_head(struct slice value, struct slice key, struct found_head *found);

static inline uint32_t pieces_count(const struct head *head)
{
    return (head->length + head->piece_length - 1) / head->piece_length;
}

/* `room` has PIECE_KEY_MAX bytes. */
struct slice pieces_write_key(char *room, const struct head *head, uint32_t index);
/* The index in a key that pieces_write_key() made. */
uint32_t pieces_index(struct slice key);
