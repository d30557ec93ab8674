#include "support/packets.h"

#include "support/scratch.h"

#include <check.h>
#include <endian.h>

struct header {
    uint8_t magic, opcode;
    uint16_t key_length;
    uint8_t extras_length, data_type;
    uint16_t status;
    uint32_t body_length, opaque;
    uint64_t cas;
};

void message_write(struct buffer *out, struct message request)
{
    struct slice parts[] = {request.extras, request.key, request.value};
    struct header header = {
        .magic = 0x80,
        .opcode = request.opcode,
        .key_length = htobe16(request.key.length),
        .extras_length = (uint8_t)request.extras.length,
        .body_length = htobe32(request.extras.length + request.key.length + request.value.length),
        .opaque = request.opaque,
        .cas = htobe64(request.cas),
    };
    buffer_append(out, (struct slice){(const char *)&header, sizeof header});
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].length > 0)
            buffer_append(out, parts[i]);
}

void message_send(struct wire *wire, struct message request)
{
    struct buffer bytes = {0};
    message_write(&bytes, request);
    wire_send_bytes(wire, buffer_bytes(&bytes));
    buffer_free(&bytes);
}

static struct slice take(struct wire *wire, size_t length)
{
    while (buffer_length(&wire->input) < length)
        ck_assert_msg(wire_receive(wire), "no whole response came");
    struct slice bytes = {text_of((struct slice){buffer_bytes(&wire->input).data, length}), length};
    buffer_consume(&wire->input, length);
    return bytes;
}

struct message message_receive(struct wire *wire)
{
    struct header header;
    memcpy(&header, take(wire, sizeof header).data, sizeof header);
    ck_assert(header.magic == 0x81 && header.data_type == 0);
    struct message response = {.opcode = header.opcode,
                               .status = be16toh(header.status),
                               .opaque = header.opaque,
                               .cas = be64toh(header.cas)};
    response.extras = take(wire, header.extras_length);
    response.key = take(wire, be16toh(header.key_length));
    response.value = take(wire, be32toh(header.body_length) - response.extras.length - response.key.length);
    return response;
}

struct message message_ask(struct wire *wire, struct message request)
{
    message_send(wire, request);
    struct message response = message_receive(wire);
    ck_assert(response.opcode == request.opcode && response.opaque == request.opaque);
    return response;
}
