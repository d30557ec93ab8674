/* A real memcached process. Its address stays its own while it is dead. */
#pragma once

#include "support/process.h"
#include "support/wire.h"

/* The server under test, as a word for the shell. */
#define CACHE_PROGRAM "\"${MEMCACHED:-memcached}\""

struct cache {
    const char *address;
    const char *flags; /* for memcached; a change takes effect at the next start */
    struct process *process;
};

/* Whether the server under test is this release or a later one. */
bool cache_is_at_least(unsigned major, unsigned minor, unsigned patch);

/* These return once the server accepts connections. */
struct cache *cache_start(const char *flags);
struct cache *cache_start_at(const char *address, const char *flags);
/* Kills it if it runs, and starts it again, empty. */
void cache_restart(struct cache *cache);

void cache_kill(struct cache *cache);
/* A frozen server's kernel still accepts connections and bytes, and nothing answers. */
void cache_freeze(struct cache *cache);
void cache_resume(struct cache *cache);

/* These ask the server itself, on a connection of their own. A miss is NULL. */
char *cache_get(struct cache *cache, const char *key);
uint64_t cache_stat(struct cache *cache, const char *name);
/* How many live items it holds, leaving out the proxy's own. The `stats` of a server count those too, in
 * curr_items, cmd_get, cmd_set and cmd_touch, and the proxy reads and writes them as long as it runs. */
unsigned cache_items(struct cache *cache);
