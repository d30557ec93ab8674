#include "fuzz.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "protocol/answer.h"
#include "protocol/classic.h"
#include "protocol/login.h"
#include "protocol/packet.h"

#include <stdlib.h>

static const struct reader_limits limits = {600, 100};

/* One of each kind that a server or the proxy may give. */
static const char *const server_replies[] = {
    "VA 2 f7 c9\r\n12\r\n", "HD c1\r\n",  "EN\r\n",     "NS\r\n",
    "DELETED\r\n",          "STORED\r\n", "EXISTS\r\n", "SERVER_ERROR why\r\n",
};

static void record_answer(struct buffer *transcript, const struct request *request, const struct reply *reply)
{
    char scratch[ANSWER_SCRATCH_SIZE];
    struct answer answer = answer_make(&request->form, request->key, reply, scratch);
    size_t length = answer.first.length + answer.second.length;
    if (request->form.binary && length > 0)
        INVARIANT(length ==
                  PACKET_HEADER_SIZE + packet_read_number(answer.first.data + PACKET_BODY_LENGTH, 4));
    buffer_append(transcript, answer.first);
    buffer_append(transcript, answer.second);
}

static struct slice write_command(const struct request *request)
{
    char *out = memory_allocate(REQUEST_LINE_MAX + request->value.length);
    return slice_between(out, request_write(out, request));
}

/* What a server is sent must be exactly one valid command, for the same key, that asks for a reply. */
static void record_command(struct buffer *transcript, const struct request *request)
{
    struct slice command = write_command(request), rest = command;
    struct request again;
    INVARIANT(request->key.length > 0 && request->key.length <= KEY_MAX);
    INVARIANT(
        reader_next(&(struct reader){0}, &rest, (struct reader_limits){UINT64_MAX, UINT64_MAX}, &again));
    INVARIANT(rest.length == 0 && again.form.command == request->form.command && !again.form.quiet);
    INVARIANT(slice_equals(again.key, request->key) && slice_equals(again.value, request->value));
    INVARIANT(!again.strict_error && again.form.writes == request->form.writes);
    if (key_breaks_lines(again.key))
        INVARIANT(again.form.command != COMMAND_ME &&
                  (again.form.command != COMMAND_MG || !again.form.echoes_key));
    struct slice rewritten = write_command(&again);
    INVARIANT(slice_equals(rewritten, command));
    buffer_append(transcript, command);
    free((char *)command.data);
    free((char *)rewritten.data);
}

static void record(struct buffer *transcript, struct request *request)
{
    struct reply reply = reply_made(REPLY_LOCAL, request->value);
    buffer_append(transcript, commands[request->form.command].name);
    if (commands[request->form.command].syntax == SYNTAX_KEYLESS) {
        if (request->form.command == COMMAND_INVALID)
            record_answer(transcript, request, &reply);
        else
            buffer_append(transcript, request->key);
        return;
    }
    record_command(transcript, request);
    if (request->form.writes) {
        request_cap_ttl(request, 60, 0);
        record_command(transcript, request);
    }
    if (request->form.command == COMMAND_MS) {
        classic_translate(request);
        record_command(transcript, request);
    }
    reply = reply_made(REPLY_MISS, SLICE(""));
    record_answer(transcript, request, &reply);
    for (size_t i = 0; i < COUNT_OF(server_replies); i++)
        if (reply_read(slice_of(server_replies[i]), &reply) == REPLY_WHOLE &&
            command_accepts(request->form.command, reply.code))
            record_answer(transcript, request, &reply);
}

/* Whatever the short cut takes, the general way reads as the same requests. */
static void check_short_cut(struct reader reader, struct slice input)
{
    struct reader quick = reader;
    struct slice rest = input;
    struct gets gets;
    size_t room = 1 + input.length % (GETS_MAX + 1);
    reader_take_gets(&quick, &rest, limits, room, &gets);
    INVARIANT(gets.count <= room && (uint64_t)gets.last_keys >> gets.count == 0);
    for (size_t i = 0; i < gets.count; i++) {
        struct request request;
        INVARIANT(reader_next(&reader, &input, limits, &request) && request.form.command == COMMAND_GET);
        INVARIANT(slice_equals(request.key, gets.keys[i]) &&
                  request.form.last_key == (gets.last_keys >> i & 1));
    }
    INVARIANT(rest.length == input.length && quick.keys == reader.keys && quick.to_skip == reader.to_skip &&
              quick.searched == reader.searched && quick.needed == reader.needed);
}

/* Returns false once the client would be closed. */
static bool read_requests(struct reader *reader, struct slice *input, struct buffer *transcript)
{
    struct request request;
    for (check_short_cut(*reader, *input); reader_next(reader, input, limits, &request);
         check_short_cut(*reader, *input)) {
        INVARIANT(!reader->locked || request.form.command >= COMMAND_LOGIN ||
                  (request.form.binary && request.form.command == COMMAND_VERSION));
        record(transcript, &request);
        if (request.form.binary && request.form.packet.is_last)
            return false;
        reader->locked &= request.form.command != COMMAND_LOGIN || request.key.length == 0;
    }
    INVARIANT(input->length <= 2 * LOGIN_MAX + PACKET_HEADER_SIZE + KEY_MAX);
    return true;
}

/* The input is always in memory of its exact size, so that a sanitizer sees any read past it. */
static struct buffer transcribe(struct slice bytes, size_t piece, bool locked)
{
    struct reader reader = {.locked = locked};
    struct buffer transcript = {0};
    size_t used = 0;
    for (size_t come = 0, open = true; open && come < bytes.length;) {
        come = MIN(come + piece, bytes.length);
        char *copy = memcpy(memory_allocate(come - used), bytes.data + used, come - used);
        struct slice input = {copy, come - used};
        open = read_requests(&reader, &input, &transcript);
        used = come - input.length;
        free(copy);
    }
    return transcript;
}

void fuzz_client(struct slice bytes)
{
    for (int locked = 0; locked < 2; locked++) {
        struct buffer whole = transcribe(bytes, bytes.length, locked);
        struct buffer cut = transcribe(bytes, 1 + bytes.length % 7 + bytes.length / 64, locked);
        INVARIANT(slice_equals(buffer_bytes(&whole), buffer_bytes(&cut)));
        buffer_free(&whole);
        buffer_free(&cut);
    }
}
