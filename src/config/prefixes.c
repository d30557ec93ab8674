#include "config/prefixes.h"

#include <stdlib.h>

static int compare(const void *first, const void *second)
{
    struct slice a = ((const struct prefix *)first)->text, b = ((const struct prefix *)second)->text;
    int order = memcmp(a.data, b.data, MIN(a.length, b.length));
    return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

static uint8_t byte_at(const struct prefix *prefix, size_t place)
{
    return (uint8_t)prefix->text.data[place];
}

static const struct prefix_tree *build(const struct prefix *first, const struct prefix *end,
                                       struct arena *arena)
{
    struct prefix_tree head = {.text = {first->text.data, 0}};
    size_t shared = 0;
    while (shared < first->text.length && byte_at(first, shared) == byte_at(end - 1, shared))
        shared++;
    head.text.length = shared;
    head.start = prefixes_start_of(head.text);
    head.mask = shared < sizeof head.mask ? (UINT64_C(1) << 8 * shared) - 1 : UINT64_MAX;
    for (; first < end && first->text.length == shared; first++)
        head.value = first->value;
    if (first < end) {
        head.lowest = byte_at(first, shared);
        head.span = byte_at(end - 1, shared) - head.lowest + 1;
    }
    struct prefix_tree *tree = arena_zeroed(arena, 1, sizeof head + head.span * sizeof(struct prefix_tree *));
    *tree = head;
    for (const struct prefix *next = first; first < end; first = next) {
        while (next < end && byte_at(next, shared) == byte_at(first, shared))
            next++;
        tree->children[byte_at(first, shared) - head.lowest] = build(first, next, arena);
    }
    return tree;
}

const struct prefix_tree *prefixes_build(struct prefix *list, size_t count, struct arena *arena)
{
    if (count == 0)
        return NULL;
    qsort(list, count, sizeof *list, compare);
    return build(list, list + count, arena);
}
