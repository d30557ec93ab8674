#include "bench/dialect.h"

#include "base/macros.h"
#include "protocol/packet.h"

#include <stdio.h>

enum { KEY_BYTES = 24, OPCODE_GET = 0, OPCODE_SET = 1 };

static uint32_t value_size, first_missing;
static char value_size_text[16];

static char *put_key(char *out, uint32_t id)
{
    uint32_t scrambled = id * 2654435761U;
    memcpy(out, "user:........:profile:v1", KEY_BYTES);
    for (int i = 0; i < 8; i++)
        out[5 + i] = "0123456789abcdef"[(scrambled >> (4 * i)) & 15];
    return out + KEY_BYTES;
}

static char *put_value(char *out, uint32_t id)
{
    memset(out, 'a' + (int)(id % 26), value_size);
    memcpy(out, &id, sizeof id);
    return out + value_size;
}

/* The value's size, the end of that line, and the value. */
static char *put_block(char *out, uint32_t id)
{
    return stpcpy(put_value(stpcpy(stpcpy(out, value_size_text), "\r\n"), id), "\r\n");
}

static void text_set(struct script *script, uint32_t id)
{
    script->request = put_block(stpcpy(put_key(stpcpy(script->request, "set "), id), " 0 0 "), id);
    script->reply = stpcpy(script->reply, "STORED\r\n");
}

static void text_get(struct script *script, const uint32_t *ids, int count)
{
    script->request = stpcpy(script->request, "get");
    for (const uint32_t *id = ids; id < ids + count; id++) {
        script->request = put_key(stpcpy(script->request, " "), *id);
        if (*id < first_missing)
            script->reply = put_block(stpcpy(put_key(stpcpy(script->reply, "VALUE "), *id), " 0 "), *id);
    }
    script->request = stpcpy(script->request, "\r\n");
    script->reply = stpcpy(script->reply, "END\r\n");
}

static void meta_set(struct script *script, uint32_t id)
{
    script->request = put_block(stpcpy(put_key(stpcpy(script->request, "ms "), id), " "), id);
    script->reply = stpcpy(script->reply, "HD\r\n");
}

static void meta_get(struct script *script, const uint32_t *ids, int count)
{
    for (const uint32_t *id = ids; id < ids + count; id++) {
        script->request = stpcpy(put_key(stpcpy(script->request, "mg "), *id), " v\r\n");
        script->reply = *id < first_missing ? put_block(stpcpy(script->reply, "VA "), *id)
                                            : stpcpy(script->reply, "EN\r\n");
    }
}

/* The header and the extras, which are all zero. */
static char *put_packet(char *out, uint8_t magic, uint8_t opcode, uint8_t extras, uint8_t key, uint32_t value)
{
    memset(out, 0, PACKET_HEADER_SIZE + extras);
    packet_write_number(out, magic << 8 | opcode, 2);
    packet_write_number(out + PACKET_KEY_LENGTH, key, 2);
    packet_write_number(out + PACKET_EXTRAS_LENGTH, extras, 1);
    packet_write_number(out + PACKET_BODY_LENGTH, extras + key + value, 4);
    return out + PACKET_HEADER_SIZE + extras;
}

static void binary_set(struct script *script, uint32_t id)
{
    char *key = put_packet(script->request, PACKET_REQUEST, OPCODE_SET, 8, KEY_BYTES, value_size);
    script->request = put_value(put_key(key, id), id);
    *script->next_token++ = script->reply + PACKET_CAS;
    script->reply = put_packet(script->reply, PACKET_RESPONSE, OPCODE_SET, 0, 0, 0);
}

static void binary_get(struct script *script, const uint32_t *ids, int count)
{
    for (const uint32_t *id = ids; id < ids + count; id++) {
        char *header = script->reply;
        script->request =
            put_key(put_packet(script->request, PACKET_REQUEST, OPCODE_GET, 0, KEY_BYTES, 0), *id);
        if (*id < first_missing) {
            *script->next_token++ = header + PACKET_CAS;
            script->reply = put_value(put_packet(header, PACKET_RESPONSE, OPCODE_GET, 4, 0, value_size), *id);
        } else {
            script->reply = stpcpy(put_packet(header, PACKET_RESPONSE, OPCODE_GET, 0, 0, 9), "Not found");
            header[PACKET_BODY_LENGTH - 1] = STATUS_NOT_FOUND;
        }
    }
}

const struct dialect *dialect_choose(const char *name, uint32_t value_bytes, uint32_t stored)
{
    static const struct dialect dialects[] = {
        {"text", text_set, text_get},
        {"meta", meta_set, meta_get},
        {"binary", binary_set, binary_get},
    };
    value_size = value_bytes;
    first_missing = stored;
    snprintf(value_size_text, sizeof value_size_text, "%u", value_bytes);
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        if (strcmp(dialects[i].name, name) == 0)
            return &dialects[i];
    return NULL;
}
