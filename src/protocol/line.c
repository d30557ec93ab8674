#include "protocol/line.h"

#include "protocol/field.h"
#include "protocol/meta.h"

#define UNKNOWN SLICE("ERROR\r\n")
#define BAD_EXPIRY SLICE("CLIENT_ERROR invalid exptime argument\r\n")

enum { WORDS_MAX = META_WORDS_MAX + 1 };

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

/* These return an error line, or an empty slice. */
static struct slice parse_retrieval(struct request *request, struct slice arguments)
{
    while (arguments.length > 0 && slice_end(arguments)[-1] == ' ')
        arguments.length--;
    if (arguments.length == 0)
        return UNKNOWN;
    if (commands[request->form.command].syntax == SYNTAX_EXPIRY_KEYS &&
        !field_signed(slice_take_word(&arguments), &request->expiry))
        return BAD_EXPIRY;
    if (arguments.length == 0)
        return SLICE("END\r\n");
    request->key = arguments;
    return keys_fit(arguments) ? SLICE("") : BAD_FORMAT;
}

static struct slice parse_storage(struct request *request, const struct slice *words, size_t count)
{
    uint64_t flags;
    INVARIANT(count >= 4U + (request->form.command == COMMAND_CAS));
    if (!field_unsigned(words[1], &flags) || !field_signed(words[2], &request->expiry) ||
        (request->form.command == COMMAND_CAS && !field_unsigned(words[4], &request->number)))
        return BAD_FORMAT;
    request->flags = (uint32_t)flags;
    return SLICE("");
}

static struct slice parse_keyed(struct request *request, const struct slice *words, size_t count)
{
    enum syntax syntax = commands[request->form.command].syntax;
    INVARIANT(count >= (syntax == SYNTAX_DELETE ? 1 : 2));
    request->key = words[0];
    size_t given = count - request->form.quiet;
    if (syntax == SYNTAX_DELETE && given > 1 && (given > 2 || !slice_equals(words[1], SLICE("0"))))
        request_note_laxity(request, REQUEST_DELETE_USAGE);
    if (request->key.length > KEY_MAX)
        return BAD_FORMAT;
    if (syntax == SYNTAX_DELTA && !field_unsigned(words[1], &request->number))
        return SLICE("CLIENT_ERROR invalid numeric delta argument\r\n");
    if (syntax == SYNTAX_TOUCH && !field_signed(words[1], &request->expiry))
        return BAD_EXPIRY;
    return syntax == SYNTAX_STORAGE ? parse_storage(request, words, count) : SLICE("");
}

static struct slice parse_keyless(struct request *request, const struct slice *words, size_t count)
{
    enum command command = request->form.command;
    uint64_t level;
    if (count > 0)
        request->key = slice_between(words[0].data, slice_end(words[count - 1]));
    if (command == COMMAND_FLUSH_ALL && count > request->form.quiet &&
        !field_signed(words[0], &request->expiry))
        return BAD_EXPIRY;
    if (command == COMMAND_VERBOSITY && (count == 0 || !field_unsigned(words[0], &level)))
        return BAD_FORMAT;
    return SLICE("");
}

static bool ends_in_noreply(struct slice arguments)
{
    while (arguments.length > 0 && slice_end(arguments)[-1] == ' ')
        arguments.length--;
    struct slice ending = SLICE(" noreply");
    return arguments.length >= ending.length &&
           slice_equals(slice_skip(arguments, arguments.length - ending.length), ending);
}

static struct slice parse_words(struct request *request, const struct slice *words, size_t count)
{
    const struct command_traits *traits = &commands[request->form.command];
    if (count < traits->least_arguments) {
        request->form.quiet = false;
        return UNKNOWN;
    }
    if (count > traits->most_arguments)
        request_note_laxity(request, REQUEST_TOO_MANY_WORDS);
    if (traits->syntax == SYNTAX_META)
        return meta_parse(request, words, count);
    return traits->syntax == SYNTAX_KEYLESS ? parse_keyless(request, words, count)
                                            : parse_keyed(request, words, count);
}

/* Where a key has spaces in it, the numbers are the last words of the line, and not in their places. */
static size_t length_place(const struct request *request, const struct slice *words, size_t count)
{
    enum command command = request->form.command;
    size_t place = command_length_place(command), given = count - request->form.quiet;
    size_t needed = commands[command].least_arguments;
    uint64_t flags;
    if (commands[command].syntax != SYNTAX_STORAGE || given <= needed || count == WORDS_MAX)
        return place;
    INVARIANT(needed >= 4 && place == 4 && given <= count);
    if (field_unsigned(words[1], &flags))
        return place;
    size_t shift = given - needed;
    return field_unsigned(words[1 + shift], &flags) && field_length(words[place - 1 + shift]) != NO_VALUE
               ? place + shift
               : place;
}

int64_t line_parse(struct request *request, struct slice line)
{
    struct slice rest = line, words[WORDS_MAX], error;
    enum command command = command_named(slice_take_word(&rest));
    request_begin(request, command, SLICE(""));
    bool has_nul = memchr(rest.data, '\0', rest.length); /* a server would take it for the end of the line */
    int64_t value_length = NO_VALUE;
    if (command >= COMMAND_LOGIN) { /* no client may spell that one */
        error = UNKNOWN;
    } else if (command_retrieves(command)) {
        error = has_nul ? BAD_FORMAT : parse_retrieval(request, rest);
    } else {
        bool noreply = ends_in_noreply(rest);
        size_t count = 0;
        while (count < WORDS_MAX && (words[count] = slice_take_word(&rest)).length > 0)
            count++;
        request->form.quiet = noreply && (command_takes_noreply(command)
                                              ? count > 1
                                              : command == COMMAND_FLUSH_ALL || command == COMMAND_VERBOSITY);
        size_t place = length_place(request, words, count);
        if (place > 0 && place <= count)
            value_length = field_length(words[place - 1]);
        bool lacks_length = place > 0 && place <= count && value_length == NO_VALUE;
        error = has_nul ? BAD_FORMAT : parse_words(request, words, count);
        if (lacks_length && (error.length == 0 || command == COMMAND_MS)) {
            request->form.quiet &= command != COMMAND_MS;
            error = BAD_FORMAT;
        }
    }
    if (error.length > 0)
        request_refuse(request, error);
    return value_length;
}
