#include "control/presence.h"

#include "base/clock.h"
#include "fleet/handover.h"

#define INTERVAL SECOND

enum { WITNESSES = 3, LIFETIME_SECONDS = 5 };

/* The servers with the lowest endpoints, on which proxies mostly agree even when their layouts differ. */
static struct lineup choose_witnesses(struct pool *pool, uint64_t now)
{
    struct lineup witnesses = {0};
    struct server *server;
    pool_lock(pool);
    bool due = pool->settings->warm_up && (pool->announced_at == 0 || now >= pool->announced_at + INTERVAL);
    for (uint32_t id = 0; due && (server = pool_next_server(pool, &id));) {
        if (server->health.down || server->label_hash == 0)
            continue;
        uint32_t place = witnesses.count;
        for (; place > 0 && endpoint_compare(&server->endpoint, &witnesses.servers[place - 1]->endpoint) < 0;
             place--)
            witnesses.servers[place] = witnesses.servers[place - 1];
        witnesses.servers[place] = server;
        witnesses.count = MIN(witnesses.count + 1, WITNESSES);
    }
    for (uint32_t i = 0; i < witnesses.count; i++)
        server_retain(witnesses.servers[i]);
    pool_unlock(pool);
    return witnesses;
}

/* Returns whether another proxy was there last. */
static bool sign(struct janitor *janitor, struct pool *pool, const struct server *server)
{
    struct direct direct;
    struct reply reply;
    bool another = false;
    if (janitor_connect(janitor, pool, server, &direct)) {
        buffer_format(&direct.output, "get " PRESENCE_KEY "\r\nset " PRESENCE_KEY " 0 %d %zu\r\n%s\r\n",
                      LIFETIME_SECONDS, strlen(janitor->identity), janitor->identity);
        while (direct_reply(&direct, &reply) && (reply.code == REPLY_VALUE || reply.code == REPLY_END))
            another |= reply.code == REPLY_VALUE && !slice_equals(reply.value, slice_of(janitor->identity));
    }
    direct_close(&direct);
    return another;
}

void presence_announce(struct janitor *janitor, struct pool *pool)
{
    struct lineup witnesses = choose_witnesses(pool, clock_now());
    bool another = false;
    for (uint32_t i = 0; i < witnesses.count; i++) {
        another |= sign(janitor, pool, witnesses.servers[i]);
        server_release(witnesses.servers[i]);
    }
    if (witnesses.count > 0)
        handover_note_announcement(pool, another, clock_now());
}
