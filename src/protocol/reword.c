#include "protocol/reword.h"

#include "base/number.h"

static void append_key(struct buffer *out, struct slice key, bool encoded)
{
    char *place = buffer_reserve(out, KEY_MAX);
    buffer_commit(out, encoded ? key_encode(place, key) : slice_write(place, key));
}

/* A key is too long for base64 only if the client gave it as text. */
void reword_key(struct reply *reply, struct slice stored, struct slice key, struct buffer *room)
{
    struct slice name = reply->key, rest = reply->arguments, word;
    const char *resumes_at = NULL;
    bool encoded = false;
    if (reply->code == REPLY_ME) {
        name = slice_take_word(&rest);
        encoded = !slice_equals(name, stored) && key.length <= KEY_BASE64_MAX;
    } else if (reply->code >= REPLY_HD && reply->code <= REPLY_EX) {
        while ((word = slice_take_word(&rest)).length > 0 && word.data[0] != 'k')
            continue;
        if (word.length == 0)
            return;
        name = slice_skip(word, 1);
        encoded = slice_equals(slice_take_word(&rest), SLICE("b"));
        if (encoded && key.length > KEY_BASE64_MAX) {
            encoded = false;
            resumes_at = rest.data;
        }
    } else if (reply->code != REPLY_VALUE) {
        return;
    }
    buffer_append(room, slice_between(reply->bytes.data, name.data));
    append_key(room, key, encoded);
    buffer_append(room, slice_between(resumes_at ? resumes_at : slice_end(name), slice_end(reply->bytes)));
    struct reply reworded;
    if (reply_read(buffer_bytes(room), &reworded) == REPLY_WHOLE)
        *reply = reworded;
}

bool reword_find_flags(const struct reply *reply, uint32_t *flags)
{
    if (reply->code != REPLY_VALUE && reply->code != REPLY_VA && reply->code != REPLY_HD)
        return false;
    struct slice rest = reply->arguments, word = slice_take_word(&rest);
    while (reply->code != REPLY_VALUE && word.length > 0 && word.data[0] != 'f')
        word = slice_take_word(&rest);
    uint64_t number;
    if (word.length == 0 || !number_parse(slice_skip(word, reply->code != REPLY_VALUE), UINT32_MAX, &number))
        return false;
    *flags = (uint32_t)number;
    return true;
}

static void append_number(struct buffer *out, struct slice lead, uint64_t number)
{
    buffer_commit(
        out, number_write(slice_write(buffer_reserve(out, lead.length + NUMBER_TEXT_MAX), lead), number));
}

void reword_item_line(struct buffer *out, const struct reply *reply, struct reworded_item item)
{
    struct slice rest = reply->arguments;
    buffer_append(out, slice_between(reply->bytes.data, rest.data));
    if (reply->code == REPLY_VALUE) {
        slice_take_word(&rest);
        append_number(out, SLICE(" "), item.flags);
    }
    if (reply->code != REPLY_HD) {
        slice_take_word(&rest);
        append_number(out, SLICE(" "), item.length);
    }
    for (struct slice word; (word = slice_take_word(&rest)).length > 0;) {
        if (word.data[0] == 's') {
            append_number(out, SLICE(" s"), item.length);
        } else if (word.data[0] != 'f') {
            buffer_append(out, SLICE(" "));
            buffer_append(out, word);
        } else if (item.shows_flags) {
            append_number(out, SLICE(" f"), item.flags);
        }
    }
    buffer_append(out, SLICE("\r\n"));
}
