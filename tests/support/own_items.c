#include "support/own_items.h"

#include "base/number.h"
#include "net/socket.h"
#include "protocol/key.h"
#include "support/cache.h"
#include "support/scratch.h"

#include <check.h>
#include <sys/socket.h>

enum { READ_SIZE = 4096, LENGTH_WORD = 4 };

struct own_items own_items_start(unsigned last_token)
{
    struct wire *wire = wire_open(cache_start("")->address);
    for (unsigned token = 0; token < last_token; token++)
        wire_set(wire, "counted", "");
    return (struct own_items){wire->socket};
}

static struct slice word_of(struct slice command, unsigned index)
{
    const char *start = command.data, *end = start;
    for (; end < slice_end(command) && *end != '\r'; end++) {
        if (*end == ' ' && index-- == 0)
            break;
        if (*end == ' ')
            start = end + 1;
    }
    return index == 0 || *end == ' ' ? slice_between(start, end) : SLICE("");
}

struct slice first_command(struct slice input)
{
    const char *ending = input.length > 0 ? memmem(input.data, input.length, "\r\n", 2) : NULL;
    if (!ending)
        return SLICE("");
    size_t length = (size_t)(ending - input.data) + 2;
    struct slice name = word_of(input, 0);
    uint64_t value_length;
    if ((slice_equals(name, SLICE("set")) || slice_equals(name, SLICE("add")) ||
         slice_equals(name, SLICE("cas"))) &&
        number_parse(word_of(input, LENGTH_WORD), UINT32_MAX, &value_length))
        length += value_length + 2;
    return length <= input.length ? (struct slice){input.data, length} : SLICE("");
}

bool names_own_item(struct slice command)
{
    return slice_starts_with(word_of(command, 1), KEY_RESERVED);
}

/* The answer to `mn` shows where the reply ends. */
void own_items_answer(struct own_items items, struct slice command, struct buffer *out)
{
    const struct slice end = SLICE("MN\r\n");
    struct buffer reply = {0};
    send(items.socket, command.data, command.length, MSG_NOSIGNAL | MSG_MORE);
    send(items.socket, "mn\r\n", strlen("mn\r\n"), MSG_NOSIGNAL);
    while (socket_receive(items.socket, &reply, READ_SIZE) > 0) {
        struct slice bytes = buffer_bytes(&reply);
        if (bytes.length >= end.length && slice_equals(slice_skip(bytes, bytes.length - end.length), end)) {
            buffer_append(out, (struct slice){bytes.data, bytes.length - end.length});
            break;
        }
    }
    buffer_free(&reply);
}
