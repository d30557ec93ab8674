/* The proxies' announcements: lists with a NUL between them, read half a second apart. */
#include "fuzz.h"

#include "store_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct layout *layout = fuzz_layout();
    struct peers peers = {.self = 2}, other = {.self = 3};
    struct slice rest = {(const char *)data, size};
    uint64_t now = SECOND;
    for (const char *end; (end = memchr(rest.data, '\0', rest.length)); now += SECOND / 2) {
        peers_read(&peers, slice_between(rest.data, end), now);
        rest = slice_between(end + 1, slice_end(rest));
    }
    peers_read(&peers, rest, now);
    INVARIANT(peers.count <= PEERS_MAX && !peers_include(&peers, peers.self, layout, now));
    INVARIANT(peers_count_company(&peers, layout, true, now) <=
              peers_count_company(&peers, layout, false, now));

    /* What it passes on is sound, and nobody lasts who is not heard from. */
    struct buffer list = {0};
    peers_write(&peers, &list, layout, false, now);
    peers_read(&other, buffer_bytes(&list), now);
    INVARIANT(peers_include(&other, peers.self, layout, now));
    for (uint32_t i = 0; i < other.count; i++)
        INVARIANT(other.list[i].counter > 0);
    now += 60 * SECOND;
    INVARIANT(peers_count_company(&peers, layout, false, now) == 0 && !peers_rival(&peers, layout, now));
    buffer_free(&list);
    return 0;
}
