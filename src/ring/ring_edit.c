#include "ring/ring_edit.h"

#include "base/memory.h"

struct ring *ring_create(struct layout *layout, uint64_t epoch)
{
    struct ring *ring = memory_zeroed(1, sizeof *ring);
    ring->layout = layout_retain(layout);
    ring->layout_id = layout ? layout->id : 0;
    ring->epoch = epoch;
    ring->references = 1;
    return ring;
}

struct ring *ring_copy(const struct ring *ring, uint64_t epoch)
{
    struct ring *copy = ring_create(ring->layout, epoch);
    copy->layout_id = ring->layout_id;
    copy->floor = ring->floor;
    copy->trusted = ring->trusted;
    copy->flush = ring->flush;
    for (; copy->past_count < ring->past_count; copy->past_count++) {
        copy->past[copy->past_count] = ring->past[copy->past_count];
        layout_retain(ring->past[copy->past_count].layout);
    }
    copy->standings = memory_zeroed(ring->standing_count, sizeof *copy->standings);
    for (; copy->standing_count < ring->standing_count; copy->standing_count++)
        copy->standings[copy->standing_count] = ring->standings[copy->standing_count];
    return copy;
}

struct standing *ring_edit_standing(struct ring *ring, uint64_t server_id)
{
    uint32_t place = ring->standing_count;
    while (place > 0 && ring->standings[place - 1].server_id >= server_id)
        place--;
    if (place == ring->standing_count || ring->standings[place].server_id != server_id) {
        ring->standings = memory_resize(ring->standings, ring->standing_count + 1, sizeof *ring->standings);
        memmove(ring->standings + place + 1, ring->standings + place,
                (ring->standing_count++ - place) * sizeof *ring->standings);
        ring->standings[place] = (struct standing){.server_id = server_id};
    }
    return &ring->standings[place];
}

void ring_set_state(struct ring *ring, uint64_t server_id, enum server_state state, uint64_t owner)
{
    struct standing *standing = ring_edit_standing(ring, server_id);
    if (standing->state == state && standing->owner == owner)
        return;
    if (standing->state != state)
        standing->since = ring->epoch;
    standing->state = state;
    standing->owner = owner;
    standing->changed = ring->epoch;
}

static void remove_past(struct ring *ring, const struct past_layout *past)
{
    size_t index = (size_t)(past - ring->past);
    layout_release(past->layout);
    memmove(ring->past + index, ring->past + index + 1, (--ring->past_count - index) * sizeof *past);
}

void ring_add_past(struct ring *ring, uint64_t id, struct layout *layout, uint64_t ended)
{
    const struct past_layout *known = ring_past(ring, id);
    if (id == ring->layout_id || (known && known->ended >= ended))
        return;
    struct past_layout added = {id, layout_retain(layout || !known ? layout : known->layout), ended};
    if (known)
        remove_past(ring, known);
    if (ring->past_count == RING_PAST_MAX) { /* with the oldest gone, any key may have moved back then */
        ring->floor = MAX(ring->floor, ring->past[RING_PAST_MAX - 1].ended);
        remove_past(ring, &ring->past[RING_PAST_MAX - 1]);
    }
    uint32_t place = ring->past_count++;
    for (; place > 0 && ring->past[place - 1].ended < ended; place--)
        ring->past[place] = ring->past[place - 1];
    ring->past[place] = added;
}

void ring_set_layout(struct ring *ring, struct layout *layout)
{
    struct layout *former = ring->layout;
    uint64_t former_id = ring->layout_id;
    const struct past_layout *again = ring_past(ring, layout->id);
    if (again)
        remove_past(ring, again);
    ring->layout = layout_retain(layout);
    ring->layout_id = layout->id;
    ring_add_past(ring, former_id, former, ring->epoch);
    layout_release(former);
}

void ring_merge(struct ring *ring, const struct ring *other, bool with_states)
{
    uint64_t forgotten = ring->trusted; /* a server that last changed before this has no standing left */
    ring->floor = MAX(ring->floor, other->floor);
    ring->trusted = MAX(ring->trusted, other->trusted);
    if (other->flush.ordered > ring->flush.ordered)
        ring->flush = other->flush;
    for (const struct past_layout *past = other->past; past < other->past + other->past_count; past++)
        if (past->layout || ring_past(ring, past->id))
            ring_add_past(ring, past->id, past->layout, past->ended);
    for (uint32_t i = 0; i < other->standing_count; i++) {
        const struct standing *theirs = &other->standings[i];
        struct standing *ours = ring_edit_standing(ring, theirs->server_id);
        uint64_t floor = MAX(ours->floor, theirs->floor);
        if (with_states && theirs->changed > MAX(ours->changed, forgotten))
            *ours = *theirs;
        ours->floor = floor;
    }
}

void ring_absorb(struct ring *ring, const struct ring *other)
{
    uint64_t known = MAX(ring->floor, other->trusted);
    ring_add_past(ring, other->layout_id, other->layout, ring->epoch);
    for (const struct past_layout *past = other->past; past < other->past + other->past_count; past++) {
        const struct past_layout *ours = ring_past(ring, past->id);
        if (past->ended > known && (!ours || ours->ended < past->ended))
            ring_add_past(ring, past->id, past->layout, ring->epoch);
    }
    for (uint32_t i = 0; i < other->standing_count; i++) {
        const struct standing *theirs = &other->standings[i];
        struct standing *ours = ring_edit_standing(ring, theirs->server_id);
        if (theirs->state != STATE_SERVING || theirs->floor > MAX(known, ours->floor))
            ours->floor = ring->epoch;
    }
    if (other->floor > known)
        ring->floor = ring->epoch;
    if (other->flush.due > 0 && (ring->flush.due == 0 || other->flush.ordered > ring->flush.ordered))
        ring->flush = (struct delayed_flush){ring->epoch, other->flush.due};
}

static bool bears_on_keys(const struct ring *ring, const struct standing *standing)
{
    return layout_find(ring->layout, standing->server_id) != PLACEMENT_NONE &&
           (standing->state != STATE_SERVING || MAX(standing->changed, standing->floor) > ring->trusted);
}

struct ring *ring_finish(struct ring *ring)
{
    const struct layout *layout = ring->layout;
    while (ring->past_count > 0 && ring->past[ring->past_count - 1].ended <= MAX(ring->trusted, ring->floor))
        remove_past(ring, &ring->past[ring->past_count - 1]);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < ring->standing_count; i++)
        if (bears_on_keys(ring, &ring->standings[i]))
            ring->standings[kept++] = ring->standings[i];
    ring->standing_count = kept;

    ring->standing_of = memory_zeroed(layout->server_count, sizeof(struct standing *));
    for (uint32_t server = 0; server < layout->server_count; server++) {
        const struct standing *standing = ring_standing(ring, layout->server_ids[server]);
        ring->standing_of[server] = standing;
        ring->serving_count += standing->state == STATE_SERVING;
        if (standing->state == STATE_OUT)
            ring->last_out = MAX(ring->last_out, standing->since);
    }
    return ring;
}

static bool standings_equal(const struct standing *a, const struct standing *b)
{
    return a->server_id == b->server_id && a->state == b->state && a->drained == b->drained &&
           a->since == b->since && a->changed == b->changed && a->floor == b->floor && a->owner == b->owner;
}

bool ring_equals(const struct ring *a, const struct ring *b)
{
    if (a->layout_id != b->layout_id || a->floor != b->floor || a->trusted != b->trusted ||
        a->flush.ordered != b->flush.ordered || a->past_count != b->past_count ||
        a->standing_count != b->standing_count)
        return false;
    for (uint32_t i = 0; i < a->past_count; i++) {
        const struct past_layout *past = ring_past(b, a->past[i].id);
        if (!past || past->ended != a->past[i].ended)
            return false;
    }
    for (uint32_t i = 0; i < a->standing_count; i++)
        if (!standings_equal(&a->standings[i], &b->standings[i]))
            return false;
    return true;
}
