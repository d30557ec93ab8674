/* What the targets for stored data share: a pool to read it for, and a check of the ring that results. */
#pragma once

#include "base/log.h"
#include "ring/ring_edit.h"
#include "store/store.h"

/* That of the seeds: servers a, b and c, at 127.0.0.1:21301 to 21303. It lasts. */
static inline struct layout *fuzz_layout(void)
{
    static const char *const names[] = {"a", "b", "c"};
    static struct layout *layout;
    struct layout_member members[COUNT_OF(names)];
    struct placement_verdict verdict;
    if (layout)
        return layout;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        members[i] = (struct layout_member){.placed = {{"127.0.0.1", (uint16_t)(21301 + i)}, 1, names[i]}};
        members[i].server_id = layout_server_id(&members[i].placed.address, &members[i].endpoint);
    }
    log_set_verbosity(LOG_LEVEL_MIN);
    return layout = layout_create(&(struct placement_options){0}, 1, members, COUNT_OF(members), &verdict);
}

static inline struct store fuzz_store(void)
{
    struct store store = {.pool_name = "main", .peers.self = 2};
    store_set_layout(&store, fuzz_layout());
    return store;
}

/* Takes over an unfinished ring. It must route keys, and the next run must accept its record. */
static inline void fuzz_ring(struct ring *ring)
{
    struct buffer text = {0};
    struct ring *again;
    ring_finish(ring);
    for (const char *key = "abcdefgh"; *key; key++) {
        struct targets targets = ring_targets(ring, (struct slice){key, 1}, 2);
        INVARIANT(targets.count == 0 || targets.list[0].since <= ring->epoch);
    }
    record_write_ring(&text, ring, 2);
    INVARIANT(!record_read_ring(buffer_bytes(&text), &again) && ring_equals(ring, again));
    ring_release(again);
    ring_release(ring);
    buffer_free(&text);
}
