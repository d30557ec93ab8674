#include "protocol/answer.h"

#include "base/number.h"
#include "protocol/classic.h"
#include "protocol/meta.h"
#include "protocol/response.h"

/* `noreply` hides everything. `q` hides only the outcome that the client can assume. */
static bool is_hidden(const struct request_form *form, enum reply_code code)
{
    if (form->was_meta)
        return form->quiet && code == REPLY_STORED;
    if (!form->quiet || commands[form->command].syntax != SYNTAX_META)
        return form->quiet;
    if (form->command == COMMAND_MG)
        return code == REPLY_EN || code == REPLY_MISS;
    return code == REPLY_HD || code == REPLY_VA;
}

/* No reply of memcached's has a first line too long for this. */
static struct answer add_key(struct slice key, const struct reply *reply, char *scratch)
{
    struct slice line = slice_between(reply->bytes.data, slice_end(reply->arguments));
    if (line.length + strlen(" k") + KEY_MAX + strlen(" b") > ANSWER_SCRATCH_SIZE)
        return (struct answer){reply->bytes, SLICE("")};
    char *end =
        slice_write(key_encode(slice_write(slice_write(scratch, line), SLICE(" k")), key), SLICE(" b"));
    return (struct answer){slice_between(scratch, end), slice_skip(reply->bytes, line.length)};
}

static struct answer as_meta(const struct request_form *form, struct slice key, enum reply_code code,
                             char *scratch)
{
    const char *word = code == REPLY_STORED      ? "HD"
                       : code == REPLY_EXISTS    ? "EX"
                       : code == REPLY_NOT_FOUND ? "NF"
                                                 : "NS";
    char *end = meta_write_echo(slice_write(scratch, slice_of(word)), form, key);
    if (form->owes_token)
        end = number_write(slice_write(end, SLICE(" c")), code == REPLY_STORED ? CLASSIC_TOKEN : 0);
    return (struct answer){slice_between(scratch, end), SLICE("\r\n")};
}

struct answer answer_other(const struct request_form *form, struct slice key, const struct reply *reply,
                           char *scratch)
{
    if (form->binary)
        return response_make(form, key, reply, scratch);
    struct answer answer = {reply->bytes, SLICE("")};
    if (is_hidden(form, reply->code)) {
        answer.first = SLICE("");
    } else if (form->too_large) {
        answer.first = REPLY_TOO_LARGE;
    } else if (form->was_meta && !reply_is_error(reply)) {
        answer = as_meta(form, key, reply->code, scratch);
    } else if (reply->code == REPLY_MISS) {
        answer.first = slice_between(scratch, meta_write_echo(slice_write(scratch, SLICE("EN")), form, key));
        answer.second = SLICE("\r\n");
    } else if (meta_withholds_key(form, key) && !reply_is_error(reply)) {
        answer = add_key(key, reply, scratch);
    }
    return answer;
}
