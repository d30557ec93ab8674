/* An inventory goes through every copy of the keys with some prefix, on all of a pool's servers, one server
 * at a time. It judges each copy by the ring and the marks that were in force when it began. It belongs to
 * the control thread, and holds nothing that a reload would have to wait for. */
#pragma once

#include "jobs/coordinator.h"

struct inventory_server {
    struct server *server;
    struct marks marks;
    uint64_t clean_through;
    bool is_down;
    bool is_read;
    char *error; /* why it could not be listed, or NULL */
};

struct inventory {
    struct inventory_server *servers;
    uint32_t server_count;
    uint32_t done; /* servers; the copies that are being taken are the next one's */
    struct scan *scan;
    struct scan_filter filter;
    struct config *config;
    const struct pool_config *settings;
    const char *spool_directory;
};

enum { INVENTORY_UNREAD = REPLICAS_MAX };

/* The prefix is at most KEY_MAX long. */
struct inventory *inventory_start(const struct coordinator *coordinator, const struct pool *pool,
                                  const char *prefix);
/* Returns false if no copy is ready. `rank` is its server's place in the order in which a read tries them, or
 * INVENTORY_UNREAD if no client would get this copy. */
MUST_CHECK bool inventory_take(struct inventory *inventory, struct listed_item *item, uint32_t *rank);
void inventory_free(struct inventory *inventory);
