#include "protocol/pieces.h"

#include "base/number.h"
#include "protocol/reply.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#define HEAD_START "mcring-split 1 "
#define HEX "%016" PRIx64

uint64_t pieces_checksum(struct slice value)
{
    return XXH3_64bits(value.data, value.length);
}

struct slice pieces_write_head(char *room, const struct head *head, struct slice key)
{
    int length =
        snprintf(room, HEAD_MAX, HEAD_START HEX HEX " %" PRIu32 " %" PRIu32 " %" PRIu32 " " HEX " " HEX "\n",
                 head->id[0], head->id[1], head->flags, head->length, head->piece_length, head->checksum,
                 pieces_checksum(key));
    return (struct slice){room, (size_t)length};
}

static uint64_t take_hex(struct slice *word)
{
    uint64_t number = 0;
    for (int i = 0; i < 16 && word->length > 0; i++, *word = slice_skip(*word, 1))
        number =
            number << 4 | ((word->data[0] > '9' ? word->data[0] - 'a' + 10U : word->data[0] - '0' + 0U) & 15);
    return number;
}

static uint32_t take_number(struct slice *rest)
{
    uint64_t number;
    return number_parse(slice_take_word(rest), UINT32_MAX, &number) ? (uint32_t)number : 0;
}

/* Returns the length of the head that the text starts with, or 0. It is one if writing it gives the same. */
static size_t read_head(struct slice text, struct slice key, struct head *head)
{
    char room[HEAD_MAX];
    struct slice rest = slice_skip((struct slice){text.data, MIN(text.length, HEAD_MAX)}, strlen(HEAD_START));
    struct slice word = slice_take_word(&rest);
    head->id[0] = take_hex(&word);
    head->id[1] = take_hex(&word);
    head->flags = take_number(&rest);
    head->length = take_number(&rest);
    head->piece_length = take_number(&rest);
    word = slice_take_word(&rest);
    head->checksum = take_hex(&word);
    if (head->length > REPLY_VALUE_MAX || head->piece_length < PIECE_MIN || head->piece_length > PIECE_MAX)
        return 0;
    struct slice written = pieces_write_head(room, head, key);
    return slice_starts_with(text, written) ? written.length : 0;
}

bool pieces_find_head(struct slice value, struct slice key, struct found_head *found)
{
    size_t count = 0;
    struct slice rest = value;
    for (const char *start; (start = memmem(rest.data, rest.length, HEAD_START, strlen(HEAD_START)));) {
        struct head head;
        rest = slice_between(start, slice_end(value));
        size_t length = read_head(rest, key, &head);
        if (length > 0 && count++ == 0)
            *found = (struct found_head){head, slice_between(value.data, start), slice_skip(rest, length)};
        rest = slice_skip(rest, 1);
    }
    return count == 1;
}

struct slice pieces_write_key(char *room, const struct head *head, uint32_t index)
{
    int length = snprintf(room, PIECE_KEY_MAX, "%s" HEX HEX "-%" PRIu32, KEY_OF_PIECE.data, head->id[0],
                          head->id[1], index);
    return (struct slice){room, (size_t)length};
}

uint32_t pieces_index(struct slice key)
{
    struct slice digits = slice_skip(key, KEY_OF_PIECE.length + 32 + strlen("-"));
    return take_number(&digits);
}
