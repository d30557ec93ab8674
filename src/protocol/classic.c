#include "protocol/classic.h"

#include "protocol/meta.h"
#include "protocol/packet.h"

/* With its default slab_chunk_max, memcached's -I is at least 512 KiB, key and header included. */
enum { ALWAYS_FITS = 511 * 1024 };

/* COMMAND_SET for the default mode, with a token or without. */
static enum command command_of_mode(const struct request *request)
{
    const struct meta_flag *mode = meta_find(request, 'M');
    if (!mode) /* a binary add or replace with a token has none */
        return request->form.binary && request->form.packet.operation != OPERATION_SET ? COMMAND_CAS
                                                                                       : COMMAND_SET;
    switch (mode->number) {
    case 'E':
        return COMMAND_ADD;
    case 'R':
        return meta_find(request, 'C') ? COMMAND_CAS : COMMAND_REPLACE;
    case 'A':
        return COMMAND_APPEND;
    case 'P':
        return COMMAND_PREPEND;
    default:
        return COMMAND_SET;
    }
}

bool classic_is_set(const struct request *request)
{
    enum command command = request->form.command;
    return (command == COMMAND_MS ? command_of_mode(request) : command) == COMMAND_SET;
}

/* The flags that the command has no way to say. */
static bool needs_meta(const struct request *request, enum command command)
{
    bool joins = command == COMMAND_APPEND || command == COMMAND_PREPEND;
    for (const char *letter = joins ? "sECN" : command == COMMAND_CAS ? "sEI" : "sE"; *letter; letter++)
        if (meta_find(request, *letter))
            return true;
    return !key_is_text(request->key);
}

static uint64_t number_of(const struct request *request, char letter)
{
    const struct meta_flag *flag = meta_find(request, letter);
    return flag ? flag->number : 0;
}

void classic_translate(struct request *request)
{
    struct request_form *form = &request->form;
    enum command command = command_of_mode(request);
    if (command == COMMAND_SET || needs_meta(request, command))
        return;
    /* The item's token is lost, and so is a server's note that the key is to be shown in base64. */
    bool owes_token = meta_find(request, 'c') && !(form->binary && form->quiet);
    if ((owes_token || form->base64) && request->value.length <= ALWAYS_FITS)
        return;
    const struct meta_flag *expiry = meta_find(request, 'T');
    request->expiry = expiry ? meta_expiry(expiry) : 0;
    request->flags = (uint32_t)number_of(request, 'F');
    request->number = number_of(request, 'C');
    request->meta_count = 0;
    form->command = command;
    form->was_meta = true;
    form->owes_token = owes_token;
}
