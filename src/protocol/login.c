#include "protocol/login.h"

#include "protocol/field.h"

int64_t login_parse_line(struct request *request, struct slice line)
{
    enum command command = command_named(slice_take_word(&line));
    struct slice word = SLICE("");
    for (size_t i = 0; i < command_length_place(command); i++)
        word = slice_take_word(&line);
    int32_t length = field_length(word);
    request_begin(request, COMMAND_LOGIN, SLICE(""));
    if (command != COMMAND_SET || length == NO_VALUE)
        request_refuse(request, LOGIN_MISSING);
    return length;
}

void login_parse_value(struct request *request)
{
    struct slice rest = request->value;
    request->key = slice_take_word(&rest);
    request->value = slice_take_word(&rest);
    if (request->value.length == 0)
        request_refuse(request, SLICE("CLIENT_ERROR bad authentication token format\r\n"));
}

/* The message is IDENTITY NUL USER NUL PASSWORD (RFC 4616). Nobody may act as another, so the identity
 * that one asks for is ignored. */
void login_parse_sasl(struct request *request, struct slice mechanism, struct slice message)
{
    const char *first = memchr(message.data, '\0', message.length);
    const char *last = memrchr(message.data, '\0', message.length);
    bool valid = slice_equals(mechanism, LOGIN_MECHANISM) && first != last;
    request->key = valid ? slice_between(first + 1, last) : SLICE("");
    request->value = valid ? slice_between(last + 1, slice_end(message)) : SLICE("");
}

/* A server that wants no login takes this for an item, so it has expired before anyone can read it. */
void login_write(struct buffer *out, struct slice user, struct slice password)
{
    buffer_format(out, "set mcring:login 0 -1 %zu\r\n%.*s %.*s\r\n", user.length + 1 + password.length,
                  (int)user.length, user.data, (int)password.length, password.data);
}
