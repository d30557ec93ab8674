/* Keys, and the base64 form in which meta commands carry those that a text line cannot. */
#pragma once

#include "base/macros.h"
#include "base/slice.h"

#include <endian.h>
#include <stdint.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { KEY_MAX = 250, KEY_BASE64_MAX = KEY_MAX / 4 * 3 };

/* The proxy's own items on the servers have keys that start with this, and no client may write those. */
#define KEY_RESERVED SLICE("mcring:")
/* The pieces of split values (pieces.h) are listed, copied and swept like clients' items, so theirs differ.
 */
#define KEY_OF_PIECE SLICE("mcring-piece:")

/* Most keys are short enough for two overlapping moves, which cost less than a call. */
static inline char *key_write(char *out, struct slice key)
{
    if (key.length < 16 || key.length > 32)
        return slice_write(out, key);
    memcpy(out, key.data, 16);
    memcpy(out + key.length - 16, slice_end(key) - 16, 16);
    return out + key.length;
}

static inline bool key_is_at(const char *place, struct slice key)
{
    if (key.length < 16 || key.length > 32)
        return memcmp(place, key.data, key.length) == 0;
    return memcmp(place, key.data, 16) == 0 && memcmp(place + key.length - 16, slice_end(key) - 16, 16) == 0;
}

/* How many of the first bytes are neither spaces nor control characters. It looks at sixteen at a time on
 * x86, and otherwise at eight. */
static inline size_t key_span(struct slice bytes)
{
    const uint64_t ones = UINT64_MAX / 255;
    size_t span = 0;
#ifdef __SSE2__
    for (__m128i block; span + sizeof block <= bytes.length; span += sizeof block) {
        memcpy(&block, bytes.data + span, sizeof block);
        int low = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_min_epu8(block, _mm_set1_epi8(' ')), block));
        if (low != 0)
            return span + (unsigned)__builtin_ctz((unsigned)low);
    }
#endif
    for (uint64_t word; span + sizeof word <= bytes.length; span += sizeof word) {
        memcpy(&word, bytes.data + span, sizeof word);
        uint64_t low = (le64toh(word) - ones * (' ' + 1)) & ~le64toh(word) & ones << 7;
        if (low != 0)
            return span + (size_t)__builtin_ctzll(low) / 8;
    }
    while (span < bytes.length && (uint8_t)bytes.data[span] > ' ')
        span++;
    return span;
}

/* Whether the key can stand in a command line as it is. */
bool key_is_text(struct slice key);

/* Whether a command can name it at all, as it is or in base64. */
static inline bool key_is_nameable(struct slice key)
{
    return key.length <= KEY_BASE64_MAX || key_is_text(key);
}

/* `me` and `mg` name an item in base64 only if `ms` made it. So a server must never be asked to name a key
 * that holds a line feed: the rest of it would pass for the next reply, which may be another client's. */
static inline bool key_breaks_lines(struct slice key)
{
    return memchr(key.data, '\n', key.length) != NULL;
}

/* Decodes as memcached does, passing over bytes outside the alphabet. `text` is at most KEY_MAX long,
 * and so is the room at `out`. The result is empty if `text` is not base64. */
struct slice key_decode(struct slice text, char *out);

/* Writes the base64 form of a key of at most KEY_BASE64_MAX bytes, and returns where it ends. */
char *key_encode(char *out, struct slice key);
