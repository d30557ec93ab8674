#include "protocol/cas.h"

#include "base/number.h"

enum { TAG_BITS = 16 };

static struct slice find_token(const struct reply *reply)
{
    struct slice rest = reply->arguments, word;
    if (reply->code == REPLY_VALUE) {
        for (int i = 0; i < 2; i++) /* the flags and the length */
            slice_take_word(&rest);
        return slice_take_word(&rest);
    }
    bool is_meta = reply->code >= REPLY_HD && reply->code <= REPLY_ME;
    struct slice prefix = reply->code == REPLY_ME ? SLICE("cas=") : SLICE("c");
    if (reply->code == REPLY_ME)
        slice_take_word(&rest); /* the key */
    while (is_meta && (word = slice_take_word(&rest)).length > 0)
        if (slice_starts_with(word, prefix))
            return slice_skip(word, prefix.length);
    return SLICE("");
}

bool cas_token(const struct reply *reply, uint64_t *token)
{
    return number_parse(find_token(reply), UINT64_MAX, token);
}

/* A token of 0 means none, in both directions. */
void cas_tag_reply(struct reply *reply, uint16_t tag, struct buffer *room)
{
    uint64_t token;
    struct slice digits = reply->code == REPLY_VALUE && !reply->has_cas ? SLICE("") : find_token(reply);
    if (!number_parse(digits, UINT64_MAX, &token) || token == 0)
        return;
    buffer_consume(room, buffer_length(room));
    char *out = buffer_reserve(room, reply->bytes.length + NUMBER_TEXT_MAX);
    out = number_write(slice_write(out, slice_between(reply->bytes.data, digits.data)),
                       token << TAG_BITS | tag);
    buffer_commit(room, slice_write(out, slice_between(slice_end(digits), slice_end(reply->bytes))));
    struct reply tagged;
    if (reply_read(buffer_bytes(room), &tagged) == REPLY_WHOLE)
        *reply = tagged;
}

static uint64_t untag(uint64_t token, uint16_t tag)
{
    if (token == 0)
        return 0;
    return (uint16_t)token == tag && token >> TAG_BITS != 0 ? token >> TAG_BITS : UINT64_MAX;
}

void cas_untag_request(struct request *request, uint16_t tag)
{
    if (request->form.command == COMMAND_CAS)
        request->number = untag(request->number, tag);
    for (size_t i = 0; i < request->meta_count; i++)
        if (request->meta[i].letter == 'C')
            request->meta[i].number = untag(request->meta[i].number, tag);
}

void cas_void_request(struct request *request)
{
    for (size_t i = 0; i < request->meta_count; i++)
        if (request->meta[i].letter == 'C')
            request->meta[i].number = UINT64_MAX;
}
