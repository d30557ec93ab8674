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

bool item_is_delicate(const struct request *request)
{
    return meta_find(request, 'I');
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
    for (const char *letter = "vftuc"; *letter; letter++)
        meta_add(request, *letter, 0);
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
    /* A stale item, or a placeholder, would look like a proper value anywhere else. */
    if (find_flag(fetched, 'X', &token) || find_flag(fetched, 'Z', &token))
        return false;
    begin_meta(request, COMMAND_MS, key);
    request->value = fetched->value;
    meta_add(request, 'F', flags);
    meta_add(request, 'T', ttl > EXPIRY_RELATIVE_MAX ? MIN((uint64_t)now + ttl, INT32_MAX) : ttl);
    if (!overwrite)
        meta_add(request, 'M', 'E');
    return true;
}
