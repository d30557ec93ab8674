#include "ctl/keys.h"

#include "base/number.h"
#include "ctl/console.h"
#include "placement/hash.h"

#include <errno.h>
#include <event2/http.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK SLICE("\xEF\xBB\xBF")

struct keys keys_generated(uint64_t count)
{
    return (struct keys){.count = count};
}

struct keys keys_from_file(const char *path)
{
    if (strcmp(path, "-") == 0)
        return (struct keys){.file = stdin, .path = "standard input"};
    struct keys keys = {.file = fopen(path, "re"), .path = path};
    if (!keys.file)
        console_fail("cannot open %s: %s", path, strerror(errno));
    return keys;
}

static void clear(struct keys *keys)
{
    buffer_consume(&keys->current, buffer_length(&keys->current));
}

/* Numbered keys would measure how a weak hash such as FNV bunches them, and not the distribution. */
static void generate(struct keys *keys)
{
    buffer_append(&keys->current, SLICE("key:"));
    char *digits = buffer_reserve(&keys->current, NUMBER_TEXT_MAX);
    buffer_commit(&keys->current, number_write(digits, hash_number(keys->taken++, 0)));
}

static void decode_listing_line(struct keys *keys)
{
    struct slice rest = buffer_bytes(&keys->current), first = slice_take_word(&rest);
    if (!slice_starts_with(first, SLICE("key=")) || !slice_starts_with(rest, SLICE(" exp=")))
        return;
    keys->current.memory[keys->current.start + first.length] = '\0';
    size_t length;
    char *key = evhttp_uridecode(first.data + strlen("key="), 0, &length);
    INVARIANT(key);
    clear(keys);
    buffer_append(&keys->current, (struct slice){key, length});
    free(key);
}

static void read_line(struct keys *keys)
{
    struct buffer *line = &keys->current;
    keys->taken++;
    for (int byte; (byte = getc_unlocked(keys->file)) != EOF && byte != '\n';) {
        if (buffer_length(line) == KEYS_LINE_MAX)
            console_fail("%s:%ju: a key may be at most %d bytes long", keys->path, (uintmax_t)keys->taken,
                         KEYS_LINE_MAX);
        buffer_append(line, (struct slice){&(char){(char)byte}, 1});
    }
    if (ferror(keys->file))
        console_fail("cannot read %s: %s", keys->path, strerror(errno));
    if (keys->taken == 1 && slice_starts_with(buffer_bytes(line), BYTE_ORDER_MARK))
        buffer_consume(line, BYTE_ORDER_MARK.length);
    if (buffer_length(line) > 0 && slice_end(buffer_bytes(line))[-1] == '\r')
        line->end--;
    decode_listing_line(keys);
}

bool keys_next(struct keys *keys, struct slice *key)
{
    clear(keys);
    if (!keys->file && keys->taken < keys->count)
        generate(keys);
    while (keys->file && buffer_length(&keys->current) == 0 && !feof(keys->file))
        read_line(keys);
    *key = buffer_bytes(&keys->current);
    return key->length > 0;
}

void keys_close(struct keys *keys)
{
    if (keys->file && keys->file != stdin)
        fclose(keys->file);
    buffer_free(&keys->current);
}
