/* A record is a ring as text, together with the marks of the server that holds it. docs/formats.md describes
 * it. It is stored data, so every later release must read it, and it is untrusted input. This does no I/O. */
#pragma once

#include "ring/marks.h"

#define RECORD_FIRST_LINE "mcring 1\n"
/* No epoch in a record is higher, which leaves room to count on. */
#define RECORD_EPOCH_MAX (UINT64_C(1) << 62)

enum { RECORD_SIZE_MAX = 1 << 20 };

/* All but the ring's history, which is long and seldom new. */
struct record_head {
    uint64_t clean_through, clean_for; /* the second is a server's id, or 0 */
    struct marks marks;
    uint64_t epoch, layout_id;
    uint64_t author;   /* the proxy that wrote it */
    struct slice ring; /* for record_read_ring() */
};

/* The part that is the same on every server. */
void record_write_ring(struct buffer *out, const struct ring *ring, uint64_t author);
void record_write(struct buffer *out, struct slice ring, const struct marks *marks, uint64_t clean_through,
                  uint64_t server_id);

/* These return NULL, or what is wrong with the text. */
MUST_CHECK const char *record_read_head(struct slice text, struct record_head *head);
/* The ring is not finished, and has the ids of its layouts but not the layouts themselves. */
MUST_CHECK const char *record_read_ring(struct slice text, struct ring **ring);

/* For other text in the same style: lines of a word and some numbers. */

/* Takes the first line off `text`. Returns NULL, or what is wrong with it. */
MUST_CHECK const char *record_take_format(struct slice *text);
/* Takes the next line off `text` if it is this word and exactly `count` numbers. */
MUST_CHECK bool record_take_line(struct slice *text, const char *word, uint64_t *numbers, size_t count);
void record_write_line(struct buffer *out, const char *word, const uint64_t *numbers, size_t count);

/* The same for a line of a word and some text, in which any control character is written as a space. */
MUST_CHECK bool record_take_text(struct slice *text, const char *word, char *out, size_t size);
void record_write_text(struct buffer *out, const char *word, const char *text);

bool record_is_of_later_format(struct slice text);
/* No clock is that wrong, and counting on from such an epoch could pass RECORD_EPOCH_MAX. */
bool record_epoch_is_absurd(uint64_t epoch);
#define RECORD_ABSURD "its epoch is more than a century ahead"

#define RECORD_LINE(out, word, ...)                               \
    record_write_line(out, word, (const uint64_t[]){__VA_ARGS__}, \
                      sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
