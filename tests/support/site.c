#include "support/site.h"

#include "support/harness.h"
#include "support/watched.h"

#include <ctype.h>
#include <stdlib.h>

#define SERVERS "\n  servers:"
#define PATIENT \
    "\n  timeout: 60000\n  probe_timeout: 60000\n  probe_interval: 20\n  server_retry_timeout: 50ms"

static const char *fill_in(struct site *site, const char *config)
{
    struct buffer out = {0};
    for (const char *next = config; *next;) {
        if (strncmp(next, "cache-", 6) == 0 && isdigit((unsigned char)next[6])) {
            int number = next[6] - '0';
            if (!site->caches[number]) {
                site->caches[number] = cache_start("");
                site->relays[number] = relay_start(site->caches[number]->address);
            }
            buffer_format(&out, "%s", site->relays[number]->address);
            next += strlen("cache-1:11211");
        } else if (strncmp(next, "127.0.0.1:1121", 14) == 0) {
            const char **address = &site->addresses[next[14] - '0'];
            *address = *address ? *address : scratch_address();
            buffer_format(&out, "%s", *address);
            next += strlen("127.0.0.1:11211");
        } else {
            if (strncmp(next, SERVERS, strlen(SERVERS)) == 0 && !strstr(config, "timeout:"))
                buffer_append(&out, SLICE(PATIENT));
            buffer_append(&out, (struct slice){next++, 1});
        }
    }
    const char *filled = text_of(buffer_bytes(&out));
    buffer_free(&out);
    return filled;
}

struct site *site_start(const char *config)
{
    struct site *site = scratch_zeroed(sizeof *site);
    site->admin = scratch_address();
    site->mcring = mcring_start(fill_in(site, config),
                                text("--admin %s --control-socket %s", site->admin, scratch_path("control")));
    return site;
}

void site_reload(struct site *site, const char *config)
{
    unsigned reloads = mcring_log_count(site->mcring, "reloaded the config");
    mcring_write_config(site->mcring, fill_in(site, config));
    mcring_signal(site->mcring, SIGHUP);
    mcring_await(site->mcring, "reloaded the config", reloads + 1);
}

const char *site_recipe(const char *heading)
{
    const char *section = strstr(file_read("docs/routes.md"), text("# %s\n", heading));
    const char *start = section ? strstr(section, "```yaml\n") : NULL;
    const char *end = start ? strstr(start + 1, "```") : NULL;
    ck_assert_msg(end, "docs/routes.md has no recipe under \"%s\"", heading);
    return text_of(slice_between(start + strlen("```yaml\n"), end));
}

struct wire *site_client(const struct site *site, unsigned number)
{
    return wire_open(site->addresses[number]);
}

uint64_t site_metric(const struct site *site, const char *series)
{
    const char *line = strstr(web_ask(site->admin, "GET /metrics").body, text("\n%s ", series));
    ck_assert_msg(line, "there is no series %s", series);
    return strtoull(line + strlen(series) + 2, NULL, 10);
}
