#include "support/team.h"

#include "store/stamp.h"
#include "support/scratch.h"
#include "support/wait.h"

#include <inttypes.h>

/* The first proxy from this one on that has not been stopped, or NULL. */
static struct farm *running(struct team *team, struct farm *proxy)
{
    while (proxy < team->proxies + team->count && proxy->mcring->stopped)
        proxy++;
    return proxy < team->proxies + team->count ? proxy : NULL;
}

struct team *team_prepare(struct etcd_setup setup, const char *settings)
{
    struct team *team = scratch_zeroed(sizeof *team);
    *team = (struct team){.etcd = etcd_start(setup), .servers = drill_prepare(4, ""), .settings = settings};
    return team;
}

struct farm *team_add(struct team *team, const char *members, const char *flags)
{
    ck_assert_uint_lt(team->count, TEAM_MAX);
    struct farm *proxy = &team->proxies[team->count++];
    *proxy = team->servers;
    drill_serve(proxy, members, team->settings, text("%s %s", team->etcd->flags, flags));
    WAIT_UNTIL(team_serves(proxy));
    return proxy;
}

struct team *team_start(struct etcd_setup setup, const char *settings)
{
    struct team *team = team_prepare(setup, settings);
    mcring_await(team_add(team, "abc", "")->mcring, NOW_LEADS, 1);
    team_add(team, "abc", "");
    team_add(team, "abc", "");
    WAIT_UNTIL(team_keys_below(team, TEAM_FOLDER "proxies/") == 2 * team->count);
    team_await_rest(team);
    keys_store(team->proxies[0].client, "1");
    return team;
}

unsigned team_keys_below(struct team *team, const char *folder)
{
    const char *answer =
        etcd_ask(team->etcd, "kv/range", "{\"key\":\"%s\",\"range_end\":\"%s\"}", etcd_base64(folder),
                 etcd_base64(text("%.*s0", (int)strlen(folder) - 1, folder)));
    return text_count(answer, "\"key\":");
}

static bool is_at_rest(struct team *team, char member)
{
    struct key_list keys = drill_listing(&team->servers, member, "mcring:cluster:");
    const char *stamp = keys.count ? cache_get(farm_cache(&team->servers, member), keys.list[0]) : NULL;
    const char *view = etcd_get(team->etcd, TEAM_VIEW);
    return stamp && view && text_count(view, "\nring ") == 1 &&
           strstr(view, text("\nring %" PRIu64 " ", stamp_read(slice_of(stamp)).ring));
}

void team_await_rest(struct team *team)
{
    WAIT_UNTIL(is_at_rest(team, 'a') && is_at_rest(team, 'b'));
}

bool team_serves(const struct farm *proxy)
{
    wire_send(proxy->client, "%s", set_command("trial", "x"));
    return strcmp(wire_line(proxy->client), "STORED") == 0;
}

void team_await_up(struct team *team, unsigned count)
{
    for (struct farm *proxy = running(team, team->proxies); proxy; proxy = running(team, proxy + 1))
        drill_await_up(proxy, count);
}

void team_await_log(struct team *team, const char *phrase)
{
    for (struct farm *proxy = running(team, team->proxies); proxy; proxy = running(team, proxy + 1))
        mcring_await(proxy->mcring, phrase, 1);
}

void team_reload(struct team *team, const char *members, const char *settings)
{
    for (struct farm *proxy = running(team, team->proxies); proxy; proxy = running(team, proxy + 1))
        farm_reload(proxy, members, text(LONG_TIMEOUTS "%s", settings));
}

const char *team_mismatch(struct team *team, const char *value, unsigned count)
{
    for (struct farm *proxy = running(team, team->proxies); proxy; proxy = running(team, proxy + 1)) {
        unsigned found = keys_holding(proxy->client, value);
        if (found != count)
            return text("proxy %td reads %s under %u keys, not %u", proxy - team->proxies, value, found,
                        count);
    }
    return NULL;
}

void team_expect_failover(struct team *team, const char *value)
{
    struct wire *writer = NULL;
    for (struct farm *proxy = running(team, team->proxies); proxy; proxy = running(team, proxy + 1))
        writer = proxy->client;
    relay_cut(team->servers.relays[0]);
    team_await_up(team, 2);
    keys_store(writer, value);
    WAIT_UNTIL_MSG(!team_mismatch(team, value, FARM_KEYS), "not all proxies read the stand-ins");
    ck_assert_uint_eq(farm_holding(&team->servers, 'a', value), 0);

    relay_mend(team->servers.relays[0]);
    team_await_up(team, 3);
    for (struct farm *proxy = running(team, team->proxies); proxy; proxy = running(team, proxy + 1)) {
        for (unsigned key = 0; key < FARM_KEYS; key++) {
            const char *found = wire_get(proxy->client, text("%u-key", key));
            ck_assert_str_eq(found ? found : value, value);
        }
        ck_assert_uint_eq(mcring_log_count(proxy->mcring, LAPSED), 0);
    }
}
