#include "support/cache.h"

#include "support/scratch.h"
#include "support/wait.h"

static const char *listen_flags(const char *address)
{
    if (address[0] == '/')
        return text("-s %s", address);
    const char *colon = strrchr(address, ':');
    size_t bracket = address[0] == '[';
    return text("-l %s -p %s", text_of(slice_between(address + bracket, colon - bracket)), colon + 1);
}

bool cache_is_at_least(unsigned major, unsigned minor, unsigned patch)
{
    struct outcome asked = run("exec " CACHE_PROGRAM " --version");
    ck_assert_msg(asked.status == 0, "memcached did not tell its version: %s", asked.errors);
    return strverscmp(asked.output, text("memcached %u.%u.%u\n", major, minor, patch)) >= 0;
}

struct cache *cache_start(const char *flags)
{
    return cache_start_at(scratch_address(), flags);
}

struct cache *cache_start_at(const char *address, const char *flags)
{
    struct cache *cache = scratch_zeroed(sizeof *cache);
    *cache = (struct cache){.address = address, .flags = flags};
    cache_restart(cache);
    return cache;
}

void cache_restart(struct cache *cache)
{
    if (cache->process)
        cache_kill(cache);
    /* Only root heeds -u, and a real change of user would cancel the signal that ends it with the test. */
    cache->process = process_start("memcached", "exec " CACHE_PROGRAM " -u root -U 0 -t 1 -c 256 %s %s",
                                   listen_flags(cache->address), cache->flags);
    struct wire *wire = NULL;
    WAIT_UNTIL((wire = wire_try_open(cache->address)) || process_has_ended(cache->process));
    ck_assert_msg(wire, "memcached did not start");
    wire_send(wire, "version\r\n");
    wire_receive(wire); /* one that wants TLS hangs up instead */
    wire_close(wire);
}

void cache_kill(struct cache *cache)
{
    process_kill(cache->process);
}

void cache_freeze(struct cache *cache)
{
    process_freeze(cache->process);
}

void cache_resume(struct cache *cache)
{
    process_signal(cache->process, SIGCONT);
}

char *cache_get(struct cache *cache, const char *key)
{
    struct wire *wire = wire_open(cache->address);
    char *value = wire_get(wire, key);
    wire_close(wire);
    return value;
}

uint64_t cache_stat(struct cache *cache, const char *name)
{
    struct wire *wire = wire_open(cache->address);
    uint64_t value = wire_stat(wire, name);
    wire_close(wire);
    return value;
}

unsigned cache_items(struct cache *cache)
{
    struct wire *wire = wire_open(cache->address);
    const char *line = NULL;
    WAIT_UNTIL_MSG((wire_send(wire, "lru_crawler metadump hash\r\n"), line = wire_until(wire, "\n"),
                    !strstr(line, "BUSY ") && !strstr(line, "ERROR locked")),
                   "the server's crawler stayed busy");
    unsigned count = 0;
    for (; strcmp(line, "END\r\n") != 0; line = wire_until(wire, "\n"))
        count += slice_starts_with(slice_of(line), SLICE("key=")) &&
                 !slice_starts_with(slice_of(line), SLICE("key=mcring%3A"));
    wire_close(wire);
    return count;
}
