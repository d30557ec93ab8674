#include "ring/ring.h"

#include <stdlib.h>

struct ring *ring_retain(struct ring *ring)
{
    if (ring)
        ring->references++;
    return ring;
}

void ring_release(struct ring *ring)
{
    if (!ring || --ring->references > 0)
        return;
    for (uint32_t i = 0; i < ring->past_count; i++)
        layout_release(ring->past[i].layout);
    layout_release(ring->layout);
    free(ring->standings);
    free(ring->standing_of);
    free(ring);
}

static int compare_with_standing(const void *id, const void *standing)
{
    uint64_t wanted = *(const uint64_t *)id, found = ((const struct standing *)standing)->server_id;
    return (wanted > found) - (wanted < found);
}

const struct standing *ring_standing(const struct ring *ring, uint64_t server_id)
{
    static const struct standing always_serving;
    if (ring->standing_count == 0)
        return &always_serving;
    const struct standing *found =
        bsearch(&server_id, ring->standings, ring->standing_count, sizeof *found, compare_with_standing);
    return found ? found : &always_serving;
}

bool ring_serves(const struct ring *ring, uint64_t server_id)
{
    uint32_t server = layout_find(ring->layout, server_id);
    return server != PLACEMENT_NONE && ring->standing_of[server]->state == STATE_SERVING;
}

const struct past_layout *ring_past(const struct ring *ring, uint64_t layout_id)
{
    for (uint32_t i = 0; i < ring->past_count; i++)
        if (ring->past[i].id == layout_id)
            return &ring->past[i];
    return NULL;
}

static uint64_t unless_trusted(const struct ring *ring, uint64_t epoch)
{
    return epoch > ring->trusted ? epoch : 0;
}

uint64_t ring_floor(const struct ring *ring, uint32_t server)
{
    return unless_trusted(ring, MAX(ring->floor, ring->standing_of[server]->floor));
}

uint64_t ring_home_since(const struct ring *ring, uint32_t server, struct slice key, uint64_t ignored)
{
    uint64_t floor = ring_floor(ring, server), id = ring->layout->server_ids[server];
    for (const struct past_layout *past = ring->past; past < ring->past + ring->past_count; past++) {
        if (past->ended <= MAX(floor, ignored))
            break;
        if (!past->layout || !layout_is_home(past->layout, key, id))
            return unless_trusted(ring, past->ended);
    }
    return floor;
}

uint64_t ring_latest_as_home(const struct ring *ring, uint32_t server)
{
    return unless_trusted(ring,
                          MAX(ring_floor(ring, server), ring->past_count > 0 ? ring->past[0].ended : 0));
}

/* A stand-in is owed nothing while it is away, or under another layout, so each of those starts it afresh. */
static uint64_t stand_in_since(const struct ring *ring, uint32_t server, uint64_t ejection)
{
    uint64_t latest = MAX(ejection, ring->standing_of[server]->since);
    return MAX(ring_latest_as_home(ring, server), unless_trusted(ring, latest));
}

uint64_t ring_latest(const struct ring *ring, uint32_t server)
{
    return ring->last_out ? stand_in_since(ring, server, ring->last_out) : ring_latest_as_home(ring, server);
}

/* A walk through a key's order, which passes over the servers that went out before some epoch. */
struct walk_state {
    const struct ring *ring;
    uint64_t before, self;
    uint64_t last_passed; /* the latest `since` among those */
    bool barred;
};

static bool takes(void *context, uint32_t server)
{
    struct walk_state *walk = context;
    const struct standing *standing = walk->ring->standing_of[server];
    walk->barred |= standing->owner != 0 && standing->owner != walk->self;
    if (standing->state != STATE_OUT || standing->since >= walk->before)
        return true;
    walk->last_passed = MAX(walk->last_passed, standing->since);
    return false;
}

/* The ejection that made the server a target. With replicas, later ones left it a target, with its copy. */
static uint64_t ejection_for(const struct ring *ring, struct slice key, uint32_t server, uint64_t ejection)
{
    while (ring->layout->replicas > 1 && ejection > 0) {
        struct walk_state earlier = {.ring = ring, .before = ejection};
        struct server_list chosen = layout_choose(ring->layout, key, takes, &earlier);
        if (!server_list_has(&chosen, server))
            break;
        ejection = earlier.last_passed;
    }
    return ejection;
}

static bool all_serve(const struct ring *ring, const struct server_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (ring->standing_of[list->servers[i]]->state != STATE_SERVING)
            return false;
    return true;
}

struct targets ring_targets(const struct ring *ring, struct slice key, uint64_t self)
{
    struct targets targets = {.homes = layout_homes(ring->layout, key)};
    struct walk_state walk = {.ring = ring, .before = UINT64_MAX, .self = self};
    struct server_list chosen =
        all_serve(ring, &targets.homes) ? targets.homes : layout_choose(ring->layout, key, takes, &walk);
    targets.barred = walk.barred;
    for (uint32_t i = 0; i < chosen.count; i++) {
        uint32_t server = chosen.servers[i];
        if (ring->standing_of[server]->state != STATE_SERVING)
            continue;
        bool stands_in = !server_list_has(&targets.homes, server);
        uint64_t since = stands_in
                             ? stand_in_since(ring, server, ejection_for(ring, key, server, walk.last_passed))
                             : ring_home_since(ring, server, key, 0);
        targets.list[targets.count++] = (struct target){server, stands_in, since};
    }
    return targets;
}

const struct target *ring_find_target(const struct ring *ring, const struct targets *targets,
                                      uint64_t server_id)
{
    for (uint32_t i = 0; i < targets->count; i++)
        if (ring->layout->server_ids[targets->list[i].server] == server_id)
            return &targets->list[i];
    return NULL;
}

bool ring_covers_failure(const struct ring *ring, const struct targets *targets, const struct target *target)
{
    for (uint32_t i = 0; target->stands_in && i < targets->homes.count; i++) {
        const struct standing *home = ring->standing_of[targets->homes.servers[i]];
        if (home->state != STATE_SERVING && !home->drained)
            return true;
    }
    return false;
}
