#include "protocol/reply.h"

#include "base/number.h"

static bool find_code(struct slice word, enum reply_code *code)
{
#define X(name, spelling)                      \
    if (slice_equals(word, SLICE(spelling))) { \
        *code = REPLY_##name;                  \
        return true;                           \
    }
    REPLY_CODES(X)
#undef X
    uint64_t number;
    *code = REPLY_NUMBER;
    return number_parse(word, UINT64_MAX, &number);
}

static enum reply_status read_value(struct slice input, struct slice length_word, struct reply *reply)
{
    uint64_t length;
    if (!number_parse(length_word, REPLY_VALUE_MAX, &length))
        return REPLY_MALFORMED;
    reply->value = (struct slice){slice_end(reply->bytes), length};
    reply->bytes.length += length + 2;
    if (input.length < reply->bytes.length)
        return REPLY_PARTIAL;
    return memcmp(slice_end(reply->value), "\r\n", 2) == 0 ? REPLY_WHOLE : REPLY_MALFORMED;
}

static enum reply_status read_hit(struct slice input, struct reply *reply)
{
    uint64_t number;
    reply->key = slice_take_word(&reply->arguments);
    struct slice rest = reply->arguments;
    if (!number_parse(slice_take_word(&rest), UINT64_MAX, &number))
        return REPLY_MALFORMED;
    struct slice length = slice_take_word(&rest);
    reply->has_cas = rest.length > 0;
    if (reply->has_cas && !number_parse(slice_skip(rest, 1), UINT64_MAX, &number))
        return REPLY_MALFORMED;
    return read_value(input, length, reply);
}

static enum reply_status read_stats(struct slice input, struct reply *reply)
{
    struct slice ending = SLICE("\r\nEND\r\n");
    const char *end = memmem(input.data, MIN(input.length, REPLY_STATS_MAX), ending.data, ending.length);
    if (end)
        reply->bytes = slice_between(input.data, end + ending.length);
    return end ? REPLY_WHOLE : input.length < REPLY_STATS_MAX ? REPLY_PARTIAL : REPLY_MALFORMED;
}

enum reply_status reply_read(struct slice input, struct reply *reply)
{
    const char *newline = memchr(input.data, '\n', MIN(input.length, REPLY_LINE_MAX));
    if (!newline) {
        reply->bytes = input;
        return input.length < REPLY_LINE_MAX ? REPLY_PARTIAL : REPLY_MALFORMED;
    }
    if (newline == input.data || newline[-1] != '\r')
        return REPLY_MALFORMED;
    reply->bytes = slice_between(input.data, newline + 1);
    reply->arguments = slice_between(input.data, newline - 1);
    if (!find_code(slice_take_word(&reply->arguments), &reply->code))
        return REPLY_MALFORMED;

    struct slice rest = reply->arguments;
    switch (reply->code) {
    case REPLY_VALUE:
        return read_hit(input, reply);
    case REPLY_VA:
        return read_value(input, slice_take_word(&rest), reply);
    case REPLY_STAT:
        return read_stats(input, reply);
    case REPLY_END:
    case REPLY_STORED:
    case REPLY_NOT_STORED:
    case REPLY_DELETED:
    case REPLY_NOT_FOUND:
    case REPLY_EXISTS:
    case REPLY_TOUCHED:
    case REPLY_OK:
    case REPLY_NUMBER:
        return rest.length == 0 || slice_take_word(&rest).length == 0 ? REPLY_WHOLE : REPLY_MALFORMED;
    default:
        return REPLY_WHOLE;
    }
}

bool reply_take_stat(struct slice *rest, struct slice *name, struct slice *value)
{
    const char *end = memmem(rest->data, rest->length, "\r\n", 2);
    if (!end || !slice_starts_with(*rest, SLICE("STAT ")))
        return false;
    struct slice line = slice_between(rest->data + strlen("STAT "), end);
    *name = slice_take_word(&line);
    *value = slice_take_word(&line);
    *rest = slice_between(end + 2, slice_end(*rest));
    return true;
}

uint32_t reply_version(const struct reply *reply)
{
    struct slice rest = reply->arguments, word = slice_take_word(&rest);
    uint32_t version = 0;
    for (int part = 0; part < 3; part++) {
        struct slice digits = {word.data, 0};
        while (digits.length < word.length && word.data[digits.length] >= '0' &&
               word.data[digits.length] <= '9')
            digits.length++;
        uint64_t number;
        if (!number_parse(digits, 999, &number))
            return 0;
        version = version * 1000 + (uint32_t)number;
        word = slice_skip(word, MIN(digits.length + 1, word.length));
    }
    return version;
}
