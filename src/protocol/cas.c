#include "protocol/cas.h"

#include "base/number.h"
#include "protocol/meta.h"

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

/* Makes the reply a copy in which `new` stands for `old`. */
static void reword(struct reply *reply, struct slice old, struct slice new, struct buffer *room)
{
    buffer_consume(room, buffer_length(room));
    char *out = slice_write(buffer_reserve(room, reply->bytes.length + new.length),
                            slice_between(reply->bytes.data, old.data));
    buffer_commit(room,
                  slice_write(slice_write(out, new), slice_between(slice_end(old), slice_end(reply->bytes))));
    struct reply reworded;
    if (reply_read(buffer_bytes(room), &reworded) == REPLY_WHOLE)
        *reply = reworded;
}

/* A token of 0 means none, in both directions. */
void cas_tag_reply(struct reply *reply, uint16_t tag, struct buffer *room)
{
    uint64_t token;
    char tagged[NUMBER_TEXT_MAX];
    struct slice digits = find_token(reply);
    if (number_parse(digits, UINT64_MAX, &token) && token != 0)
        reword(reply, digits, slice_between(tagged, number_write(tagged, token << TAG_BITS | tag)), room);
}

void cas_strip_reply(struct reply *reply, struct buffer *room)
{
    struct slice digits = find_token(reply);
    size_t lead = reply->code == REPLY_VALUE ? strlen(" ") : strlen(" c");
    if (digits.length > 0)
        reword(reply, slice_between(digits.data - lead, slice_end(digits)), SLICE(""), room);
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

static const uint64_t *token_in(const struct request *request)
{
    const struct meta_flag *flag = meta_find(request, 'C');
    return request->form.command == COMMAND_CAS ? &request->number : flag ? &flag->number : NULL;
}

bool cas_request_has(const struct request *request, uint16_t tag, uint64_t token)
{
    const uint64_t *own = token_in(request);
    return own && *own == (token << TAG_BITS | tag);
}

void cas_set_token(struct request *request, uint64_t token)
{
    *(uint64_t *)token_in(request) = token;
}
