#include "placement/circle.h"

#include "base/memory.h"
#include "base/number.h"
#include "placement/scheme.h"

#include <stdlib.h>

/* A lookup compares this many points at once, without a branch to mispredict. The index has an entry
 * for every two to four points, so one window nearly always holds the answer. */
enum { WINDOW = 8, POINTS_PER_START = 4 };

_Static_assert(PLACEMENT_MEMBERS_MAX <= UINT16_MAX, "an owner is 16 bits wide");

/* The ring's own names have the number at both ends. With it at one end only, a weak hash such as
 * FNV would bunch together either one server's points, or those of servers with similar labels. */
static struct slice name_point(char *out, enum point_rule rule, struct slice label, uint32_t number)
{
    char *end = out;
    if (rule == POINTS_RING || rule == POINTS_SHA1) {
        end = number_write(end, number);
        *end++ = '-';
    }
    end = slice_write(end, label);
    *end++ = rule == POINTS_DALLI ? ':' : '-';
    return slice_between(out, number_write(end, number));
}

static void place_points(const struct placement *placement, uint32_t member, uint32_t *positions)
{
    enum point_rule rule = placement->recipe->points;
    hash_function *hash =
        rule == POINTS_DALLI || rule == POINTS_SHA1 ? hash_function_of(KEY_HASH_SHA1) : placement->hash;
    struct slice label = slice_of(placement->labels[member]);
    char *name = memory_allocate(label.length + 2 * (size_t)(NUMBER_TEXT_MAX + 1));
    for (uint32_t i = 0; i < placement->sizes[member]; i++) {
        if (rule != POINTS_MD5_WORDS)
            positions[i] = hash(name_point(name, rule, label, i));
        else if (i % 4 == 0)
            hash_md5_words(name_point(name, rule, label, i / 4), &positions[i]);
    }
    free(name);
}

/* Sorts by position, a byte at a time. It keeps equal positions in order, and is several times
 * quicker than qsort(), which counts while a reload waits for it. */
static void sort_points(struct circle *circle)
{
    uint32_t *positions[2] = {circle->positions, memory_zeroed(circle->count, sizeof(uint32_t))};
    uint16_t *owners[2] = {circle->owners, memory_zeroed(circle->count, sizeof(uint16_t))};
    for (unsigned pass = 0; pass < 4; pass++) {
        unsigned from = pass % 2, to = 1 - from, shift = 8 * pass;
        uint32_t next[257] = {0};
        for (uint32_t i = 0; i < circle->count; i++)
            next[(positions[from][i] >> shift & 0xFF) + 1]++;
        for (unsigned byte = 0; byte < 256; byte++)
            next[byte + 1] += next[byte];
        for (uint32_t i = 0; i < circle->count; i++) {
            uint32_t place = next[positions[from][i] >> shift & 0xFF]++;
            positions[to][place] = positions[from][i];
            owners[to][place] = owners[from][i];
        }
    }
    free(positions[1]);
    free(owners[1]);
}

static void index_points(struct circle *circle)
{
    unsigned bits = 1;
    while ((uint32_t)POINTS_PER_START << bits < circle->count)
        bits++;
    circle->shift = 32 - bits;
    circle->starts = memory_zeroed(((size_t)1 << bits) + 1, sizeof *circle->starts);
    for (uint32_t top = 0, point = 0; top <= UINT32_C(1) << bits; top++) {
        while (point < circle->count && circle->positions[point] >> circle->shift < top)
            point++;
        circle->starts[top] = point;
    }
}

void circle_build(struct circle *circle, const struct placement *placement)
{
    *circle = (struct circle){.mirror = placement->recipe->points == POINTS_DALLI ? UINT32_MAX : 0};
    for (uint32_t member = 0; member < placement->count; member++)
        circle->count += (uint32_t)placement->sizes[member];
    circle->positions = memory_zeroed((size_t)circle->count + WINDOW, sizeof *circle->positions);
    circle->owners = memory_zeroed(circle->count, sizeof *circle->owners);

    for (uint32_t rank = 0, point = 0; rank < placement->count; rank++) {
        uint32_t member = placement->order[rank];
        place_points(placement, member, &circle->positions[point]);
        for (uint64_t i = 0; i < placement->sizes[member]; i++, point++) {
            circle->positions[point] ^= circle->mirror;
            circle->owners[point] = (uint16_t)member;
        }
    }
    for (uint32_t i = 0; i < WINDOW; i++)
        circle->positions[circle->count + i] = UINT32_MAX;
    sort_points(circle);
    index_points(circle);
}

void circle_free(struct circle *circle)
{
    free(circle->positions);
    free(circle->owners);
    free(circle->starts);
}

static uint32_t bisect(const uint32_t *positions, uint32_t low, uint32_t high, uint32_t position)
{
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (positions[middle] < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static ALWAYS_INLINE uint32_t successor(const struct circle *circle, uint32_t position)
{
    const uint32_t *start = &circle->starts[position >> circle->shift];
    const uint32_t *window = &circle->positions[*start];
    __builtin_prefetch(&circle->owners[*start]); /* so that the two cache misses overlap */
    uint32_t below = 0;
    for (size_t i = 0; i < WINDOW; i++)
        below += window[i] < position;
    uint32_t point = *start + below;
    if (below == WINDOW)
        point = bisect(circle->positions, point, start[1], position);
    return point == circle->count ? 0 : point;
}

uint32_t circle_successor(const struct circle *circle, uint32_t position)
{
    return successor(circle, position);
}

static void *build(const struct placement *placement)
{
    struct circle *circle = memory_allocate(sizeof *circle);
    circle_build(circle, placement);
    return circle;
}

static void destroy(void *state)
{
    circle_free(state);
    free(state);
}

static inline uint32_t owner_at(const struct placement *placement, uint32_t hash)
{
    const struct circle *circle = placement->state;
    return circle->owners[successor(circle, hash ^ circle->mirror)];
}

VECTORISED static void owners_at(const struct placement *placement, uint32_t *positions, size_t count)
{
    const struct circle circle = *(const struct circle *)placement->state;
    for (size_t i = 0; i < count; i++)
        positions[i] = circle.owners[successor(&circle, positions[i] ^ circle.mirror)];
}

static uint32_t home(const struct placement *placement, struct slice key)
{
    return owner_at(placement, placement->hash(key));
}

static void walk_from(const struct placement *placement, uint32_t position, struct walk *walk)
{
    const struct circle *circle = placement->state;
    uint32_t point = successor(circle, position ^ circle->mirror);
    for (uint32_t step = 0; step < circle->count && !walk_offer(walk, circle->owners[point]); step++)
        point = point + 1 == circle->count ? 0 : point + 1;
}

static void walk_clockwise(const struct placement *placement, struct slice key, struct walk *walk)
{
    walk_from(placement, placement->hash(key), walk);
}

static void measure_arcs(const struct placement *placement, double *shares)
{
    const struct circle *circle = placement->state;
    uint64_t range = hash_range(placement->key_hash), start = 0;
    for (uint32_t point = 0; point < circle->count; point++) {
        uint64_t end = MIN((uint64_t)circle->positions[point] + 1, range);
        shares[circle->owners[point]] += (double)(end - start) / (double)range;
        start = end;
    }
    shares[circle->owners[0]] += (double)(range - start) / (double)range;
}

const struct scheme circle_scheme = {.name = "circle",
                                     .build = build,
                                     .free = destroy,
                                     .home = home,
                                     .owner_at = owner_at,
                                     .owners_at = owners_at,
                                     .walk = walk_clockwise,
                                     .shares = measure_arcs};

/* ---- PHP's Memcache extension: a key's hash picks one of a few evenly spaced positions on the circle. */

enum { BUCKETS = 1024 };

static uint32_t bucket_position(uint32_t hash)
{
    return hash % BUCKETS * (UINT32_MAX / BUCKETS);
}

static uint32_t bucket_home(const struct placement *placement, struct slice key)
{
    return owner_at(placement, bucket_position(placement->hash(key)));
}

static void walk_from_bucket(const struct placement *placement, struct slice key, struct walk *walk)
{
    walk_from(placement, bucket_position(placement->hash(key)), walk);
}

static void count_buckets(const struct placement *placement, double *shares)
{
    for (uint32_t bucket = 0; bucket < BUCKETS; bucket++)
        shares[owner_at(placement, bucket_position(bucket))] += 1.0 / BUCKETS;
}

const struct scheme bucket_scheme = {.name = "buckets",
                                     .build = build,
                                     .free = destroy,
                                     .home = bucket_home,
                                     .position_of = bucket_position,
                                     .owner_at = owner_at,
                                     .walk = walk_from_bucket,
                                     .shares = count_buckets};
