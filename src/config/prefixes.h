/* A set of prefixes, each with a value, as an immutable radix tree. Finding the longest one that a key starts
 * with takes at most one step for each of the key's bytes, however many prefixes there are. */
#pragma once

#include "base/macros.h"
#include "config/arena.h"

#include <endian.h>
#include <stdint.h>

struct prefix {
    struct slice text;
    const void *value; /* not NULL */
};

struct prefix_tree {
    struct slice text;    /* that all the prefixes here and below start with */
    const void *value;    /* NULL unless that is one of them */
    uint64_t start, mask; /* the first bytes of the text, to be compared in one step */
    /* The children are for `span` values of the next byte, from `lowest` on. Some may be NULL. */
    uint32_t lowest, span;
    const struct prefix_tree *children[];
};

/* Sorts the list, and keeps pointers to its texts. Of equal prefixes it keeps one. NULL is an empty tree. */
const struct prefix_tree *prefixes_build(struct prefix *list, size_t count, struct arena *arena);

/* The first eight bytes, lowest first, and zeros for those that it lacks. */
static inline uint64_t prefixes_start_of(struct slice text)
{
    uint64_t start = 0;
    if (text.length >= sizeof start) {
        memcpy(&start, text.data, sizeof start);
        return le64toh(start);
    }
    for (size_t i = text.length; i-- > 0;)
        start = start << 8 | (uint8_t)text.data[i];
    return start;
}

/* The value of the longest prefix of the key, or NULL. */
static ALWAYS_INLINE const void *prefixes_find(const struct prefix_tree *tree, struct slice key)
{
    const void *found = NULL;
    uint64_t start = prefixes_start_of(key);
    for (size_t at = sizeof start;
         tree && tree->text.length <= key.length && (start & tree->mask) == tree->start;) {
        for (; at < tree->text.length; at++)
            if (key.data[at] != tree->text.data[at])
                return found;
        if (tree->value)
            found = tree->value;
        if (tree->span == 0 || tree->text.length == key.length)
            break;
        uint32_t child = (uint8_t)key.data[tree->text.length] - tree->lowest;
        tree = child < tree->span ? tree->children[child] : NULL;
    }
    return found;
}
