#include "protocol/item.h"

#include "base/number.h"
#include "protocol/meta.h"

bool item_decides(const struct request *request)
{
    const struct meta_flag *mode = meta_find(request, 'M');
    switch (request->form.command) {
    case COMMAND_SET:
    case COMMAND_DELETE:
    case COMMAND_TOUCH:
    case COMMAND_GAT:
    case COMMAND_GATS:
        return false;
    case COMMAND_MS:
    case COMMAND_MD:
        return meta_find(request, 'C') || (mode && mode->number != 'S');
    case COMMAND_MG:
        return meta_find(request, 'N') || meta_find(request, 'C');
    default:
        return true;
    }
}

static bool find_flag(const struct reply *reply, char letter, struct slice *token)
{
    struct slice rest = reply->arguments, word;
    while ((word = slice_take_word(&rest)).length > 0) {
        if (word.data[0] == letter) {
            *token = slice_skip(word, 1);
            return true;
        }
    }
    return false;
}

bool item_changed(const struct request *request, const struct reply *reply)
{
    struct slice token;
    if (request->form.command == COMMAND_MG)
        return meta_find(request, 'T') || find_flag(reply, 'W', &token);
    return reply->code == REPLY_STORED || reply->code == REPLY_NUMBER || reply->code == REPLY_HD ||
           reply->code == REPLY_VA;
}

bool item_was_missing(const struct request *request, const struct reply *reply)
{
    if (reply->code == REPLY_NOT_STORED || reply->code == REPLY_NS)
        return !item_is_add(request);
    return reply->code == REPLY_NOT_FOUND || reply->code == REPLY_NF || reply->code == REPLY_EN ||
           reply->code == REPLY_MISS;
}

bool item_is_delicate(const struct request *request)
{
    return meta_find(request, 'I');
}

bool item_is_safe_to_fetch_after(const struct request *request)
{
    enum command command = request->form.command;
    return command != COMMAND_CAS && command != COMMAND_MG && !meta_find(request, 'C') &&
           !item_is_delicate(request);
}

bool item_is_add(const struct request *request)
{
    const struct meta_flag *mode = meta_find(request, 'M');
    return request->form.command == COMMAND_ADD ||
           (request->form.command == COMMAND_MS && mode && mode->number == 'E');
}

void item_write_not_stored(struct buffer *out, const struct request *request)
{
    char *end = buffer_reserve(out, REQUEST_LINE_MAX);
    if (request->form.command == COMMAND_ADD)
        end = slice_write(end, SLICE("NOT_STORED"));
    else
        end = meta_write_echo(slice_write(end, SLICE("NS")), &request->form, request->key);
    buffer_commit(out, slice_write(end, meta_find(request, 'c') ? SLICE(" c0\r\n") : SLICE("\r\n")));
}

bool item_is_replaced(const struct request *request)
{
    enum command command = request->form.command;
    return command == COMMAND_SET || command == COMMAND_MS || command == COMMAND_DELETE ||
           command == COMMAND_MD;
}

static void begin_meta(struct request *request, enum command command, struct slice key)
{
    request_begin(request, command, key);
    request->form.base64 = !key_is_text(key);
}

bool item_is_ignored(const struct request *request)
{
    return request->form.command == COMMAND_SET || request->form.too_large ||
           (request->form.command == COMMAND_MS && !item_decides(request));
}

void item_begin_check(struct request *request, struct slice key, uint32_t version)
{
    if (version < commands[COMMAND_ME].since) {
        request_begin(request, COMMAND_GETS, key);
        return;
    }
    begin_meta(request, key_is_text(key) ? COMMAND_ME : COMMAND_MG, key); /* see key_breaks_lines() */
    for (const char *letter = "cu"; request->form.command == COMMAND_MG && *letter; letter++)
        meta_add(request, *letter, 0);
}

bool item_is_there(const struct reply *reply)
{
    return reply->code == REPLY_ME || reply->code == REPLY_HD || reply->code == REPLY_VALUE;
}

/* Before `md`, the way to do that was to swap the item for one that has already expired. */
void item_begin_clear(struct request *request, struct slice key, uint64_t token, uint32_t version)
{
    if (version >= commands[COMMAND_MD].since) {
        begin_meta(request, COMMAND_MD, key);
        meta_add(request, 'C', token);
        return;
    }
    request_begin(request, COMMAND_CAS, key);
    request->flags = 0;
    request->expiry = -1;
    request->number = token;
}

void item_begin_fetch(struct request *request, struct slice key)
{
    begin_meta(request, COMMAND_MG, key);
    for (const char *letter = key_is_text(key) ? "vftuck" : "vftuc"; *letter; letter++)
        meta_add(request, *letter, 0);
}

void item_begin_bump(struct request *request, struct slice key)
{
    begin_meta(request, COMMAND_MG, key);
    meta_add(request, 'c', 0); /* early servers want some flag */
}

static bool has_flag(const struct reply *reply, char letter)
{
    return reply->code == REPLY_VA && find_flag(reply, letter, &(struct slice){0});
}

bool item_equals(const struct reply *a, const struct reply *b)
{
    struct slice flags[2];
    return a->code == REPLY_VA && b->code == REPLY_VA && slice_equals(a->value, b->value) &&
           find_flag(a, 'f', &flags[0]) && find_flag(b, 'f', &flags[1]) && slice_equals(flags[0], flags[1]);
}

bool item_is_result(const struct request *request, const struct reply *answer, const struct reply *fetched)
{
    if (fetched->code != REPLY_VA)
        return false;
    struct slice value = fetched->value, own = request->value;
    if (answer->code == REPLY_NUMBER)
        return slice_equals(slice_take_word(&value),
                            (struct slice){answer->bytes.data, answer->bytes.length - 2});
    const struct meta_flag *mode = request->form.command == COMMAND_MS ? meta_find(request, 'M') : NULL;
    if (request->form.command == COMMAND_APPEND || (mode && mode->number == 'A'))
        return value.length >= own.length && slice_equals(slice_skip(value, value.length - own.length), own);
    if (request->form.command == COMMAND_PREPEND || (mode && mode->number == 'P'))
        return slice_starts_with(value, own);
    return command_length_place(request->form.command) == 0 ? request->form.command == COMMAND_MA
                                                            : slice_equals(value, own);
}

bool item_is_stale(const struct reply *fetched)
{
    return has_flag(fetched, 'X');
}

bool item_is_claimed(const struct reply *fetched)
{
    return has_flag(fetched, 'Z');
}

bool item_was_claimed_by_fetch(const struct reply *fetched)
{
    return has_flag(fetched, 'W');
}

bool item_is_placeholder(const struct reply *fetched)
{
    return item_is_claimed(fetched) && !item_is_stale(fetched) && fetched->value.length == 0;
}

void item_begin_invalidate(struct request *request, struct slice key, uint64_t token)
{
    begin_meta(request, COMMAND_MD, key);
    meta_add(request, 'I', 0);
    if (token != 0)
        meta_add(request, 'C', token);
}

void item_begin_claim(struct request *request, struct slice key)
{
    begin_meta(request, COMMAND_MG, key);
    meta_add(request, 'R', EXPIRY_RELATIVE_MAX);
    meta_add(request, 'u', 0);
}

bool item_begin_store(struct request *request, struct slice key, const struct reply *fetched, bool overwrite,
                      time_t now)
{
    struct slice token;
    uint64_t flags, ttl = 0;
    if (fetched->code != REPLY_VA || !find_flag(fetched, 'f', &token) ||
        !number_parse(token, UINT32_MAX, &flags) || !find_flag(fetched, 't', &token))
        return false;
    if (!slice_equals(token, SLICE("-1")) && (!number_parse(token, INT32_MAX, &ttl) || ttl == 0))
        return false;
    /* A placeholder that cannot be claimed would look like a proper value. */
    if (item_is_placeholder(fetched) && (ttl == 0 || ttl >= EXPIRY_RELATIVE_MAX))
        return false;
    begin_meta(request, COMMAND_MS, key);
    request->form.base64 |= has_flag(fetched, 'b');
    request->value = fetched->value;
    meta_add(request, 'F', flags);
    meta_add(request, 'T', ttl > EXPIRY_RELATIVE_MAX ? MIN((uint64_t)now + ttl, INT32_MAX) : ttl);
    if (!overwrite)
        meta_add(request, 'M', 'E');
    return true;
}
