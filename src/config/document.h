/* A document is a YAML file as a tree, with its aliases and merge keys resolved. The limits count an
 * alias as a copy of what it stands for, so that walking the whole tree is always cheap. */
#pragma once

#include "config/arena.h"
#include "config/report.h"

enum { DOCUMENT_BYTES_MAX = 16 << 20, DOCUMENT_NODES_MAX = 250000, DOCUMENT_DEPTH_MAX = 16 };

enum node_kind { NODE_EMPTY, NODE_TEXT, NODE_LIST, NODE_MAPPING };

struct node {
    enum node_kind kind;
    uint32_t line;
    const char *text;           /* "" unless the kind is NODE_TEXT */
    struct node_entry *entries; /* a mapping's own come first, so the first with a given key wins */
    uint32_t count;
    bool spells_null; /* an unquoted "null", which other programs read as no value */
    bool anchored;    /* written with &name */
    bool aliased;     /* and used through *name */
};

struct node_entry {
    const char *key; /* NULL in a list */
    uint32_t line;
    const struct node *value;
    const struct node *owner; /* the mapping it was written in, which may have been merged into another */
};

/* Returns the root, which lives in the arena, or NULL once an error is reported. */
const struct node *document_parse(struct slice yaml, struct arena *arena, struct report *report);

/* The entry that sets `name` in a mapping, however its key is typed, or NULL. */
const struct node_entry *document_find(const struct node *mapping, const char *name);
