/* The binary protocol's packets: a header of 24 bytes, then extras, key and value. Numbers are big-endian.
 * packet.c reads requests and response.c words the answers; between the two, a packet is a meta command. */
#pragma once

#include "protocol/reader.h"

#include <limits.h>

enum { PACKET_HEADER_SIZE = 24, PACKET_REQUEST = 0x80, PACKET_RESPONSE = 0x81 };

/* Where the header's fields are. */
enum {
    PACKET_OPCODE = 1,
    PACKET_KEY_LENGTH = 2,
    PACKET_EXTRAS_LENGTH = 4,
    PACKET_BODY_LENGTH = 8,
    PACKET_OPAQUE = 12,
    PACKET_CAS = 16,
};

enum packet_status {
    STATUS_OK = 0x00,
    STATUS_NOT_FOUND = 0x01,
    STATUS_EXISTS = 0x02,
    STATUS_TOO_LARGE = 0x03,
    STATUS_INVALID = 0x04,
    STATUS_NOT_STORED = 0x05,
    STATUS_NOT_A_NUMBER = 0x06,
    STATUS_FORBIDDEN = 0x20,
    STATUS_UNKNOWN = 0x81,
    STATUS_NO_MEMORY = 0x82,
    STATUS_TEMPORARY = 0x86,
};

/* What an opcode asks for, quietly or not. */
enum operation {
    OPERATION_UNKNOWN,
    OPERATION_GET,
    OPERATION_GAT,
    OPERATION_TOUCH,
    OPERATION_SET,
    OPERATION_ADD,
    OPERATION_REPLACE,
    OPERATION_APPEND,
    OPERATION_PREPEND,
    OPERATION_DELETE,
    OPERATION_INCREMENT,
    OPERATION_DECREMENT,
    OPERATION_FLUSH,
    OPERATION_STAT,
    OPERATION_NOOP,
    OPERATION_QUIT,
    OPERATION_VERSION, /* this and all after it are served before login */
    OPERATION_MECHANISMS,
    OPERATION_LOGIN,
};

/* As reader_next(), for a client that speaks the binary protocol. */
bool packet_next(struct reader *reader, struct slice *input, struct reader_limits limits,
                 struct request *request);

static inline uint64_t packet_read_number(const char *bytes, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return be64toh(number) >> (sizeof number - size) * CHAR_BIT;
}

/* Returns where the number ends. */
static inline char *packet_write_number(char *out, uint64_t number, size_t size)
{
    uint64_t bytes = htobe64(number << (sizeof number - size) * CHAR_BIT);
    memcpy(out, &bytes, size);
    return out + size;
}
