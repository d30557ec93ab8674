/* The table of routes, and those that only read. */
#include "admin/api.h"
#include "admin/http.h"
#include "admin/keys.h"
#include "admin/orders.h"
#include "admin/page.h"
#include "admin/progress.h"
#include "admin/prometheus.h"
#include "admin/proxies.h"
#include "admin/purge.h"
#include "admin/watches.h"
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

static void reply_about_pool(struct evhttp_request *request, struct daemon *daemon,
                             void (*write)(struct buffer *, const struct service *))
{
    struct buffer body = {0};
    const struct service *service = http_service(request, daemon);
    if (!service)
        return;
    write(&body, service);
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
    const struct service *service = http_service(request, daemon);
    if (!service)
        return;
    struct parameter key = http_parameter(request, "key");
    if (key.length == 0 || key.length > KEY_MAX) {
        http_refuse(request, HTTP_BADREQUEST, "a key must be 1 to %d bytes long", KEY_MAX);
    } else if (!service->coordinator->view.now->layout->placement) {
        http_refuse(request, HTTP_CLASH, "DNS has named no server for this pool yet");
    } else if (service->pool->settings->placement.distribution == DISTRIBUTION_RANDOM) {
        http_refuse(request, HTTP_CLASH, "with distribution: random, a key has no home");
    } else {
        struct buffer body = {0};
        api_write_location(&body, service, (struct slice){key.data, key.length});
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
    {"/api/v1/proxies", ACCESS_READERS, proxies_answer},
    {"/api/v1/ring", ACCESS_READERS, answer_ring},
    {"/api/v1/locate", ACCESS_READERS, answer_location},
    {"/api/v1/hot-keys", ACCESS_READERS, answer_hot_keys},
    {"/api/v1/reload", ACCESS_OPERATORS, order_reload},
    {"/api/v1/drain", ACCESS_OPERATORS, order_drain},
    {"/api/v1/restore", ACCESS_OPERATORS, order_restore},
    {"/api/v1/progress", ACCESS_OPERATORS, progress_answer},
    {"/api/v1/trust", ACCESS_OPERATORS, order_trust},
    {"/api/v1/keys", ACCESS_OPERATORS, keys_answer},
    {"/api/v1/purge", ACCESS_OPERATORS, purge_answer},
    {"/api/v1/watch", ACCESS_OPERATORS, watches_answer},
    {0},
};
