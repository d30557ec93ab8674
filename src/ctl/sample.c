#include "ctl/sample.h"

#include "base/memory.h"
#include "ctl/access.h"
#include "ctl/console.h"
#include "net/listing.h"

#include <stdlib.h>

enum { TIMEOUT_MS = 10000 };

struct collector {
    struct sample *sample;
    uint32_t holder, wanted;
};

/* The order of a listing has nothing to do with placement, so its start is a fair sample. */
static bool collect(void *context, struct slice key, struct item_metadata metadata)
{
    (void)metadata;
    struct collector *collector = context;
    struct sample *sample = collector->sample;
    key.data = arena_copy(&sample->storage, key);
    sample->keys[sample->count++] = (struct sampled_key){key, collector->holder};
    return --collector->wanted > 0;
}

static void list_server(const struct address *address, const struct server_login *login,
                        struct collector *collector)
{
    struct blocking connection;
    if (!access_open(&connection, address, login, TIMEOUT_MS) ||
        !listing_sample(&connection, LISTING_PATIENCE, collect, collector))
        console_fail("cannot list the keys of %s: %s", address_format(address).text, connection.error);
    blocking_close(&connection);
}

struct sample sample_take(const struct placement_member *servers, uint32_t count,
                          const struct server_login *login, uint32_t most)
{
    struct sample sample = {.keys = memory_zeroed((size_t)count * most, sizeof *sample.keys)};
    for (uint32_t i = 0; i < count; i++)
        list_server(&servers[i].address, login, &(struct collector){&sample, i, most});
    return sample;
}

void sample_free(struct sample *sample)
{
    arena_free(&sample->storage);
    free(sample->keys);
}
