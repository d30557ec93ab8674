#include "protocol/key.h"

#include <ctype.h>
#include <openssl/evp.h>

bool key_is_text(struct slice key)
{
    for (size_t i = key_span(key); i < key.length; i++)
        if (key.data[i] == ' ' || key.data[i] == '\n' || key.data[i] == '\0')
            return false;
    return true;
}

struct slice key_decode(struct slice text, char *out)
{
    unsigned char digits[KEY_MAX];
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned char c = (unsigned char)text.data[i];
        if (isalnum(c) || c == '+' || c == '/' || c == '=')
            digits[count++] = c;
    }
    if (count % 4 != 0)
        return (struct slice){out, 0};

    /* The first group of four that holds any padding is the last that counts. */
    size_t used = 0, padding = 0;
    for (; used < count && (padding == 0 || used % 4 != 0); used++) {
        if (digits[used] == '=') {
            digits[used] = 'A';
            padding++;
        }
    }
    int length = EVP_DecodeBlock((unsigned char *)out, digits, (int)used);
    return (struct slice){out, length <= 0 || padding > 2 ? 0 : (size_t)length - padding};
}

char *key_encode(char *out, struct slice key)
{
    unsigned char text[KEY_MAX + 1];
    INVARIANT(key.length <= KEY_BASE64_MAX);
    int length = EVP_EncodeBlock(text, (const unsigned char *)key.data, (int)key.length);
    return slice_write(out, (struct slice){(const char *)text, (size_t)length});
}
