#include "ctl/overlay.h"

#include "base/memory.h"
#include "placement/hash.h"

#include <stdlib.h>

struct overlay overlay_create(const struct blueprint *blueprint)
{
    const struct circle *circle = placement_circle(blueprint->placement);
    struct overlay overlay = {blueprint, circle, memory_zeroed(circle->count, sizeof(uint32_t)),
                              memory_zeroed(blueprint->count + 1, sizeof(uint32_t))};
    for (uint32_t point = 0; point < circle->count; point++)
        overlay.firsts[circle->owners[point]]++;
    for (uint32_t server = 0; server < blueprint->count; server++)
        overlay.firsts[server + 1] += overlay.firsts[server];
    for (uint32_t point = circle->count; point-- > 0;)
        overlay.points[--overlay.firsts[circle->owners[point]]] = point;
    return overlay;
}

void overlay_free(struct overlay *overlay)
{
    free(overlay->points);
    free(overlay->firsts);
}

static bool is_down(const struct overlay *overlay, uint32_t point)
{
    return overlay->blueprint->down[overlay->circle->owners[point]];
}

/* Chord counts in points rather than in positions, which also orders identifiers that coincide. */
static uint32_t steps(const struct circle *circle, uint32_t from, uint32_t to)
{
    return (to + circle->count - from) % circle->count;
}

/* Follows a successor list or a predecessor list to its first live entry. */
static uint32_t live_neighbour(const struct overlay *overlay, uint32_t point, uint32_t stride,
                               uint32_t *skipped)
{
    while (is_down(overlay, point = (point + stride) % overlay->circle->count))
        ++*skipped;
    return point;
}

/* Each of the two steps completes `hop`, and returns false if its server owns the key. */
static bool chord_step(const struct overlay *overlay, uint32_t key, struct hop *hop, struct hop *next)
{
    const struct circle *circle = overlay->circle;
    uint32_t target = circle_successor(circle, key), first = overlay->firsts[hop->server];
    uint32_t before = overlay->points[first], after = before, unreported = 0;
    for (uint32_t i = first; i < overlay->firsts[hop->server + 1]; i++) {
        uint32_t point = overlay->points[i];
        before = steps(circle, point, target) < steps(circle, before, target) ? point : before;
        after = steps(circle, target, point) < steps(circle, target, after) ? point : after;
    }
    uint32_t predecessor = live_neighbour(overlay, after, circle->count - 1, &unreported);
    bool owns = steps(circle, target, predecessor) >= steps(circle, target, after);
    hop->identifier = circle->positions[owns ? after : before];
    hop->distance = owns ? hop->identifier - key : key - hop->identifier;
    if (owns)
        return false;

    for (uint32_t entry = 32, previous = before; entry-- > 0;) {
        uint32_t finger = circle_successor(circle, hop->identifier + (UINT32_C(1) << entry));
        uint32_t gain = steps(circle, before, finger);
        if (finger == previous || gain == 0 || gain >= steps(circle, before, target))
            continue;
        if (!is_down(overlay, previous = finger)) {
            *next = (struct hop){circle->owners[finger], .via = HOP_FINGER, .entry = entry,
                                 .skipped = next->skipped};
            return true;
        }
        next->skipped++;
    }
    next->via = HOP_SUCCESSOR;
    next->server = circle->owners[live_neighbour(overlay, before, 1, &next->skipped)];
    return true;
}

static uint32_t points_below(const struct circle *circle, uint64_t position)
{
    return position > circle->positions[circle->count - 1] ? circle->count
                                                           : circle_successor(circle, (uint32_t)position);
}

/* The contact nearest the key, or PLACEMENT_NONE if the bucket is empty. A bucket's contacts are
 * spread over its range, by a draw that knows nothing of the key, and one that is down is replaced. */
static uint32_t search_bucket(const struct overlay *overlay, uint32_t identifier, uint32_t bit, uint32_t key,
                              uint32_t *skipped)
{
    const struct circle *circle = overlay->circle;
    uint64_t low = (identifier ^ bit) & ~(bit - 1);
    uint32_t first = points_below(circle, low), size = points_below(circle, low + bit) - first;
    uint32_t best = PLACEMENT_NONE;
    for (uint32_t slot = 0; slot < OVERLAY_BUCKET_SIZE; slot++) {
        uint32_t start = first + size * slot / OVERLAY_BUCKET_SIZE;
        uint32_t width = first + size * (slot + 1) / OVERLAY_BUCKET_SIZE - start;
        for (uint32_t i = 0; i < width; i++) {
            uint32_t contact = start + (uint32_t)((hash_number(start, identifier) % width + i) % width);
            if (is_down(overlay, contact)) {
                ++*skipped;
                continue;
            }
            if (best == PLACEMENT_NONE ||
                (circle->positions[contact] ^ key) < (circle->positions[best] ^ key))
                best = contact;
            break;
        }
    }
    return best;
}

static bool kademlia_step(const struct overlay *overlay, uint32_t key, struct hop *hop, struct hop *next)
{
    const struct circle *circle = overlay->circle;
    hop->distance = UINT32_MAX;
    for (uint32_t i = overlay->firsts[hop->server]; i < overlay->firsts[hop->server + 1]; i++)
        hop->distance = MIN(hop->distance, circle->positions[overlay->points[i]] ^ key);
    hop->identifier = hop->distance ^ key;

    /* Exactly the buckets for the bits that are set in the distance hold nearer identifiers. */
    for (next->via = HOP_BUCKET, next->entry = 32; next->entry-- > 0;) {
        uint32_t bit = hop->distance & UINT32_C(1) << next->entry;
        uint32_t contact =
            bit ? search_bucket(overlay, hop->identifier, bit, key, &next->skipped) : PLACEMENT_NONE;
        if (contact != PLACEMENT_NONE) {
            next->server = circle->owners[contact];
            return true;
        }
    }
    uint32_t point = circle_successor(circle, hop->identifier);
    while (is_down(overlay, point))
        point++;
    *next = (struct hop){circle->owners[point], .via = HOP_SAME_IDENTIFIER};
    return next->server != hop->server;
}

struct hop *overlay_route(const struct overlay *overlay, uint32_t start, struct slice key, size_t *length)
{
    const struct blueprint *blueprint = overlay->blueprint;
    bool is_chord = blueprint->options.distribution == DISTRIBUTION_CHORD;
    uint32_t position = placement_position(blueprint->placement, key);
    struct hop *route = NULL, next = {.server = start, .via = HOP_START};
    *length = 0;
    do {
        INVARIANT(*length <= blueprint->count); /* every step gets nearer, so no server comes twice */
        route = memory_resize(route, *length + 1, sizeof *route);
        route[(*length)++] = next;
        next = (struct hop){0};
    } while ((is_chord ? chord_step : kademlia_step)(overlay, position, &route[*length - 1], &next));
    return route;
}
