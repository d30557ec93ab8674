#include "protocol/response.h"

#include "base/number.h"
#include "protocol/classic.h"
#include "protocol/login.h"
#include "protocol/packet.h"

#define NOTHING ((struct answer){SLICE(""), SLICE("")})

struct response {
    enum packet_status status;
    uint64_t cas;
    struct slice extras, key, value;
};

static const char *const status_texts[] = {
    [STATUS_NOT_FOUND] = "Not found",
    [STATUS_EXISTS] = "Data exists for key.",
    [STATUS_TOO_LARGE] = "Too large.",
    [STATUS_INVALID] = "Invalid arguments",
    [STATUS_NOT_STORED] = "Not stored.",
    [STATUS_NOT_A_NUMBER] = "Non-numeric server-side value for incr or decr",
    [STATUS_FORBIDDEN] = "Auth failure.",
    [STATUS_UNKNOWN] = "Unknown command",
    [STATUS_NO_MEMORY] = "Out of memory",
    [STATUS_TEMPORARY] = "Temporary failure",
};

static struct response success(struct slice value)
{
    return (struct response){STATUS_OK, 0, SLICE(""), SLICE(""), value};
}

static struct response failure(enum packet_status status)
{
    return (struct response){status, 0, SLICE(""), SLICE(""), slice_of(status_texts[status])};
}

/* Writes all but the value. */
static char *write_front(char *out, const struct request_form *form, const struct response *response)
{
    out = packet_write_number(out, PACKET_RESPONSE, 1);
    out = packet_write_number(out, form->packet.opcode, 1);
    out = packet_write_number(out, response->key.length, 2);
    out = packet_write_number(out, response->extras.length, 1);
    out = packet_write_number(out, 0, 1);
    out = packet_write_number(out, response->status, 2);
    out =
        packet_write_number(out, response->extras.length + response->key.length + response->value.length, 4);
    out = slice_write(out, (struct slice){form->packet.opaque, sizeof form->packet.opaque});
    out = packet_write_number(out, response->cas, 8);
    return slice_write(slice_write(out, response->extras), response->key);
}

static uint64_t number_or_zero(struct slice text)
{
    uint64_t number;
    return number_parse(text, UINT64_MAX, &number) ? number : 0;
}

/* `room` has eight bytes, for the item's flags or the counter's value. */
static struct response of_item(const struct request_form *form, const struct reply *reply, char *room)
{
    struct response response = success(reply->code == REPLY_VA ? reply->value : SLICE(""));
    uint64_t flags = 0;
    for (struct slice rest = reply->arguments, word; (word = slice_take_word(&rest)).length > 0;) {
        if (word.data[0] == 'c')
            response.cas = number_or_zero(slice_skip(word, 1));
        else if (word.data[0] == 'f')
            flags = number_or_zero(slice_skip(word, 1));
    }
    if (form->command == COMMAND_MG)
        response.extras = slice_between(room, packet_write_number(room, flags, 4));
    else if (form->command == COMMAND_MA)
        response.value = slice_between(room, packet_write_number(room, number_or_zero(response.value), 8));
    return response;
}

static bool mentions(const struct reply *reply, struct slice words)
{
    return memmem(reply->bytes.data, reply->bytes.length, words.data, words.length) != NULL;
}

/* The text of a one-line reply, after its first word. */
static struct slice rest_of_line(struct slice line)
{
    line.length -= strlen("\r\n");
    slice_take_word(&line);
    return slice_skip(line, line.length > 0);
}

static struct response of_error(const struct reply *reply)
{
    if (mentions(reply, SLICE("too large")))
        return failure(STATUS_TOO_LARGE);
    if (mentions(reply, SLICE("non-numeric")))
        return failure(STATUS_NOT_A_NUMBER);
    if (mentions(reply, SLICE("not allowed for this client")))
        return failure(STATUS_FORBIDDEN);
    if (mentions(reply, SLICE("ut of memory")))
        return failure(STATUS_NO_MEMORY);
    struct response response = failure(reply->code == REPLY_SERVER_ERROR ? STATUS_TEMPORARY : STATUS_INVALID);
    response.value = rest_of_line(reply->bytes);
    return response;
}

static struct response of_server(const struct request_form *form, const struct reply *reply, char *room)
{
    enum operation operation = form->packet.operation;
    switch (reply->code) {
    case REPLY_HD:
    case REPLY_VA:
        return of_item(form, reply, room);
    case REPLY_STORED: {
        struct response response = success(SLICE(""));
        response.cas = CLASSIC_TOKEN;
        return response;
    }
    case REPLY_NOT_FOUND:
    case REPLY_EN:
    case REPLY_NF:
    case REPLY_MISS:
        return failure(STATUS_NOT_FOUND);
    case REPLY_EXISTS:
    case REPLY_EX:
        return failure(STATUS_EXISTS);
    case REPLY_NOT_STORED:
    case REPLY_NS:
        return failure(operation == OPERATION_ADD       ? STATUS_EXISTS
                       : operation == OPERATION_REPLACE ? STATUS_NOT_FOUND
                                                        : STATUS_NOT_STORED);
    default:
        return of_error(reply);
    }
}

static struct response of_proxy(const struct request_form *form, struct slice text)
{
    switch (form->command) {
    case COMMAND_INVALID: {
        struct response response = failure(form->packet.status);
        response.value = text.length > 0 ? text : response.value;
        return response;
    }
    case COMMAND_VERSION:
        return success(rest_of_line(text));
    case COMMAND_FLUSH_ALL:
        if (slice_equals(text, SLICE("OK\r\n")))
            return success(SLICE(""));
        return failure(slice_starts_with(text, SLICE("SERVER_ERROR")) ? STATUS_TEMPORARY : STATUS_FORBIDDEN);
    case COMMAND_LOGIN:
        if (slice_equals(text, LOGIN_UNWANTED))
            return failure(STATUS_UNKNOWN);
        if (form->packet.operation == OPERATION_MECHANISMS)
            return success(LOGIN_MECHANISM);
        return slice_equals(text, LOGIN_ACCEPTED) ? success(SLICE("Authenticated"))
                                                  : failure(STATUS_FORBIDDEN);
    default:
        return success(SLICE(""));
    }
}

/* Clients take an error for the end of a run of quiet gets, so there a key that failed is a miss. */
static bool is_hidden(const struct request_form *form, enum packet_status status)
{
    bool reads = form->packet.operation == OPERATION_GET || form->packet.operation == OPERATION_GAT;
    return form->quiet && !form->packet.is_last && reads == (status != STATUS_OK);
}

struct answer response_make(const struct request_form *form, struct slice key, const struct reply *reply,
                            char *scratch)
{
    if (form->command == COMMAND_STATS)
        return (struct answer){reply->bytes, SLICE("")};
    char *room = scratch + ANSWER_SCRATCH_SIZE - sizeof(uint64_t);
    struct response response = form->too_large              ? failure(STATUS_TOO_LARGE)
                               : reply->code == REPLY_LOCAL ? of_proxy(form, reply->bytes)
                                                            : of_server(form, reply, room);
    if (is_hidden(form, response.status))
        return NOTHING;
    if (form->echoes_key && response.status <= STATUS_NOT_FOUND) {
        response.key = key;
        response.value.length *= response.status == STATUS_OK;
    }
    return (struct answer){slice_between(scratch, write_front(scratch, form, &response)), response.value};
}

static void append(struct buffer *out, const struct request_form *form, struct response response)
{
    char *place = buffer_reserve(out, PACKET_HEADER_SIZE + response.key.length + response.value.length);
    buffer_commit(out, slice_write(write_front(place, form, &response), response.value));
}

void response_write_stats(struct buffer *out, const struct request_form *form, struct slice text)
{
    struct response stat = success(SLICE(""));
    while (reply_take_stat(&text, &stat.key, &stat.value))
        append(out, form, stat);
    append(out, form,
           slice_equals(text, SLICE("ERROR\r\n")) ? failure(STATUS_NOT_FOUND) : success(SLICE("")));
}
