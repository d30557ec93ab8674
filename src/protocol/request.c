#include "protocol/request.h"

#include "base/memory.h"
#include "base/number.h"
#include "protocol/meta.h"

struct request *request_copy(const struct request *request)
{
    return request_copy_to(memory_allocate(request_size(request)), request);
}

void request_begin_delete(struct request *request, struct slice key)
{
    bool text = key_is_text(key);
    request_begin(request, text ? COMMAND_DELETE : COMMAND_MD, key);
    request->form.base64 = !text;
}

void request_vet(struct request *request, struct request_terms terms)
{
    bool lax = terms.oldest_version >= MEMCACHED_VERSION(1, 6, 40) && terms.oldest_version != UINT32_MAX;
    struct slice error;
    if (request->strict_error && !lax) {
        error = slice_of(request->strict_error);
        request->form.quiet &= slice_equals(error, SLICE(REQUEST_DELETE_USAGE)); /* noreply hides no other */
    } else if ((terms.protects || terms.tags) && request->form.command != COMMAND_INVALID &&
               meta_find(request, 'E')) {
        /* Stale protection tells an item's age by its token, and a tag would change the token. */
        error = terms.protects
                    ? SLICE("CLIENT_ERROR the E flag needs a pool with stale_protection off\r\n")
                    : SLICE("CLIENT_ERROR the E flag needs a pool without replicas or warm_up\r\n");
        request->form.quiet = false;
    } else {
        return;
    }
    request_refuse(request, error);
}

static int32_t capped(int32_t expiry, uint32_t max_ttl, time_t now)
{
    int64_t left = request_time_left(expiry, now);
    if (expiry == 0 || left > max_ttl)
        return (int32_t)max_ttl;
    return left > 0 ? (int32_t)left : -1;
}

void request_cap_ttl(struct request *request, uint32_t max_ttl, time_t now)
{
    request->expiry = capped(request->expiry, max_ttl, now);
    bool makes_item = request->form.command == COMMAND_MS || meta_find(request, 'x');
    if (makes_item && !meta_find(request, 'T'))
        meta_add(request, 'T', 0);
    for (struct meta_flag *flag = request->meta; flag < request->meta + request->meta_count; flag++)
        if (flag->letter == 'T' || flag->letter == 'N')
            meta_set_expiry(flag, capped(meta_expiry(flag), max_ttl, now));
}

static char *write_word(char *out, struct slice word)
{
    *out++ = ' ';
    return slice_write(out, word);
}

static char *write_key(char *out, struct slice key)
{
    *out++ = ' ';
    return key_write(out, key);
}

static char *write_number(char *out, uint64_t number)
{
    *out++ = ' ';
    return number_write(out, number);
}

static char *write_expiry(char *out, int32_t expiry)
{
    return expiry < 0 ? write_word(out, SLICE("-1")) : write_number(out, (uint64_t)expiry);
}

static char *write_arguments(char *out, const struct request *request)
{
    switch (commands[request->form.command].syntax) {
    case SYNTAX_KEYS:
        return write_key(out, request->key);
    case SYNTAX_EXPIRY_KEYS:
        return write_key(write_expiry(out, request->expiry), request->key);
    case SYNTAX_STORAGE:
        out = write_number(write_key(out, request->key), request->flags);
        out = write_number(write_expiry(out, request->expiry), request->value.length);
        return request->form.command == COMMAND_CAS ? write_number(out, request->number) : out;
    case SYNTAX_DELETE:
        /* Newer servers would take a key named "noreply" for the option, were it the last word. */
        out = write_key(out, request->key);
        return slice_equals(request->key, SLICE("noreply")) ? write_number(out, 0) : out;
    case SYNTAX_DELTA:
        return write_number(write_key(out, request->key), request->number);
    case SYNTAX_TOUCH:
        return write_expiry(write_key(out, request->key), request->expiry);
    case SYNTAX_META:
        return meta_write_arguments(out, request);
    case SYNTAX_KEYLESS:
        return request->key.length > 0 ? write_word(out, request->key) : out;
    }
    return out;
}

char *request_write(char *out, const struct request *request)
{
    enum command command = request->form.command;
    out = write_arguments(slice_write(out, commands[command].name), request);
    if (commands[command].syntax == SYNTAX_STORAGE || command == COMMAND_MS)
        out = slice_write(slice_write(out, SLICE("\r\n")), request->value);
    return slice_write(out, SLICE("\r\n"));
}
