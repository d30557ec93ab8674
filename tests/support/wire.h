/* A raw connection. While it waits to send it also reads, so no size of request can deadlock it.
 * An address is "HOST:PORT", "[IPV6]:PORT" or the path of a Unix socket. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

struct wire {
    int socket;
    bool ended;          /* the peer has closed or reset */
    struct buffer input; /* received, and not yet taken */
};

struct wire *wire_open(const char *address);
/* NULL if nothing listens there. */
struct wire *wire_try_open(const char *address);
struct wire *wire_adopt(int socket);
int wire_listen(const char *address);
void wire_close(struct wire *wire);
/* Closes with a reset, which the peer sees as an error and not as an end. */
void wire_reset(struct wire *wire);
void wire_half_close(struct wire *wire);

void wire_send(struct wire *wire, const char *format, ...) PRINTF_LIKE(2, 3);
void wire_send_bytes(struct wire *wire, struct slice bytes);
/* Sends what the socket takes at once, reads nothing, and returns the count. */
size_t wire_offer(struct wire *wire, struct slice bytes);

/* Waits for more input, or for the end, and returns whether some came. */
bool wire_receive(struct wire *wire);
/* Whether input or the end has arrived. It does not wait. */
bool wire_has_news(struct wire *wire);
/* The next line, without its CR LF. */
char *wire_line(struct wire *wire);
/* Everything up to and including `ending`. */
char *wire_until(struct wire *wire, const char *ending);

/* A failed expectation is reported at the caller's line. */
#define wire_expect(wire, ...) wire_expect_bytes(wire, slice_of(text(__VA_ARGS__)))
#define wire_expect_bytes(wire, bytes) WIRE_CHECK(wire_mismatch(wire, bytes))
/* Takes one line, which must start with the prefix. */
#define wire_expect_prefix(wire, prefix) WIRE_CHECK(wire_prefix_mismatch(wire, prefix))
/* The peer closes, having sent nothing more. */
#define wire_expect_end(wire) WIRE_CHECK(wire_end_mismatch(wire))
#define wire_ask(wire, request, reply) WIRE_CHECK(wire_answer_mismatch(wire, request, reply))

#define wire_set(wire, key, value) wire_ask(wire, set_command(key, value), "STORED\r\n")
/* The value, or NULL for a miss. */
char *wire_get(struct wire *wire, const char *key);
/* One number from `stats`. */
uint64_t wire_stat(struct wire *wire, const char *name);

/* A whole `set`, and the part of a get's reply that holds its value. */
char *set_command(const char *key, const char *value);
char *value_reply(const char *key, const char *value);

/* Each returns NULL, or what went wrong. */
const char *wire_mismatch(struct wire *wire, struct slice expected);
const char *wire_prefix_mismatch(struct wire *wire, const char *prefix);
const char *wire_end_mismatch(struct wire *wire);
const char *wire_answer_mismatch(struct wire *wire, const char *request, const char *reply);

#define WIRE_CHECK(call)                                     \
    do {                                                     \
        const char *wire_fault = call;                       \
        ck_assert_msg(wire_fault == NULL, "%s", wire_fault); \
    } while (0)
