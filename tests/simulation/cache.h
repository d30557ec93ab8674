/* A model of memcached: items, CAS tokens, expiry, and the commands that the proxy and its clients send. */
#pragma once

#include "base/buffer.h"
#include "protocol/request.h"

enum { CACHE_COUNT = 6, CACHE_ITEMS_MAX = 64 };

struct item {
    char key[48];
    size_t key_length;
    struct buffer value;
    uint64_t token, flags;
    uint64_t expires; /* by the server's clock, or 0 */
};

struct cache {
    uint32_t life; /* it rises at each death */
    bool is_dead, is_frozen;
    bool errs;        /* it answers some commands with an error */
    bool spares_some; /* flush_all leaves the items of the last second, as in memcached 1.6.25 and later */
    uint64_t phase;   /* of its clock, which counts whole seconds */
    uint64_t counter;
    bool keeps_foreign; /* it must still hold the item that no client wrote */
    uint32_t item_count;
    struct item items[CACHE_ITEMS_MAX];
};

#define FOREIGN_KEY SLICE("foreign")

extern struct cache caches[CACHE_COUNT];

void cache_empty(struct cache *cache);
/* NULL if it is not there, or has expired. */
struct item *cache_find(struct cache *cache, struct slice key);
void cache_remove(struct cache *cache, struct item *item);
/* Appends the reply. A retrieval gets no END, so a miss is no bytes at all. */
void cache_run(struct cache *cache, const struct request *request, struct buffer *reply);

static inline struct slice item_key(const struct item *item)
{
    return (struct slice){item->key, item->key_length};
}
