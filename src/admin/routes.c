/* The table of routes, and those that only read. */
#include "admin/api.h"
#include "admin/http.h"
#include "admin/orders.h"
#include "admin/page.h"
#include "admin/prometheus.h"
#include "base/text.h"

#include <stdlib.h>

static void answer_page(struct evhttp_request *request, struct daemon *daemon)
{
    struct buffer body = {0};
    (void)daemon;
    buffer_append(&body, slice_of(page_html));
    http_reply(request, HTTP_OK, "text/html; charset=utf-8", &body);
}

static void answer_health(struct evhttp_request *request, struct daemon *daemon)
{
    struct buffer body = {0};
    (void)daemon;
    buffer_append(&body, SLICE("ok\n"));
    http_reply(request, HTTP_OK, HTTP_TEXT, &body);
}

static void answer_readiness(struct evhttp_request *request, struct daemon *daemon)
{
    struct buffer why = {0}, body = {0};
    if (snapshot_is_ready(daemon, &why)) {
        answer_health(request, daemon);
        return;
    }
    char *text = buffer_reserve(&body, TEXT_ESCAPED_SIZE(buffer_length(&why)));
    buffer_commit(&body, strchr(text_escape(text, buffer_bytes(&why)), '\0'));
    buffer_append(&body, SLICE("\n"));
    buffer_free(&why);
    http_reply(request, HTTP_SERVUNAVAIL, HTTP_TEXT, &body);
}

static void reply_with_snapshot(struct evhttp_request *request, struct daemon *daemon, const char *type,
                                void (*write)(struct buffer *, const struct snapshot *))
{
    struct buffer body = {0};
    struct snapshot snapshot = snapshot_take(daemon);
    write(&body, &snapshot);
    snapshot_free(&snapshot);
    http_reply(request, HTTP_OK, type, &body);
}

static void answer_metrics(struct evhttp_request *request, struct daemon *daemon)
{
    reply_with_snapshot(request, daemon, PROMETHEUS_CONTENT_TYPE, prometheus_write);
}

static void answer_status(struct evhttp_request *request, struct daemon *daemon)
{
    reply_with_snapshot(request, daemon, HTTP_JSON, api_write_status);
}

/* Refuses the request, and returns NULL, unless it is clear which pool is meant. */
static struct pool *pool_asked_for(struct evhttp_request *request, const struct fleet *fleet)
{
    struct parameter name = http_parameter(request, "pool");
    struct pool *pool = !name.data && fleet->count == 1 ? fleet->pools[0] : NULL;
    for (uint32_t i = 0; name.data && !pool && i < fleet->count; i++)
        if (http_names(name, fleet->pools[i]->settings->name))
            pool = fleet->pools[i];
    if (!pool && name.data)
        http_refuse(request, HTTP_NOTFOUND, "there is no pool \"%s\"", name.data);
    else if (!pool)
        http_refuse(request, HTTP_BADREQUEST, "say which pool, with pool=NAME");
    free(name.data);
    return pool;
}

static void reply_about_pool(struct evhttp_request *request, struct daemon *daemon,
                             void (*write)(struct buffer *, struct pool *))
{
    struct buffer body = {0};
    struct pool *pool = pool_asked_for(request, &daemon->fleet);
    if (!pool)
        return;
    write(&body, pool);
    http_reply(request, HTTP_OK, HTTP_JSON, &body);
}

static void answer_ring(struct evhttp_request *request, struct daemon *daemon)
{
    reply_about_pool(request, daemon, api_write_ring);
}

static void answer_hot_keys(struct evhttp_request *request, struct daemon *daemon)
{
    reply_about_pool(request, daemon, api_write_hot_keys);
}

static void answer_location(struct evhttp_request *request, struct daemon *daemon)
{
    struct pool *pool = pool_asked_for(request, &daemon->fleet);
    if (!pool)
        return;
    struct parameter key = http_parameter(request, "key");
    if (key.length == 0 || key.length > KEY_MAX) {
        http_refuse(request, HTTP_BADREQUEST, "a key must be 1 to %d bytes long", KEY_MAX);
    } else if (pool->layout->count == 0) {
        http_refuse(request, HTTP_CLASH, "DNS has named no server for this pool yet");
    } else if (pool->settings->placement.distribution == DISTRIBUTION_RANDOM) {
        http_refuse(request, HTTP_CLASH, "with distribution: random, a key has no home");
    } else {
        struct buffer body = {0};
        api_write_location(&body, pool, (struct slice){key.data, key.length});
        http_reply(request, HTTP_OK, HTTP_JSON, &body);
    }
    free(key.data);
}

const struct http_route http_routes[] = {
    {"/metrics", ACCESS_MACHINES, answer_metrics},
    {"/healthz", ACCESS_MACHINES, answer_health},
    {"/readyz", ACCESS_MACHINES, answer_readiness},
    {"/", ACCESS_READERS, answer_page},
    {"/api/v1/status", ACCESS_READERS, answer_status},
    {"/api/v1/ring", ACCESS_READERS, answer_ring},
    {"/api/v1/locate", ACCESS_READERS, answer_location},
    {"/api/v1/hot-keys", ACCESS_READERS, answer_hot_keys},
    {"/api/v1/reload", ACCESS_OPERATORS, order_reload},
    {"/api/v1/drain", ACCESS_OPERATORS, order_drain},
    {"/api/v1/restore", ACCESS_OPERATORS, order_restore},
    {0},
};
