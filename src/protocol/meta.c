#include "protocol/meta.h"

#include "protocol/field.h"

#define BAD_TOKEN SLICE("CLIENT_ERROR bad token in command line format\r\n")

#define BAD_FLAG "CLIENT_ERROR invalid or duplicate flag\r\n"
#define TOO_MANY_FLAGS(command)                                              \
    ((command) == COMMAND_MG ? "CLIENT_ERROR options flags are too long\r\n" \
                             : "CLIENT_ERROR options flags too long\r\n")

/* Every command accepts every known flag, and is sent only those that mean something to it. A server that
 * is too old for one ignores it, or refuses it in one line and skips the value. */
static const char known_flags[] = "bcfhklqstuvxCDEFIJLMNOPRT";
static const char *const forwarded_flags[COMMAND_COUNT] = {
    [COMMAND_MG] = "cfhklstuvCENORT",
    [COMMAND_MS] = "cksCEFIMNOT",
    [COMMAND_MD] = "kxCEFIOT",
    [COMMAND_MA] = "cktvCDEJMNOT",
};

/* These two have one error line for whatever is wrong with a flag. */
static bool is_terse(const struct request *request)
{
    return request->form.command == COMMAND_MD || request->form.command == COMMAND_MA;
}

void meta_drop(struct request *request, char letter)
{
    size_t kept = 0;
    for (size_t i = 0; i < request->meta_count; i++)
        if (request->meta[i].letter != letter)
            request->meta[kept++] = request->meta[i];
    request->meta_count = (uint8_t)kept;
}

static bool decode_key(struct request *request)
{
    request->key = key_decode(request->key, request->decoded_key);
    request->form.base64 = true;
    return request->key.length > 0;
}

/* Returns the error line for a bad token, or an empty slice. */
static struct slice parse_token(struct request *request, struct meta_flag *flag, struct slice token)
{
    int32_t expiry;
    switch (flag->letter) {
    case 'b':
        return decode_key(request) ? SLICE("") : SLICE("CLIENT_ERROR error decoding key\r\n");
    case 'N':
    case 'R':
    case 'T':
        if (!field_signed(token, &expiry))
            return BAD_TOKEN;
        meta_set_expiry(flag, expiry);
        return SLICE("");
    case 'F':
        if (!field_unsigned(token, &flag->number))
            return BAD_FORMAT;
        flag->number &= UINT32_MAX;
        return SLICE("");
    case 'C':
    case 'E':
        return field_unsigned(token, &flag->number) ? SLICE("") : BAD_TOKEN;
    case 'J':
        return field_unsigned(token, &flag->number) ? SLICE("")
                                                    : SLICE("CLIENT_ERROR invalid numeric initial value\r\n");
    case 'D':
        return field_unsigned(token, &flag->number) ? SLICE("")
                                                    : SLICE("CLIENT_ERROR invalid numeric delta value\r\n");
    case 'M':
        if (token.length != 1)
            request_note_laxity(request, is_terse(request) ? BAD_FLAG
                                                           : "CLIENT_ERROR incorrect length for M token\r\n");
        flag->number = token.length > 0 ? (uint8_t)token.data[0] : ' ';
        return SLICE("");
    default:
        return SLICE("");
    }
}

static struct slice parse_flags(struct request *request, const struct slice *words, size_t count,
                                struct slice *opaque)
{
    struct slice error = SLICE("");
    uint32_t seen = 0;
    for (const struct slice *word = words; word < words + count; word++) {
        struct meta_flag flag = {.letter = word->data[0]};
        const char *known = strchr(known_flags, flag.letter);
        if ((uint8_t)flag.letter >= 127 || (known && seen >> (known - known_flags) & 1))
            return SLICE("CLIENT_ERROR duplicate flag\r\n");
        if (!known)
            return SLICE("CLIENT_ERROR invalid flag\r\n");
        seen |= 1U << (known - known_flags);

        /* The last error is the one reported, except that a bad F has no message of its own. */
        struct slice token_error = parse_token(request, &flag, slice_skip(*word, 1));
        if (token_error.length > 0 && (flag.letter != 'F' || error.length == 0))
            error = token_error;
        if (flag.letter == 'q')
            request->form.quiet = true;
        if (flag.letter == 'O')
            *opaque = *word;
        if (flag.letter == 'k') {
            request->form.echoes_key = true;
            request->form.key_before_opaque = opaque->length == 0;
        }
        if (strchr(forwarded_flags[request->form.command], flag.letter))
            request->meta[request->meta_count++] = flag;
    }
    return error;
}

/* Returns the error line for the flags as a whole, or an empty slice. */
static struct slice check_flags(struct request *request, const struct slice *words, size_t count)
{
    enum command command = request->form.command;
    struct slice opaque = SLICE(""), error = parse_flags(request, words, count, &opaque);
    if (error.length > 0 && is_terse(request))
        return SLICE(BAD_FLAG);
    if (error.length > 0)
        return error;
    const struct meta_flag *mode = meta_find(request, 'M');
    if (mode && command == COMMAND_MS && !strchr("EAPRS", (int)mode->number))
        return SLICE("CLIENT_ERROR invalid mode for ms M token\r\n");
    if (mode && command == COMMAND_MA && !strchr("I+D-", (int)mode->number))
        return SLICE("CLIENT_ERROR invalid mode for ma M token\r\n");
    if (opaque.length > META_OPAQUE_MAX)
        return SLICE("CLIENT_ERROR opaque token too long\r\n");
    slice_write(request->form.opaque, opaque);
    request->form.opaque_length = opaque.length & 0x3f;
    request->form.writes |= meta_find(request, 'T') || meta_find(request, 'N');
    return SLICE("");
}

static struct slice check_arguments(struct request *request, const struct slice *words, size_t count)
{
    enum command command = request->form.command;
    if (count == 0 || words[0].length > KEY_MAX)
        return BAD_FORMAT;
    request->key = words[0];
    if (command == COMMAND_ME && count > 1 && slice_equals(words[1], SLICE("b")) && !decode_key(request))
        return BAD_FORMAT;
    if (command == COMMAND_ME)
        return key_breaks_lines(request->key)
                   ? SLICE("CLIENT_ERROR me cannot show a key with a line feed\r\n")
                   : SLICE("");
    if (count > META_WORDS_MAX)
        return slice_of(TOO_MANY_FLAGS(command));
    if (count == META_WORDS_MAX)
        request_note_laxity(request, TOO_MANY_FLAGS(command));
    size_t first = command == COMMAND_MS ? 2 : 1;
    return count < first ? BAD_FORMAT : check_flags(request, words + first, count - first);
}

struct slice meta_parse(struct request *request, const struct slice *words, size_t count)
{
    struct slice error = check_arguments(request, words, count);
    request->form.quiet &= error.length == 0;
    return error;
}

static char *write_key(char *out, const struct request_form *form, struct slice key)
{
    return form->base64 ? key_encode(out, key) : key_write(out, key);
}

static char *write_opaque(char *out, const struct request_form *form)
{
    if (form->opaque_length > 0)
        *out++ = ' ';
    return slice_write(out, (struct slice){form->opaque, form->opaque_length});
}

static char *write_flag(char *out, const struct meta_flag *flag)
{
    *out++ = ' ';
    *out++ = flag->letter;
    if (flag->negative)
        *out++ = '-';
    if (flag->letter == 'M')
        *out++ = (char)flag->number;
    else if (flag->letter <= 'Z' && flag->letter != 'I')
        out = number_write(out, flag->number);
    return out;
}

char *meta_write_arguments(char *out, const struct request *request)
{
    out = write_key(slice_write(out, SLICE(" ")), &request->form, request->key);
    if (request->form.command == COMMAND_MS)
        out = number_write(slice_write(out, SLICE(" ")), request->value.length);
    if (request->form.base64)
        out = slice_write(out, SLICE(" b"));
    if (request->form.base64 && request->form.command == COMMAND_ME)
        out = slice_write(out, SLICE(" b")); /* 1.6.45 heeds the flag only if another word follows it */
    for (const struct meta_flag *flag = request->meta; flag < request->meta + request->meta_count; flag++)
        if (flag->letter != 'k' || !meta_withholds_key(&request->form, request->key))
            out = flag->letter == 'O' ? write_opaque(out, &request->form) : write_flag(out, flag);
    return out;
}

char *meta_write_echo(char *out, const struct request_form *form, struct slice key)
{
    if (!form->key_before_opaque)
        out = write_opaque(out, form);
    if (form->echoes_key)
        out = write_key(slice_write(out, SLICE(" k")), form, key);
    if (form->echoes_key && form->base64)
        out = slice_write(out, SLICE(" b"));
    return form->key_before_opaque ? write_opaque(out, form) : out;
}
