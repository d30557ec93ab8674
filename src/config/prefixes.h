/* A set of prefixes, each with a value, as an immutable radix tree. Finding the longest one that a key starts
 * with looks at each of the key's bytes at most once, however many prefixes there are. */
#pragma once

#include "base/macros.h"
#include "config/arena.h"

#include <stdint.h>

struct prefix {
    struct slice text;
    const void *value; /* not NULL */
};

struct prefix_tree {
    struct slice text; /* that all the prefixes here and below start with */
    const void *value; /* NULL unless that is one of them */
    /* The children are for `span` values of the next byte, from `lowest` on. Some may be NULL. */
    uint32_t lowest, span;
    const struct prefix_tree *children[];
};

/* Sorts the list, and keeps pointers to its texts. Of equal prefixes it keeps one. NULL is an empty tree. */
const struct prefix_tree *prefixes_build(struct prefix *list, size_t count, struct arena *arena);

/* The value of the longest prefix of the key, or NULL. */
static ALWAYS_INLINE const void *prefixes_find(const struct prefix_tree *tree, struct slice key)
{
    const void *found = NULL;
    for (size_t at = 0; tree && tree->text.length <= key.length; at++) {
        for (; at < tree->text.length; at++)
            if (key.data[at] != tree->text.data[at])
                return found;
        if (tree->value)
            found = tree->value;
        if (tree->span == 0 || at == key.length)
            break;
        uint32_t child = (uint8_t)key.data[at] - tree->lowest;
        tree = child < tree->span ? tree->children[child] : NULL;
    }
    return found;
}
