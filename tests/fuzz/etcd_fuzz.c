/* What etcd sends to a watch: the answer to a read on the first line, and a message of the stream on each
 * other. */
#include "fuzz.h"

#include "store/etcd_mirror.h"

static void check_mirror(const struct etcd_mirror *mirror)
{
    size_t bytes = 0;
    for (uint32_t i = 0; i < mirror->entries.count; i++) {
        const struct entry *entry = &mirror->entries.list[i];
        INVARIANT(slice_starts_with(slice_of(entry->key), SLICE("p")));
        INVARIANT(i == 0 || strcmp(entry[-1].key, entry->key) < 0);
        INVARIANT(entry->revision > 0 && entry->revision <= mirror->entries.revision);
        bytes += strlen(entry->key) + entry->value.length;
    }
    INVARIANT(bytes == mirror->bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct etcd_mirror mirror = {0};
    struct slice rest = {(const char *)data, size};
    for (bool good = true, first = true; good && rest.length > 0; first = false) {
        const char *end = memchr(rest.data, '\n', rest.length);
        struct slice line = end ? slice_between(rest.data, end + 1) : rest;
        rest = slice_skip(rest, line.length);
        struct etcd_reply reply;
        etcd_reply_parse(&reply, line);
        INVARIANT((reply.outcome == ETCD_OK) == !reply.why[0]);
        for (const char *c = reply.why; *c; c++)
            INVARIANT(*c >= ' ' && *c <= '~');
        uint64_t before = mirror.entries.revision;
        if (reply.outcome == ETCD_OK)
            good = !(first ? etcd_mirror_load : etcd_mirror_apply)(&mirror, "/m/p", strlen("/m/"), &reply);
        if (good)
            check_mirror(&mirror);
        INVARIANT(mirror.entries.revision >= before);
        etcd_reply_free(&reply);
    }
    etcd_mirror_free(&mirror);
    return 0;
}
