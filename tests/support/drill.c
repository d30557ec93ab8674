#include "support/drill.h"

#include "support/scratch.h"
#include "support/wait.h"
#include "support/watched.h"

#include <event2/http.h>
#include <stdlib.h>

/* Enough that some have each server as their home. */
enum { FOREIGN_KEYS = 20 };

struct farm drill_prepare(unsigned count, const char *cache_flags)
{
    struct farm farm = farm_prepare(count, cache_flags);
    const char *sets = "";
    for (int key = 0; key < FOREIGN_KEYS; key++)
        sets = text("%s%s", sets, set_command(text("%d-foreign", key), "theirs"));
    for (unsigned i = 0; i < count; i++) {
        struct wire *direct = wire_open(farm.caches[i]->address);
        wire_ask(direct, sets, text_repeat("STORED\r\n", FOREIGN_KEYS));
        wire_close(direct);
    }
    return farm;
}

void drill_expect_foreign_keys(const struct farm *farm, const char *members)
{
    for (const char *member = members; *member; member++) {
        struct wire *direct = wire_open(farm_cache(farm, *member)->address);
        for (int key = 0; key < FOREIGN_KEYS; key++)
            ck_assert_msg(wire_get(direct, text("%d-foreign", key)), "server %c has lost a key", *member);
        wire_close(direct);
    }
}

void drill_serve(struct farm *farm, const char *members, const char *settings, const char *flags)
{
    if (!farm->mcring || !farm->mcring->stopped) {
        farm->address = scratch_address();
        farm->admin = scratch_path(text("control-%s", strchr(farm->address, ':') + 1));
    }
    farm->mcring = mcring_start(farm_config(farm, members, text(LONG_TIMEOUTS "%s", settings)),
                                text("--control-socket %s %s", farm->admin, flags));
    farm->client = wire_open(farm->address);
    WAIT_UNTIL(drill_metric(farm, "pool_ring_changes_total") > 0);
}

struct farm drill_start(unsigned count, const char *members, const char *settings, const char *value)
{
    struct farm farm = drill_prepare(count, "");
    drill_serve(&farm, members, settings, "");
    keys_store(farm.client, value);
    return farm;
}

static double layout_serial(const struct farm *farm)
{
    return number_at(web_json(farm->admin, "/api/v1/status"), "pools/0/layout");
}

void drill_reload(struct farm *farm, const char *members, const char *settings)
{
    double before = layout_serial(farm);
    farm_reload(farm, members, text(LONG_TIMEOUTS "%s", settings));
    WAIT_UNTIL(layout_serial(farm) > before);
}

unsigned drill_metric(const struct farm *farm, const char *prefix)
{
    return (unsigned)metric_in(web_ask(farm->admin, "GET /metrics").body, text("mcring_%s", prefix));
}

void drill_await_up(const struct farm *farm, unsigned count)
{
    WAIT_UNTIL_MSG(drill_metric(farm, "pool_members_up") == count, "there were never %u servers up", count);
}

int drill_order(const struct farm *farm, const char *order)
{
    return web_ask(farm->admin, text("POST /api/v1/%s", order)).status;
}

struct key_list drill_keys_on(const struct farm *farm, char member, const char *value)
{
    struct key_list keys = {0};
    struct wire *direct = wire_open(farm_cache(farm, member)->address);
    for (unsigned key = 0; key < FARM_KEYS; key++)
        wire_send(direct, "get %u-key\r\n", key);
    for (unsigned key = 0; key < FARM_KEYS; key++)
        if (strstr(wire_until(direct, "END\r\n"), text("\r\n%s\r\n", value)))
            keys.list[keys.count++] = text("%u-key", key);
    wire_close(direct);
    ck_assert_msg(keys.count > 0, "server %c holds no %s", member, value);
    return keys;
}

char *drill_exchange(struct wire *wire, const char *pattern, const char *key)
{
    for (const char *gap; (gap = strstr(pattern, "%s")); pattern = gap + 2)
        wire_send(wire, "%.*s%s", (int)(gap - pattern), pattern, key);
    wire_send(wire, "%smn\r\n", pattern);
    return wire_until(wire, "MN\r\n");
}

void drill_expect_no_trace(struct wire *wire, const struct key_list *keys)
{
    static const char *const looks[][2] = {
        {"get %s\r\n", "END"},
        {"gets %s\r\n", "END"},
        {"gat 0 %s\r\n", "END"},
        {"gats 0 %s\r\n", "END"},
        {"mg %s v\r\n", "EN"},
        {"mg %s c s\r\n", "EN"},
        {"mg %s T0 v\r\n", "EN"},
        {"mg %s N30 v\r\n", "VA 0 W\r\n"},
        {"me %s\r\n", "EN"},
        {"incr %s 1\r\n", "NOT_FOUND"},
        {"decr %s 1\r\n", "NOT_FOUND"},
        {"ma %s v\r\n", "NF"},
        {"touch %s 0\r\n", "NOT_FOUND"},
        {"delete %s\r\n", "NOT_FOUND"},
        {"md %s I\r\n", "NF"},
        {"cas %s 0 0 1 1\r\nx\r\n", "NOT_FOUND"},
        {"replace %s 0 0 1\r\nx\r\n", "NOT_STORED"},
        {"append %s 0 0 1\r\nx\r\n", "NOT_STORED"},
        {"ms %s 1 MP\r\nx\r\n", "NS"},
        {"add %s 0 0 1\r\nx\r\nadd %s 0 0 1\r\ny\r\nmg %s v\r\n", "STORED\r\nNOT_STORED\r\nVA 1\r\nx"},
    };
    ck_assert_uint_ge(keys->count, COUNT_OF(looks));
    for (size_t i = 0; i < COUNT_OF(looks); i++) {
        const char *answer = drill_exchange(wire, looks[i][0], keys->list[i]);
        ck_assert_msg(strcmp(answer, text("%s\r\nMN\r\n", looks[i][1])) == 0, "%s gave %s", looks[i][0],
                      answer);
    }
}

struct key_list drill_listing(const struct farm *farm, char member, const char *prefix)
{
    struct key_list keys = {0};
    struct wire *direct = wire_open(farm_cache(farm, member)->address);
    const char *line;
    WAIT_UNTIL((wire_send(direct, "lru_crawler metadump hash\r\n"), line = wire_until(direct, "\n"),
                !strstr(line, "BUSY ") && !strstr(line, "ERROR locked")));
    for (; strcmp(line, "END\r\n") != 0; line = wire_until(direct, "\n")) {
        if (!slice_starts_with(slice_of(line), SLICE("key=")))
            continue;
        const char *escaped = line + strlen("key=");
        char *key = evhttp_uridecode(text_of((struct slice){escaped, strcspn(escaped, " ")}), 0, NULL);
        scratch_defer(free, key);
        if (strncmp(key, prefix, strlen(prefix)) == 0 && keys.count < FARM_KEYS)
            keys.list[keys.count++] = key;
    }
    wire_close(direct);
    return keys;
}
