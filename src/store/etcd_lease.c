#include "store/etcd_lease.h"

#include "base/log.h"
#include "base/memory.h"
#include "store/etcd_request.h"

#include <inttypes.h>
#include <stdlib.h>

#define INTERVAL (500 * MILLISECOND)
#define SHORT_TIMEOUT (400 * MILLISECOND)
#define LONG_TIMEOUT SECOND

enum { TTL_SECONDS = 3 };

struct etcd_lease {
    struct etcd_client *client;
    struct event *timer, *news;
    struct etcd_request *request;
    uint64_t id;              /* it is published once a read has confirmed it */
    uint64_t sent, ttl, term; /* of the latest renewal */
    uint32_t failures;        /* in a row */
    struct etcd_reply failure;
};

static void on_news(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct registry *registry = context;
    if (registry->on_news)
        registry->on_news(registry->context);
}

static void publish(struct etcd_lease *lease, uint64_t until)
{
    lease->client->registry.lease = lease->id;
    lease->client->registry.lease_until = until;
    event_active(lease->news, EV_TIMEOUT, 0);
}

void etcd_lease_drop(struct etcd_lease *lease)
{
    etcd_request_cancel(lease->request);
    lease->request = NULL;
    lease->id = 0;
    publish(lease, 0);
    etcd_timer_set(lease->timer, 0);
}

/* Touch is lost once every member has had its turn. A refusal says more than silence, so it replaces that. */
static void fail(struct etcd_lease *lease, const struct etcd_reply *reply)
{
    struct etcd_client *client = lease->client;
    lease->failures++;
    bool says_more = reply->outcome == ETCD_DENIED && lease->failure.outcome != ETCD_DENIED;
    if (lease->failures >= client->member_count && (!client->registry.failure || says_more)) {
        etcd_reply_fail(&lease->failure, reply->outcome, "%s", reply->why);
        client->registry.failure = lease->failure.why;
        log_warning("lost touch with etcd: %s", lease->failure.why);
        event_active(lease->news, EV_TIMEOUT, 0);
    }
    etcd_timer_set(lease->timer,
                   reply->outcome == ETCD_DENIED ? INTERVAL : etcd_backoff(client, lease->failures));
}

/* Short while that may save the lease, and then long enough for an etcd that is merely slow. */
static uint64_t timeout(const struct etcd_lease *lease)
{
    const struct etcd_client *client = lease->client;
    return client->member_count > 1 && clock_now() < client->registry.lease_until ? SHORT_TIMEOUT
                                                                                  : LONG_TIMEOUT;
}

static void on_confirmed(void *context, const struct etcd_reply *reply)
{
    struct etcd_lease *lease = context;
    struct etcd_client *client = lease->client;
    lease->request = NULL;
    if (reply->outcome != ETCD_OK) {
        fail(lease, reply);
        return;
    }
    if (reply->term != lease->term) {
        etcd_timer_set(lease->timer, INTERVAL / 10);
        return;
    }
    if (client->registry.failure)
        log_notice("in touch with etcd again, at %s", client->members[client->member]);
    client->registry.failure = NULL;
    client->failures = lease->failures = 0;
    /* The tenth is for etcd's clock, which may run faster than ours. */
    publish(lease, lease->sent + lease->ttl * SECOND / 10 * 9);
    uint64_t spent = clock_now() - lease->sent;
    etcd_timer_set(lease->timer, INTERVAL - MIN(spent, INTERVAL));
}

/* A grant and a keep-alive have answers of the same form. That for a lease that has ended has no TTL. */
static void on_renewed(void *context, const struct etcd_reply *reply)
{
    struct etcd_lease *lease = context;
    uint64_t id, ttl;
    lease->request = NULL;
    if (reply->outcome != ETCD_OK) {
        fail(lease, reply);
    } else if (!etcd_read_number(reply->body, "ID", &id) || !etcd_read_number(reply->body, "TTL", &ttl) ||
               id == 0 || (lease->id ? id != lease->id : ttl == 0)) {
        fail(lease,
             &(struct etcd_reply){.outcome = ETCD_DENIED, .why = "its answer about the lease is malformed"});
    } else if (ttl == 0) {
        etcd_lease_drop(lease);
    } else {
        lease->id = id;
        lease->ttl = MIN(ttl, (uint64_t)TTL_SECONDS);
        lease->term = reply->term;
        struct etcd_query query = {.path = "kv/range",
                                   .body = etcd_write_count(lease->client->prefix),
                                   .timeout = timeout(lease),
                                   .linearizable = true,
                                   .on_reply = on_confirmed,
                                   .context = lease};
        lease->request = etcd_request_start(lease->client, &query);
    }
}

static void renew(evutil_socket_t socket, short what, void *context)
{
    (void)socket, (void)what;
    struct etcd_lease *lease = context;
    struct etcd_query query = {.path = lease->id ? "lease/keepalive" : "lease/grant",
                               .body = lease->id ? memory_format("{\"ID\":\"%" PRIu64 "\"}", lease->id)
                                                 : memory_format("{\"TTL\":\"%d\"}", TTL_SECONDS),
                               .timeout = timeout(lease),
                               .on_reply = on_renewed,
                               .context = lease};
    lease->sent = clock_now();
    lease->request = etcd_request_start(lease->client, &query);
}

struct etcd_lease *etcd_lease_open(struct etcd_client *client)
{
    struct etcd_lease *lease = memory_allocate(sizeof *lease);
    *lease = (struct etcd_lease){.client = client,
                                 .timer = etcd_timer(client->base, renew, lease),
                                 .news = etcd_timer(client->base, on_news, &client->registry)};
    etcd_timer_set(lease->timer, 0);
    return lease;
}

void etcd_lease_close(struct etcd_lease *lease)
{
    etcd_request_cancel(lease->request);
    event_free(lease->timer);
    event_free(lease->news);
    free(lease);
}
