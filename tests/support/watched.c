#include "support/watched.h"

#include "support/scratch.h"

#include <check.h>
#include <stdlib.h>

struct watched watched_start(const char *settings)
{
    struct watched watched = {
        .admin = scratch_address(), .control = scratch_path("control"), .stats = scratch_address()};
    setenv("MCRING_CONTROL_SOCKET", watched.control, true);
    watched.cluster = cluster_start(
        text(LONG_TIMEOUTS QUICK_PROBES "%s", settings),
        text("--admin %s -a 127.0.0.1 -s %s -i 1000", watched.admin, strchr(watched.stats, ':') + 1));
    return watched;
}

void watched_rename(struct watched *watched, const char *name, const char *settings)
{
    struct cluster *cluster = &watched->cluster;
    const char *servers = text("\"%s:1 %s\", \"%s:1 b\", \"%s:1 c\"", cluster->caches[0]->address, name,
                               cluster->caches[1]->address, cluster->caches[2]->address);
    mcring_write_config(cluster->mcring, pool_yaml(text("\"%s\"", name), cluster->address,
                                                   text(LONG_TIMEOUTS QUICK_PROBES "%s", settings), servers));
    struct outcome outcome = run(MCRINGCTL " reload");
    ck_assert_msg(outcome.status == 0, "%s", outcome.errors);
}

char *web_rest(struct wire *wire)
{
    while (wire_receive(wire))
        continue;
    char *rest = text_of(buffer_bytes(&wire->input));
    wire_close(wire);
    return rest;
}

struct page web_ask(const char *address, const char *request)
{
    struct wire *wire = wire_open(address);
    wire_send(wire, "%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n", request);
    const char *head = wire_until(wire, "\r\n\r\n");
    return (struct page){(int)strtol(head + strlen("HTTP/1.1"), NULL, 10), head, web_rest(wire)};
}

static void release(void *json)
{
    json_decref(json);
}

json_t *json_of(const char *json)
{
    json_error_t error;
    json_t *document = json_loads(json, JSON_REJECT_DUPLICATES, &error);
    ck_assert_msg(document, "%s: %.300s", error.text, json);
    scratch_defer(release, document);
    return document;
}

json_t *web_json(const char *address, const char *path)
{
    struct page page = web_ask(address, text("GET %s", path));
    ck_assert_msg(page.status == 200, "%s: %s", path, page.body);
    return json_of(page.body);
}

json_t *json_at(json_t *json, const char *path)
{
    for (char *rest = text("%s", path), *step; (step = strsep(&rest, "/"));)
        json =
            json_is_array(json) ? json_array_get(json, strtoul(step, NULL, 10)) : json_object_get(json, step);
    ck_assert_msg(json, "there is no %s", path);
    return json;
}

double metric_in(const char *scrape, const char *prefix)
{
    const char *wanted = text("\n%s", prefix), *line = strstr(scrape, wanted);
    ck_assert_msg(line, "there is no %s", prefix);
    double sum = 0;
    for (; line; line = strstr(line + 1, wanted))
        sum += strtod(memrchr(line, ' ', strcspn(line + 1, "\n") + 1), NULL);
    return sum;
}

double metric_now(const struct watched *watched, const char *prefix)
{
    return metric_in(web_ask(watched->admin, "GET /metrics").body, prefix);
}
