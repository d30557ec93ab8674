#include "protocol/packet.h"

#include "protocol/login.h"
#include "protocol/meta.h"

/* As a counter's expiry, this says that a missing counter is not to be created. */
#define NO_INITIAL_VALUE UINT32_MAX

static const struct opcode {
    enum operation operation;
    bool quiet, echoes_key;
} opcodes[UINT8_MAX + 1] = {
    [0x00] = {.operation = OPERATION_GET},
    [0x01] = {.operation = OPERATION_SET},
    [0x02] = {.operation = OPERATION_ADD},
    [0x03] = {.operation = OPERATION_REPLACE},
    [0x04] = {.operation = OPERATION_DELETE},
    [0x05] = {.operation = OPERATION_INCREMENT},
    [0x06] = {.operation = OPERATION_DECREMENT},
    [0x07] = {.operation = OPERATION_QUIT},
    [0x08] = {.operation = OPERATION_FLUSH},
    [0x09] = {.operation = OPERATION_GET, .quiet = true},
    [0x0a] = {.operation = OPERATION_NOOP},
    [0x0b] = {.operation = OPERATION_VERSION},
    [0x0c] = {.operation = OPERATION_GET, .echoes_key = true},
    [0x0d] = {.operation = OPERATION_GET, .quiet = true, .echoes_key = true},
    [0x0e] = {.operation = OPERATION_APPEND},
    [0x0f] = {.operation = OPERATION_PREPEND},
    [0x10] = {.operation = OPERATION_STAT},
    [0x11] = {.operation = OPERATION_SET, .quiet = true},
    [0x12] = {.operation = OPERATION_ADD, .quiet = true},
    [0x13] = {.operation = OPERATION_REPLACE, .quiet = true},
    [0x14] = {.operation = OPERATION_DELETE, .quiet = true},
    [0x15] = {.operation = OPERATION_INCREMENT, .quiet = true},
    [0x16] = {.operation = OPERATION_DECREMENT, .quiet = true},
    [0x17] = {.operation = OPERATION_QUIT, .quiet = true},
    [0x18] = {.operation = OPERATION_FLUSH, .quiet = true},
    [0x19] = {.operation = OPERATION_APPEND, .quiet = true},
    [0x1a] = {.operation = OPERATION_PREPEND, .quiet = true},
    [0x1c] = {.operation = OPERATION_TOUCH},
    [0x1d] = {.operation = OPERATION_GAT},
    [0x1e] = {.operation = OPERATION_GAT, .quiet = true},
    [0x20] = {.operation = OPERATION_MECHANISMS},
    [0x21] = {.operation = OPERATION_LOGIN},
    [0x22] = {.operation = OPERATION_LOGIN},
    [0x23] = {.operation = OPERATION_GAT, .echoes_key = true},
    [0x24] = {.operation = OPERATION_GAT, .quiet = true, .echoes_key = true},
};

/* The command that an operation becomes, and the parts of its packet. */
static const struct shape {
    enum command command;
    uint8_t extras;
    bool has_key, has_value;
    char mode;
    const char *wanted; /* the flags that ask for what the response carries */
} shapes[] = {
    [OPERATION_UNKNOWN] = {COMMAND_INVALID, 0, false, false, 0, ""},
    [OPERATION_GET] = {COMMAND_MG, 0, true, false, 0, "fcv"},
    [OPERATION_GAT] = {COMMAND_MG, 4, true, false, 0, "fcv"},
    [OPERATION_TOUCH] = {COMMAND_MG, 4, true, false, 0, "fc"},
    [OPERATION_SET] = {COMMAND_MS, 8, true, true, 0, "c"},
    [OPERATION_ADD] = {COMMAND_MS, 8, true, true, 'E', "c"},
    [OPERATION_REPLACE] = {COMMAND_MS, 8, true, true, 'R', "c"},
    [OPERATION_APPEND] = {COMMAND_MS, 0, true, true, 'A', "c"},
    [OPERATION_PREPEND] = {COMMAND_MS, 0, true, true, 'P', "c"},
    [OPERATION_DELETE] = {COMMAND_MD, 0, true, false, 0, ""},
    [OPERATION_INCREMENT] = {COMMAND_MA, 20, true, false, 0, "cv"},
    [OPERATION_DECREMENT] = {COMMAND_MA, 20, true, false, 'D', "cv"},
    [OPERATION_FLUSH] = {COMMAND_FLUSH_ALL, 4, false, false, 0, ""},
    [OPERATION_STAT] = {COMMAND_STATS, 0, true, false, 0, ""},
    [OPERATION_NOOP] = {COMMAND_MN, 0, false, false, 0, ""},
    [OPERATION_QUIT] = {COMMAND_QUIT, 0, false, false, 0, ""},
    [OPERATION_VERSION] = {COMMAND_VERSION, 0, false, false, 0, ""},
    [OPERATION_MECHANISMS] = {COMMAND_LOGIN, 0, false, false, 0, ""},
    [OPERATION_LOGIN] = {COMMAND_LOGIN, 0, true, true, 0, ""},
};

/* Only the lengths of its slices may be used until the bytes are known to have come. */
struct packet {
    const char *header;
    enum operation operation;
    struct slice extras, key, value;
};

static void begin(struct request *request, const struct packet *packet)
{
    uint8_t opcode = (uint8_t)packet->header[PACKET_OPCODE];
    struct request_form *form = &request->form;
    form->binary = true;
    form->quiet = opcodes[opcode].quiet;
    form->echoes_key = opcodes[opcode].echoes_key;
    form->packet = (struct packet_form){.opcode = opcode, .operation = (uint8_t)packet->operation};
    memcpy(form->packet.opaque, packet->header + PACKET_OPAQUE, sizeof form->packet.opaque);
}

static void refuse(struct request *request, enum packet_status status, struct slice why)
{
    request_refuse(request, why);
    request->form.packet.status = (uint8_t)status;
}

/* The meta commands take a signed time, which ends in 2038. */
static uint64_t expiry_at(const char *bytes)
{
    return MIN(packet_read_number(bytes, 4), INT32_MAX);
}

static void add_extras(struct request *request, struct slice extras)
{
    if (request->form.command == COMMAND_MA) {
        meta_add(request, 'D', packet_read_number(extras.data, 8));
        if (packet_read_number(extras.data + 16, 4) == NO_INITIAL_VALUE)
            return;
        meta_add(request, 'J', packet_read_number(extras.data + 8, 8));
        meta_add(request, 'N', expiry_at(extras.data + 16));
    } else if (extras.length > 0) {
        if (request->form.command == COMMAND_MS)
            meta_add(request, 'F', packet_read_number(extras.data, 4));
        meta_add(request, 'T', expiry_at(slice_end(extras) - 4));
        request->form.writes = true;
    }
}

static void translate_keyed(struct request *request, const struct packet *packet)
{
    const struct shape *shape = &shapes[packet->operation];
    uint64_t cas = shape->command == COMMAND_MG ? 0 : packet_read_number(packet->header + PACKET_CAS, 8);
    /* With a token, add and replace are both a plain compare-and-swap. */
    bool swaps = cas != 0 && (shape->mode == 'E' || shape->mode == 'R');
    request->form.base64 = !key_is_text(packet->key);
    request->value = packet->value;
    add_extras(request, packet->extras);
    if (shape->mode && !swaps)
        meta_add(request, 'M', (uint64_t)shape->mode);
    if (cas != 0)
        meta_add(request, 'C', cas);
    for (const char *letter = shape->wanted; *letter; letter++)
        meta_add(request, *letter, 0);
}

static void translate(struct request *request, const struct packet *packet)
{
    if (commands[request->form.command].syntax == SYNTAX_META)
        translate_keyed(request, packet);
    else if (packet->operation == OPERATION_FLUSH && packet->extras.length > 0)
        request->expiry = (int32_t)expiry_at(packet->extras.data);
    else if (packet->operation == OPERATION_LOGIN)
        login_parse_sasl(request, packet->key, packet->value);
}

static bool has_its_shape(const struct packet *packet)
{
    const struct shape *shape = &shapes[packet->operation];
    bool omits_delay = packet->operation == OPERATION_FLUSH && packet->extras.length == 0;
    return (packet->extras.length == shape->extras || omits_delay) &&
           ((packet->key.length > 0) == shape->has_key || packet->operation == OPERATION_STAT) &&
           (packet->value.length == 0 || shape->has_value);
}

/* Like memcached, this gives up on a client whose header makes no sense, and returns false. */
static bool read_header(const struct reader *reader, struct packet *packet, struct request *request)
{
    const char *header = packet->header;
    size_t body_length = packet_read_number(header + PACKET_BODY_LENGTH, 4);
    packet->extras.length = packet_read_number(header + PACKET_EXTRAS_LENGTH, 1);
    packet->key.length = packet_read_number(header + PACKET_KEY_LENGTH, 2);
    packet->value.length = body_length - packet->extras.length - packet->key.length;
    bool too_early = reader->locked && (packet->operation < OPERATION_VERSION || body_length > LOGIN_MAX);
    if ((uint8_t)header[0] != PACKET_REQUEST || packet->extras.length + packet->key.length > body_length)
        refuse(request, STATUS_UNKNOWN, SLICE(""));
    else if (too_early)
        refuse(request, STATUS_FORBIDDEN, SLICE(""));
    else if (packet->key.length > KEY_MAX ||
             (packet->operation != OPERATION_UNKNOWN && !has_its_shape(packet)))
        refuse(request, STATUS_INVALID, SLICE(""));
    else
        return true;
    request->form.packet.is_last = true;
    return false;
}

/* Returns whether the request could be settled without its value. */
static bool refuse_by_key(struct request *request, const struct packet *packet, uint64_t value_limit)
{
    bool keyed = commands[request->form.command].syntax == SYNTAX_META;
    if (packet->operation == OPERATION_UNKNOWN) {
        refuse(request, STATUS_UNKNOWN, SLICE(""));
    } else if (keyed && packet->key.length > KEY_BASE64_MAX && !key_is_text(packet->key)) {
        refuse(request, STATUS_INVALID,
               SLICE("A key with a space, newline or NUL may have at most 186 bytes"));
    } else if (packet->value.length <= (keyed ? value_limit : LOGIN_MAX)) {
        return false;
    } else if (packet->operation == OPERATION_SET) { /* memcached drops the old value */
        request_begin_delete(request, packet->key);
        begin(request, packet);
        request_note_too_large(request, packet->value.length);
    } else {
        refuse(request, STATUS_TOO_LARGE, SLICE(""));
        if (keyed)
            request_note_too_large(request, packet->value.length);
    }
    return true;
}

static bool has_come(struct reader *reader, struct slice input, size_t length)
{
    reader->needed = input.length < length ? (uint32_t)length : 0;
    return input.length >= length;
}

bool packet_next(struct reader *reader, struct slice *input, struct reader_limits limits,
                 struct request *request)
{
    if (!has_come(reader, *input, PACKET_HEADER_SIZE))
        return false;
    struct packet packet = {.header = input->data};
    packet.operation = opcodes[(uint8_t)packet.header[PACKET_OPCODE]].operation;
    request_begin(request, shapes[packet.operation].command, SLICE(""));
    begin(request, &packet);
    if (!read_header(reader, &packet, request)) {
        *input = slice_skip(*input, input->length);
        return true;
    }

    size_t length = PACKET_HEADER_SIZE + packet.extras.length + packet.key.length;
    if (!has_come(reader, *input, length))
        return false;
    packet.extras.data = input->data + PACKET_HEADER_SIZE;
    packet.key.data = slice_end(packet.extras);
    packet.value.data = slice_end(packet.key);
    request->key = packet.key;
    if (refuse_by_key(request, &packet, limits.value_size)) {
        reader->to_skip = (uint32_t)packet.value.length;
    } else {
        length += packet.value.length;
        if (!has_come(reader, *input, length))
            return false;
        translate(request, &packet);
    }
    *input = slice_skip(*input, length);
    return true;
}
