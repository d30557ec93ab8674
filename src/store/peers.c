#include "store/peers.h"

#include "store/record.h"

/* Longer than a lease, by a margin for clocks that run at different rates. */
#define PRESUMED_GONE_AFTER (LEASE + SECOND)
/* One that is known to have run may only be cut off or frozen. */
#define MISSED_FOR (60 * SECOND)
/* Within one round of reading, a higher counter may just be a server with a later copy of the list. */
#define RISE_TAKES (400 * MILLISECOND)
/* A rival that restarts is the same disagreement, and others must get to read a goodbye. */
#define GOODBYE_LASTS (5 * SECOND)

enum { LISTED_MAX = 64, UNKNOWN_PEER = 1 };

static bool is_running(const struct peer *peer, uint64_t now)
{
    return !peer->has_left && now < peer->heard_at + (peer->has_run ? MISSED_FOR : PRESUMED_GONE_AFTER);
}

/* A new one takes the place of the one that has been silent longest. */
static struct peer *peer_with(struct peers *peers, uint64_t id, uint64_t now)
{
    struct peer *place = peers->list;
    for (struct peer *peer = peers->list; peer < peers->list + peers->count; peer++) {
        if (peer->id == id)
            return peer;
        place = peer->heard_at < place->heard_at ? peer : place;
    }
    place = peers->count < PEERS_MAX ? &peers->list[peers->count++] : place;
    *place = (struct peer){.id = id, .first_heard_at = now};
    return place;
}

void peers_become(struct peers *peers, uint64_t id)
{
    peers->self = id;
    for (uint32_t i = peers->count; i-- > 0;)
        if (peers->list[i].id == id)
            peers->list[i] = peers->list[--peers->count];
}

void peers_read(struct peers *peers, struct slice text, uint64_t now)
{
    bool is_sound = !record_take_format(&text);
    uint64_t numbers[5];
    for (int i = 0; is_sound && i <= LISTED_MAX && record_take_line(&text, "proxy", numbers, 5); i++) {
        struct peer *peer = numbers[0] == peers->self ? NULL : peer_with(peers, numbers[0], now);
        if (!peer || numbers[1] <= peer->counter)
            continue;
        bool has_run = peer->has_run || now >= peer->first_heard_at + RISE_TAKES;
        *peer = (struct peer){peer->id, numbers[1], numbers[2],     numbers[3], peer->first_heard_at,
                              now,      has_run,    numbers[4] != 0};
    }
    if (!is_sound || text.length > 0)
        peer_with(peers, UNKNOWN_PEER, now)->heard_at = now;
}

void peers_write(struct peers *peers, struct buffer *out, const struct layout *layout, bool leaving,
                 uint64_t now)
{
    buffer_append(out, SLICE(RECORD_FIRST_LINE));
    peers->counter++;
    RECORD_LINE(out, "proxy", peers->self, peers->counter, layout->id, layout->fingerprint, leaving);
    int listed = 0;
    for (const struct peer *peer = peers->list; peer < peers->list + peers->count && listed < LISTED_MAX;
         peer++) {
        if (peer->counter == 0 ||
            now >= peer->heard_at + (peer->has_left ? GOODBYE_LASTS : PRESUMED_GONE_AFTER))
            continue;
        RECORD_LINE(out, "proxy", peer->id, peer->counter, peer->layout_id, peer->fingerprint,
                    peer->has_left);
        listed++;
    }
}

uint32_t peers_count_company(const struct peers *peers, const struct layout *layout, bool for_certain,
                             uint64_t now)
{
    uint32_t count = 0;
    for (const struct peer *peer = peers->list; peer < peers->list + peers->count; peer++)
        count += is_running(peer, now) && (peer->has_run || !for_certain) &&
                 (peer->fingerprint == layout->fingerprint || peer->id == UNKNOWN_PEER);
    return count;
}

/* Its lease bounds how long it can use stand-ins, so silence need not be waited out for a whole minute. */
bool peers_include(const struct peers *peers, uint64_t id, const struct layout *layout, uint64_t now)
{
    for (const struct peer *peer = peers->list; peer < peers->list + peers->count; peer++)
        if (peer->id == id)
            return !peer->has_left && peer->layout_id == layout->id &&
                   now < peer->heard_at + PRESUMED_GONE_AFTER;
    return false;
}

const struct peer *peers_rival(const struct peers *peers, const struct layout *layout, uint64_t now)
{
    for (const struct peer *peer = peers->list; peer < peers->list + peers->count; peer++)
        if (peer->has_run && peer->layout_id != layout->id && now < peer->heard_at + GOODBYE_LASTS)
            return peer;
    return NULL;
}
