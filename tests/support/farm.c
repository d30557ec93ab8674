#include "support/farm.h"

#include "support/scratch.h"

#include <check.h>

struct farm farm_prepare(unsigned count, const char *cache_flags)
{
    struct farm farm = {.pool = "main"};
    for (unsigned i = 0; i < count; i++) {
        farm.caches[i] = cache_start(cache_flags);
        farm.relays[i] = relay_start(farm.caches[i]->address);
    }
    return farm;
}

const char *farm_config(const struct farm *farm, const char *members, const char *settings)
{
    const char *servers = "";
    for (const char *member = members; *member; member++)
        servers = text("%s\"%s:1 %c\", ", servers, farm->relays[*member - 'a']->address, *member);
    return pool_yaml(farm->pool, farm->address, text(QUICK_PROBES "max_retry_timeout: 50, %s", settings),
                     servers);
}

void farm_serve(struct farm *farm, const char *members, const char *settings, const char *flags)
{
    farm->address = scratch_address();
    farm->mcring = mcring_start(farm_config(farm, members, settings), flags);
    farm->client = wire_open(farm->address);
}

struct farm farm_start(unsigned count, const char *settings)
{
    struct farm farm = farm_prepare(count, "");
    farm_serve(&farm, text("%.*s", (int)count, "abcdef"), text(LONG_TIMEOUTS "%s", settings), "");
    return farm;
}

void farm_reload(struct farm *farm, const char *members, const char *settings)
{
    farm_reload_config(farm, farm_config(farm, members, settings));
}

void farm_reload_config(struct farm *farm, const char *config)
{
    unsigned reloads = mcring_log_count(farm->mcring, "reloaded the config");
    mcring_write_config(farm->mcring, config);
    mcring_signal(farm->mcring, SIGHUP);
    mcring_await(farm->mcring, "reloaded the config", reloads + 1);
}

static void change_and_await(struct farm *farm, char member, void (*change)(struct relay *), const char *news)
{
    const char *phrase = text("server %c is %s", member, news);
    unsigned before = mcring_log_count(farm->mcring, phrase);
    change(farm->relays[member - 'a']);
    mcring_await(farm->mcring, phrase, before + 1);
}

void farm_cut(struct farm *farm, char member)
{
    change_and_await(farm, member, relay_cut, "down");
}

void farm_mend(struct farm *farm, char member)
{
    change_and_await(farm, member, relay_mend, "up again");
}

struct cache *farm_cache(const struct farm *farm, char member)
{
    return farm->caches[member - 'a'];
}

const char *farm_key(const struct farm *farm, char member, unsigned index)
{
    return mcring_key_on(farm->mcring, farm->relays[member - 'a']->address, index);
}

void keys_store(struct wire *wire, const char *value)
{
    struct buffer commands = {0};
    for (unsigned key = 0; key < FARM_KEYS; key++)
        buffer_format(&commands, "set %u-key 0 0 %zu\r\n%s\r\n", key, strlen(value), value);
    wire_send_bytes(wire, buffer_bytes(&commands));
    buffer_free(&commands);
    wire_expect_bytes(wire, slice_of(text_repeat("STORED\r\n", FARM_KEYS)));
}

unsigned keys_holding(struct wire *wire, const char *value)
{
    struct buffer command = {0};
    buffer_append(&command, SLICE("get"));
    for (unsigned key = 0; key < FARM_KEYS; key++)
        buffer_format(&command, " %u-key", key);
    buffer_append(&command, SLICE("\r\n"));
    wire_send_bytes(wire, buffer_bytes(&command));
    buffer_free(&command);
    return text_count(wire_until(wire, "END\r\n"), text("\r\n%s\r\n", value));
}

unsigned farm_holding(const struct farm *farm, char member, const char *value)
{
    struct wire *direct = wire_open(farm_cache(farm, member)->address);
    unsigned count = keys_holding(direct, value);
    wire_close(direct);
    return count;
}
