/* Appends JSON to a buffer as it goes. A tree of a large fleet's figures would take the control thread
 * many times as long to build. Strings and numbers have the same form in Prometheus's text format. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Any bytes, escaped as text_escape() does, and then quoted. */
void write_quoted(struct buffer *out, struct slice bytes);
void write_integer(struct buffer *out, uint64_t number);
void write_millionths(struct buffer *out, uint64_t millionths);

/* Starts a member, after a comma if one is due. `key` needs no escaping. Here and below, it is NULL for
 * an array's element, or the document itself. */
void write_key(struct buffer *out, const char *key);
void write_sliced_key(struct buffer *out, struct slice key);
void write_open(struct buffer *out, const char *key, char bracket);
void write_close(struct buffer *out, char bracket);
/* NULL is written as null. */
void write_text(struct buffer *out, const char *key, const char *text);
void write_count(struct buffer *out, const char *key, uint64_t number);
/* As text, since not every reader of JSON keeps 64 bits. */
void write_id(struct buffer *out, const char *key, uint64_t id);
void write_boolean(struct buffer *out, const char *key, bool value);
/* An array with a string for each line. */
void write_lines(struct buffer *out, const char *key, struct slice text);
