/* pymemcache's HashClient: each server's score is MurmurHash3 of "label-key", and the highest wins.
 * It hashes Python's text for that string, one byte per character. */
#include "base/memory.h"
#include "placement/scheme.h"

#include <stdlib.h>

static char *write_characters(char *out, struct slice text)
{
    while (text.length > 0)
        *out++ = (char)(hash_take_character(&text) & 0xFF);
    return out;
}

/* Python's printed form of a bytes object, such as b'abc'. */
static char *write_printed_bytes(char *out, struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    bool has_only_single = memchr(bytes.data, '\'', bytes.length) && !memchr(bytes.data, '"', bytes.length);
    char quote = has_only_single ? '"' : '\'';
    *out++ = 'b';
    *out++ = quote;
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        if (byte < 0x20 || byte > 0x7E) {
            out = slice_write(out,
                              (struct slice){(char[]){'\\', 'x', digits[byte >> 4], digits[byte & 15]}, 4});
            continue;
        }
        if (bytes.data[i] == quote || byte == '\\')
            *out++ = '\\';
        *out++ = bytes.data[i];
    }
    *out++ = quote;
    return out;
}

/* Each server's "label-", in the placement's order. */
struct prefixes {
    size_t longest;
    char *text;
    struct slice of_rank[];
};

static void *build(const struct placement *placement)
{
    struct prefixes *prefixes = memory_zeroed(1, sizeof *prefixes + placement->count * sizeof(struct slice));
    size_t size = 0;
    for (uint32_t member = 0; member < placement->count; member++)
        size += strlen(placement->labels[member]) + 1;
    char *end = prefixes->text = memory_allocate(size);
    for (uint32_t rank = 0; rank < placement->count; rank++) {
        char *start = end;
        end = write_characters(start, slice_of(placement->labels[placement->order[rank]]));
        *end++ = '-';
        prefixes->of_rank[rank] = slice_between(start, end);
        prefixes->longest = MAX(prefixes->longest, prefixes->of_rank[rank].length);
    }
    return prefixes;
}

static void destroy(void *state)
{
    struct prefixes *prefixes = state;
    free(prefixes->text);
    free(prefixes);
}

static void walk_by_score(const struct placement *placement, struct slice key, struct walk *walk)
{
    const struct prefixes *prefixes = placement->state;
    size_t text_size = prefixes->longest + 4 * key.length + sizeof "b''";
    struct workspace workspace;
    uint64_t *costs = workspace_take(&workspace, placement->count * sizeof *costs + text_size);
    char *middle = (char *)&costs[placement->count] + prefixes->longest;
    char *end = (placement->key_type == KEY_TYPE_BYTES ? write_printed_bytes : write_characters)(middle, key);
    for (uint32_t rank = 0; rank < placement->count; rank++) {
        char *start = middle - prefixes->of_rank[rank].length;
        slice_write(start, prefixes->of_rank[rank]);
        costs[rank] = ~hash_murmur3(slice_between(start, end), 0);
    }
    walk_by_cost(walk, placement, costs);
    workspace_release(&workspace);
}

static uint32_t home(const struct placement *placement, struct slice key)
{
    return walk_run(placement, key, NULL, NULL);
}

const struct scheme pymemcache_scheme = {
    .name = "pymemcache", .build = build, .free = destroy, .home = home, .walk = walk_by_score};
