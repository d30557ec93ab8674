/* What the load generator says in each protocol, and the exact bytes that it must hear back.
 * A key and its value are functions of an id. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { ITEM_OVERHEAD = 64 }; /* the most bytes around a value, in a request or a reply */

/* A batch that is being written. Each pointer moves on past what is added. */
struct script {
    char *request, *reply;
    char **next_token; /* the list of places in the reply where any CAS token may stand */
};

struct dialect {
    const char *name;
    void (*set)(struct script *script, uint32_t id);
    void (*get)(struct script *script, const uint32_t *ids, int count);
};

/* Returns NULL for an unknown name. A get of an id from `stored` upwards is expected to miss. */
const struct dialect *dialect_choose(const char *name, uint32_t value_bytes, uint32_t stored);
