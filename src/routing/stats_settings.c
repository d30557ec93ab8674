#include "routing/stats_settings.h"

#include "base/number.h"
#include "protocol/reply.h"

/* How their names start. The others are about a server's port, process and commands, which no client meets.
 */
static const char *const storage_settings[] = {
    "evictions", "growth_factor", "chunk_size", "slab_", "lru_", "hot_", "warm_", "temp", "ext_",
};

static bool is_about_storage(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(storage_settings); i++)
        if (slice_starts_with(name, slice_of(storage_settings[i])))
            return true;
    return false;
}

static struct slice value_of(struct slice reply, struct slice wanted)
{
    for (struct slice name, value; reply_take_stat(&reply, &name, &value);)
        if (slice_equals(name, wanted))
            return value;
    return SLICE("");
}

static uint64_t size_of(struct slice reply, struct slice name)
{
    uint64_t size;
    return number_parse(value_of(reply, name), INT64_MAX, &size) ? size : 0;
}

static void keep_agreed(struct stats_settings *settings, struct slice reply)
{
    enum { AGREED_MAX = 8 << 10 };
    struct buffer agreed = {0};
    struct slice rest = settings->servers == 0 ? reply : buffer_bytes(&settings->agreed), name, value;
    for (const char *line = rest.data; reply_take_stat(&rest, &name, &value); line = rest.data)
        if (is_about_storage(name) && buffer_length(&agreed) < AGREED_MAX &&
            (settings->servers == 0 || slice_equals(value, value_of(reply, name))))
            buffer_append(&agreed, slice_between(line, rest.data));
    buffer_free(&settings->agreed);
    settings->agreed = agreed;
}

void stats_settings_add(struct stats_settings *settings, struct slice reply)
{
    bool first = settings->servers == 0;
    uint64_t maxbytes = size_of(reply, SLICE("maxbytes")), item_size = size_of(reply, SLICE("item_size_max"));
    settings->maxbytes =
        maxbytes > 0 && (first || settings->maxbytes > 0) ? settings->maxbytes + maxbytes : 0;
    settings->item_size_max = first ? item_size : MIN(settings->item_size_max, item_size);
    settings->lacks_cas |= slice_equals(value_of(reply, SLICE("cas_enabled")), SLICE("no"));
    settings->lacks_flush |= slice_equals(value_of(reply, SLICE("flush_enabled")), SLICE("no"));
    keep_agreed(settings, reply);
    settings->servers++;
}

void stats_settings_free(struct stats_settings *settings)
{
    buffer_free(&settings->agreed);
}
