#include "protocol/reader.h"

#include "protocol/classic.h"
#include "protocol/field.h"
#include "protocol/line.h"
#include "protocol/login.h"
#include "protocol/packet.h"
#include "protocol/reply.h"

static void refuse_long_line(struct request *request, bool quiet)
{
    request_begin(request, COMMAND_INVALID, SLICE(""));
    request_refuse(request, SLICE("CLIENT_ERROR line too long\r\n"));
    request->form.quiet = quiet;
}

/* Returns true if it has made a request of the refusal that was owed. */
static bool skip_refused_input(struct reader *reader, struct slice *input, struct request *request)
{
    if (reader->skips_line && skim_line(&reader->skim, input)) {
        reader->skips_line = false;
        reader->to_skip = reader->skim.value_length == NO_VALUE ? 0 : (uint32_t)reader->skim.value_length + 2;
        if (reader->owes_refusal) {
            refuse_long_line(request, reader->skim.quiet);
            return true;
        }
    }
    size_t count = MIN(reader->to_skip, input->length);
    reader->to_skip -= (uint32_t)count;
    *input = slice_skip(*input, count);
    return false;
}

/* The refusal comes at once, unless the line may yet end in noreply. */
static bool begin_long_line(struct reader *reader, struct slice *input, size_t limit, struct request *request)
{
    struct slice front = {input->data, limit};
    reader->owes_refusal = !reader->locked && command_takes_noreply(command_named(slice_take_word(&front)));
    reader->skips_line = true;
    skim_begin(&reader->skim);
    if (reader->owes_refusal)
        return skip_refused_input(reader, input, request);
    refuse_long_line(request, false);
    skip_refused_input(reader, input, request);
    return true;
}

static void refuse_large_value(struct request *request, size_t length)
{
    bool quiet = request->form.quiet && request->form.command != COMMAND_MS;
    if (classic_is_set(request))
        request_begin_delete(request, request->key);
    else
        request_refuse(request, REPLY_TOO_LARGE);
    request_note_too_large(request, length);
    request->form.quiet = quiet;
}

/* `rest` is the input after the command line. Returns false if the value has not all arrived. */
static bool take_value(struct reader *reader, struct slice *rest, size_t length, uint64_t limit,
                       struct request *request)
{
    if (request->form.command == COMMAND_INVALID || length > limit) {
        if (request->form.command != COMMAND_INVALID)
            refuse_large_value(request, length);
        reader->to_skip = (uint32_t)length + 2;
        return true;
    }
    if (rest->length < length + 2)
        return false;
    request->value = (struct slice){rest->data, length};
    if (!slice_starts_with(slice_skip(*rest, length), SLICE("\r\n"))) {
        request->form.quiet &= request->form.command != COMMAND_MS;
        request_refuse(request, SLICE("CLIENT_ERROR bad data chunk\r\n"));
    } else if (request->form.command == COMMAND_LOGIN) {
        login_parse_value(request);
    }
    *rest = slice_skip(*rest, length + 2);
    return true;
}

/* A retrieval's keys have been taken up to `place`. */
static void pass_keys(struct reader *reader, struct slice *input, const char *place)
{
    reader->keys -= (uint32_t)(place - input->data);
    *input = slice_between(place, slice_end(*input));
    if (reader->keys == 0) {
        *input = slice_skip(*input, reader->to_skip);
        reader->to_skip = 0;
    }
}

static void next_key(struct reader *reader, struct slice *input, struct request *request)
{
    struct slice keys = {input->data, reader->keys};
    request_begin(request, reader->command, slice_take_word(&keys));
    pass_keys(reader, input, keys.data);
    request->expiry = reader->expiry;
    request->form.last_key = reader->keys == 0;
}

static void begin_keys(struct reader *reader, struct slice *input, const char *next_line,
                       struct request *request)
{
    reader->command = request->form.command;
    reader->expiry = request->expiry;
    reader->keys = (uint32_t)request->key.length;
    reader->to_skip = (uint32_t)(next_line - slice_end(request->key));
    *input = slice_between(request->key.data, slice_end(*input));
    next_key(reader, input, request);
}

static bool speaks_binary(struct reader *reader, struct slice input)
{
    if (reader->wire == WIRE_UNKNOWN)
        reader->wire = (uint8_t)input.data[0] == PACKET_REQUEST ? WIRE_BINARY : WIRE_TEXT;
    return reader->wire == WIRE_BINARY;
}

static bool next_command(struct reader *reader, struct slice *input, struct reader_limits limits,
                         struct request *request)
{
    if (!reader_is_idle(reader) && skip_refused_input(reader, input, request))
        return true;
    if (input->length == 0 || input->length < reader->needed)
        return false;
    if (reader->wire != WIRE_TEXT && speaks_binary(reader, *input))
        return packet_next(reader, input, limits, request);
    if (reader->locked)
        limits = (struct reader_limits){LOGIN_MAX, LOGIN_MAX};

    const char *newline = memchr(input->data + reader->searched, '\n', input->length - reader->searched);
    struct slice line = newline ? slice_between(input->data, newline) : *input;
    reader->searched = reader->needed = 0;
    if (line.length > 0 && slice_end(line)[-1] == '\r')
        line.length--;
    if (line.length > limits.line_length)
        return begin_long_line(reader, input, limits.line_length, request);
    if (!newline) {
        reader->searched = (uint32_t)input->length;
        return false;
    }

    int64_t value_length = reader->locked ? login_parse_line(request, line) : line_parse(request, line);
    if (command_retrieves(request->form.command)) {
        begin_keys(reader, input, newline + 1, request);
        return true;
    }
    struct slice rest = slice_between(newline + 1, slice_end(*input));
    if (value_length >= 0 && !take_value(reader, &rest, (size_t)value_length, limits.value_size, request)) {
        reader->needed = (uint32_t)(rest.data - input->data + value_length + 2);
        return false;
    }
    *input = rest;
    return true;
}

bool reader_next(struct reader *reader, struct slice *input, struct reader_limits limits,
                 struct request *request)
{
    if (reader->keys == 0)
        return input->length > 0 && next_command(reader, input, limits, request);
    next_key(reader, input, request);
    return true;
}

/* The line has been checked, so no key is too long. Each has a space before it. */
static void take_further_keys(struct reader *reader, struct slice *input, size_t room, struct gets *gets)
{
    const char *next = input->data, *end = next + reader->keys;
    size_t count = 0;
    for (struct slice all = *input; count < room && next < end; count++) {
        struct slice key = {next + 1, key_span(slice_between(next + 1, slice_end(all)))};
        if (key.length == 0 || (slice_end(key) < end && *slice_end(key) != ' '))
            break;
        gets->keys[count] = key;
        next = slice_end(key);
    }
    gets->count = count;
    gets->last_keys = count > 0 && next == end ? 1U << (count - 1) : 0;
    pass_keys(reader, input, next);
}

static void take_lone_keys(struct slice *input, size_t line_max, size_t room, struct gets *gets)
{
    struct slice rest = *input;
    size_t count = 0;
    for (; count < room && slice_starts_with(rest, SLICE("get ")); count++) {
        struct slice after = slice_skip(rest, strlen("get "));
        struct slice key = {after.data, key_span((struct slice){after.data, MIN(after.length, KEY_MAX)})};
        after = slice_skip(after, key.length);
        if (key.length == 0 || key.length + strlen("get ") > line_max ||
            !slice_starts_with(after, SLICE("\r\n")))
            break;
        gets->keys[count] = key;
        rest = slice_skip(after, 2);
    }
    gets->count = count;
    gets->last_keys = (uint32_t)((UINT64_C(1) << count) - 1);
    *input = rest;
}

void reader_take_gets(struct reader *reader, struct slice *input, struct reader_limits limits, size_t room,
                      struct gets *gets)
{
    gets->count = gets->last_keys = 0;
    room = MIN(room, GETS_MAX);
    if (reader->keys > 0 && reader->command == COMMAND_GET)
        take_further_keys(reader, input, room, gets);
    else if (reader->keys == 0 && reader->wire == WIRE_TEXT && !reader->locked && reader->searched == 0 &&
             reader_is_idle(reader))
        take_lone_keys(input, limits.line_length, room, gets);
}
