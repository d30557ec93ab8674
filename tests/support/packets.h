/* The client's side of the binary protocol, written apart from the proxy's own. */
#pragma once

#include "support/wire.h"

/* clang-format off */
enum {
    OP_GET, OP_SET, OP_ADD, OP_REPLACE, OP_DELETE, OP_INCR, OP_DECR, OP_QUIT, OP_FLUSH, OP_GETQ, OP_NOOP,
    OP_VERSION, OP_GETK, OP_GETKQ, OP_APPEND, OP_PREPEND, OP_STAT, OP_SETQ, OP_ADDQ, OP_REPLACEQ, OP_DELETEQ,
    OP_INCRQ, OP_DECRQ, OP_QUITQ, OP_FLUSHQ, OP_APPENDQ, OP_PREPENDQ, OP_TOUCH = 0x1c, OP_GAT, OP_GATQ,
    OP_MECHANISMS = 0x20, OP_AUTH, OP_GATK = 0x23, OP_GATKQ,
};
/* clang-format on */

struct message {
    uint8_t opcode;
    uint16_t status;
    uint32_t opaque;
    uint64_t cas;
    struct slice extras, key, value;
};

#define MESSAGE(...) ((struct message){.opcode = __VA_ARGS__})
/* The extras of a `set` with no flags that never expires. */
#define PLAIN_ITEM SLICE("\0\0\0\0\0\0\0\0")

void message_write(struct buffer *out, struct message request);
void message_send(struct wire *wire, struct message request);
struct message message_receive(struct wire *wire);
struct message message_ask(struct wire *wire, struct message request);
