/* What `lru_crawler metadump` does, by release:
 *
 *     before 1.4.31   It does not exist. Until 1.5.0 the crawler is also off by default.
 *     before 1.4.34   It can lose its last lines, so it is not used.
 *     before 1.5.4    Nothing marks its end.
 *     before 1.6.9    `hash` gives BADCLASS, and `all` walks the LRUs instead.
 *     from 1.6.28     It says "ERROR locked" while the hash table grows, where it used to wait.
 *     from 1.6.43     It begins with OK, even before "ERROR locked".
 */
#include "net/listing.h"

#include "base/number.h"

#include <event2/http.h>
#include <stdlib.h>

enum {
    SINCE_WHOLE = MEMCACHED_VERSION(1, 4, 34),
    SINCE_END = MEMCACHED_VERSION(1, 5, 4),
    PAUSE_MS = 100,
    SLAB_CLASSES = 256,
};

enum result { LISTED, BUSY, BAD_CLASS, NO_CRAWLER, FAILED };

struct listing {
    struct blocking *connection;
    uint64_t patience;
    listing_visitor *visit;
    void *context;
    bool sated;       /* the visitor wants no more */
    bool walks_lrus;  /* and not the hash table */
    unsigned markers; /* `version` commands that are yet to be answered */
};

static void offer(struct listing *listing, struct slice key, struct item_metadata metadata)
{
    if (!listing->sated && key.length > 0 && key.length <= KEY_MAX && !slice_starts_with(key, KEY_RESERVED))
        listing->sated = !listing->visit(listing->context, key, metadata);
}

/* The number in a word such as "cas=7", or else `unchanged`. */
static uint64_t field(struct slice word, struct slice name, uint64_t most, uint64_t unchanged)
{
    uint64_t number;
    bool is_there =
        slice_starts_with(word, name) && number_parse(slice_skip(word, name.length), most, &number);
    return is_there ? number : unchanged;
}

/* "key=a%20b exp=-1 la=1700000000 cas=7 ...", with more fields in later releases. */
static void offer_metadump_line(struct listing *listing, struct slice line)
{
    char encoded[REPLY_LINE_MAX];
    struct slice word = slice_skip(slice_take_word(&line), strlen("key="));
    word.length = MIN(word.length, sizeof encoded - 1);
    *slice_write(encoded, word) = '\0';
    struct item_metadata metadata = {0};
    while ((word = slice_take_word(&line)).length > 0) {
        metadata.token = field(word, SLICE("cas="), UINT64_MAX, metadata.token);
        metadata.expiry = (uint32_t)field(word, SLICE("exp="), UINT32_MAX, metadata.expiry);
        metadata.size = (uint32_t)field(word, SLICE("size="), UINT32_MAX, metadata.size);
    }
    size_t length = 0;
    char *key = evhttp_uridecode(encoded, 0, &length);
    INVARIANT(key);
    offer(listing, (struct slice){key, length}, metadata);
    free(key);
}

/* A server reads no command while it lists, so the answer to one marks the end. A command that it read along
 * with the metadump lies unnoticed until another comes, which is why each silence gets its own. */
static bool next_line(struct listing *listing, struct slice *line)
{
    struct blocking *connection = listing->connection;
    bool needs_marker = listing->walks_lrus && connection->version < SINCE_END;
    for (int waited = 0;
         needs_marker && waited < connection->timeout && blocking_is_silent(connection, PAUSE_MS);
         waited += PAUSE_MS) {
        blocking_queue_version(connection);
        listing->markers++;
    }
    return blocking_line(connection, line);
}

static enum result judge_last_line(struct listing *listing, struct slice line)
{
    if (listing->markers > 0 && slice_starts_with(line, SLICE("VERSION "))) {
        listing->markers--;
        return LISTED;
    }
    if (slice_equals(line, SLICE("END")) || slice_starts_with(line, SLICE("NOTSTARTED")))
        return LISTED;
    if (slice_starts_with(line, SLICE("BUSY")) || slice_starts_with(line, SLICE("ERROR locked")))
        return BUSY;
    if (slice_starts_with(line, SLICE("BADCLASS")) && !listing->walks_lrus)
        return BAD_CLASS;
    if (slice_equals(line, SLICE("ERROR")) || slice_equals(line, SLICE("CLIENT_ERROR lru crawler disabled")))
        return NO_CRAWLER;
    blocking_fail(listing->connection, line.length > 0 ? line : SLICE("its listing is malformed"));
    return FAILED;
}

static enum result try_metadump(struct listing *listing)
{
    struct blocking *connection = listing->connection;
    struct slice line;
    buffer_format(&connection->output, "lru_crawler metadump %s\r\n", listing->walks_lrus ? "all" : "hash");
    bool heard = next_line(listing, &line);
    if (heard && slice_equals(line, SLICE("OK")))
        heard = next_line(listing, &line);
    for (; heard && slice_starts_with(line, SLICE("key=")); heard = next_line(listing, &line)) {
        offer_metadump_line(listing, line);
        /* Some of the releases that can only walk their LRUs crash if the reader hangs up. */
        if (listing->sated && !listing->walks_lrus)
            return LISTED;
    }
    enum result result = heard ? judge_last_line(listing, line) : FAILED;
    for (; listing->markers > 0; listing->markers--)
        if (!blocking_line(connection, &line))
            return FAILED;
    return result;
}

static enum result metadump(struct listing *listing)
{
    if (listing->connection->version < SINCE_WHOLE)
        return NO_CRAWLER;
    uint64_t give_up = clock_now() + listing->patience;
    for (;;) {
        enum result result = try_metadump(listing);
        if (result == BAD_CLASS)
            listing->walks_lrus = true;
        else if (result != BUSY)
            return result;
        else if (clock_now() < give_up)
            blocking_pause(listing->connection, PAUSE_MS);
        else
            blocking_fail(listing->connection, SLICE("its LRU crawler stayed busy"));
    }
}

bool listing_read(struct blocking *connection, uint64_t patience, listing_visitor *visit, void *context)
{
    struct listing listing = {
        .connection = connection, .patience = patience, .visit = visit, .context = context};
    enum result result = metadump(&listing);
    /* A walk misses an item that moves to an LRU which it has done. An idle item then stays there. */
    if (result == LISTED && listing.walks_lrus && !listing.sated)
        result = metadump(&listing);
    if (result == NO_CRAWLER)
        blocking_fail(connection,
                      SLICE("listing keys takes memcached 1.4.34 or later, with its LRU crawler on"));
    return result == LISTED;
}

/* `stats items` has lines such as "STAT items:5:number 20". */
static bool find_slab_classes(struct blocking *connection, bool *used)
{
    struct reply reply;
    buffer_append(&connection->output, SLICE("stats items\r\n"));
    if (!blocking_reply(connection, &reply))
        return false;
    if (reply.code != REPLY_STAT && reply.code != REPLY_END)
        return blocking_fail(connection, SLICE("it has no command that lists keys"));
    for (struct slice name, value; reply_take_stat(&reply.bytes, &name, &value);) {
        const char *first = memchr(name.data, ':', name.length), *last = memrchr(name.data, ':', name.length);
        uint64_t id;
        if (first != last && number_parse(slice_between(first + 1, last), SLAB_CLASSES - 1, &id))
            used[id] = true;
    }
    return true;
}

/* At most 2 MB of lines such as "ITEM a b [5 b; 0 s]". Keys are not escaped, so one with a line feed breaks
 * its line, and is passed over. */
static bool cachedump(struct listing *listing, unsigned slab_class)
{
    struct slice line;
    buffer_format(&listing->connection->output, "stats cachedump %u 0\r\n", slab_class);
    for (bool first = true; blocking_line(listing->connection, &line); first = false) {
        if (slice_equals(line, SLICE("END")))
            return true;
        if (slice_starts_with(line, SLICE("ITEM "))) {
            line = slice_skip(line, strlen("ITEM "));
            const char *bracket = memrchr(line.data, '[', line.length);
            if (bracket && bracket > line.data)
                offer(listing, slice_between(line.data, bracket - 1), (struct item_metadata){0});
        } else if (first) {
            blocking_fail(listing->connection, line.length > 0 ? line : SLICE("its listing is malformed"));
        }
    }
    return false;
}

bool listing_sample(struct blocking *connection, uint64_t patience, listing_visitor *visit, void *context)
{
    struct listing listing = {
        .connection = connection, .patience = patience, .visit = visit, .context = context};
    enum result result = metadump(&listing);
    if (result != NO_CRAWLER)
        return result == LISTED;
    bool used[SLAB_CLASSES] = {0};
    bool listed = find_slab_classes(connection, used);
    for (unsigned id = 0; listed && !listing.sated && id < SLAB_CLASSES; id++)
        listed = !used[id] || cachedump(&listing, id);
    return listed;
}
