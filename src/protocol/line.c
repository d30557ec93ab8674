#include "protocol/line.h"

#include "protocol/field.h"
#include "protocol/meta.h"

#define UNKNOWN SLICE("ERROR\r\n")
#define BAD_EXPIRY SLICE("CLIENT_ERROR invalid exptime argument\r\n")

enum { WORDS_MAX = META_FLAGS_MAX + 1, NO_VALUE = -1 };

static int64_t refuse(struct request *request, struct slice error_line)
{
    request_refuse(request, error_line);
    return NO_VALUE;
}

/* Strides from space to space by nearly a longest key at a time, however short the keys are. */
static bool keys_fit(struct slice keys)
{
    while (keys.length > KEY_MAX) {
        const char *space = memrchr(keys.data, ' ', KEY_MAX + 1);
        if (!space)
            return false;
        keys = slice_between(space + 1, slice_end(keys));
    }
    return true;
}

static int64_t parse_retrieval(struct request *request, struct slice arguments)
{
    while (arguments.length > 0 && slice_end(arguments)[-1] == ' ')
        arguments.length--;
    if (arguments.length == 0)
        return refuse(request, UNKNOWN);
    if (commands[request->form.command].syntax == SYNTAX_EXPIRY_KEYS &&
        !field_expiry(slice_take_word(&arguments), &request->expiry))
        return refuse(request, BAD_EXPIRY);
    if (arguments.length == 0)
        return refuse(request, SLICE("END\r\n"));
    request->key = arguments;
    return keys_fit(arguments) ? NO_VALUE : refuse(request, BAD_FORMAT);
}

static int64_t parse_storage(struct request *request, const struct slice *words, size_t count)
{
    uint64_t flags, length;
    INVARIANT(count >= 4U + (request->form.command == COMMAND_CAS));
    if (!field_unsigned(words[1], UINT32_MAX, &flags) || !field_expiry(words[2], &request->expiry) ||
        !field_unsigned(words[3], FIELD_LENGTH_MAX, &length) ||
        (request->form.command == COMMAND_CAS && !field_unsigned(words[4], UINT64_MAX, &request->number)))
        return refuse(request, BAD_FORMAT);
    request->flags = (uint32_t)flags;
    return (int64_t)length;
}

static int64_t parse_keyed(struct request *request, const struct slice *words, size_t count)
{
    enum syntax syntax = commands[request->form.command].syntax;
    INVARIANT(count >= (syntax == SYNTAX_DELETE ? 1 : 2));
    request->key = words[0];
    request->form.quiet = count > 1 && slice_equals(words[count - 1], SLICE("noreply"));
    size_t given = count - request->form.quiet;
    if (syntax == SYNTAX_DELETE && given > 1 && (given > 2 || !slice_equals(words[1], SLICE("0"))))
        return refuse(request,
                      SLICE("CLIENT_ERROR bad command line format.  Usage: delete <key> [noreply]\r\n"));
    if (request->key.length > KEY_MAX)
        return refuse(request, BAD_FORMAT);
    if (syntax == SYNTAX_DELTA && !field_unsigned(words[1], UINT64_MAX, &request->number))
        return refuse(request, SLICE("CLIENT_ERROR invalid numeric delta argument\r\n"));
    if (syntax == SYNTAX_TOUCH && !field_expiry(words[1], &request->expiry))
        return refuse(request, BAD_EXPIRY);
    return syntax == SYNTAX_STORAGE ? parse_storage(request, words, count) : NO_VALUE;
}

static int64_t parse_keyless(struct request *request, const struct slice *words, size_t count)
{
    enum command command = request->form.command;
    uint64_t level;
    if (count > 0)
        request->key = slice_between(words[0].data, slice_end(words[count - 1]));
    if (count > 0 && (command == COMMAND_FLUSH_ALL || command == COMMAND_VERBOSITY))
        request->form.quiet = slice_equals(words[count - 1], SLICE("noreply"));
    if (command == COMMAND_FLUSH_ALL && count > request->form.quiet &&
        !field_expiry(words[0], &request->expiry))
        return refuse(request, BAD_EXPIRY);
    if (command == COMMAND_VERBOSITY && !field_unsigned(words[0], UINT64_MAX, &level))
        return refuse(request, BAD_FORMAT);
    return NO_VALUE;
}

int64_t line_parse(struct request *request, struct slice line)
{
    struct slice rest = line;
    request_begin(request, command_named(slice_take_word(&rest)), SLICE(""));
    const struct command_traits *traits = &commands[request->form.command];
    if (request->form.command >= COMMAND_LOGIN) /* no client may spell that one */
        return refuse(request, UNKNOWN);
    if (memchr(rest.data, '\0', rest.length)) /* a server would take it for the end of the line */
        return refuse(request, BAD_FORMAT);
    if (command_retrieves(request->form.command))
        return parse_retrieval(request, rest);

    struct slice words[WORDS_MAX];
    size_t count = 0;
    while (count < WORDS_MAX && (words[count] = slice_take_word(&rest)).length > 0)
        count++;
    if (count < traits->least_arguments || count > traits->most_arguments)
        return refuse(request, UNKNOWN);
    if (traits->syntax == SYNTAX_META)
        return meta_parse(request, words, count);
    if (traits->syntax == SYNTAX_KEYLESS)
        return parse_keyless(request, words, count);
    return parse_keyed(request, words, count);
}
