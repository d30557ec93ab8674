#include "placement/placement.h"

#include "base/memory.h"
#include "placement/circle.h"
#include "placement/scheme.h"

#include <stdlib.h>

#define DIGITS "0123456789"

/* Takes a run of digits, without its leading zeros, or else a run of other bytes. */
static struct slice take_run(const char **text, bool *is_number)
{
    const char *start = *text;
    size_t digits = strspn(start, DIGITS);
    *is_number = digits > 0;
    *text += *is_number ? digits : strcspn(start, DIGITS);
    while (*start == '0' && start + 1 < *text)
        start++;
    return slice_between(start, *text);
}

/* As Go's natsort. strverscmp() differs: it reads 010 as a fraction, and puts "a-" before "a1". */
static int compare_naturally(const char *label_a, const char *label_b)
{
    const char *rest_a = label_a, *rest_b = label_b;
    while (*rest_a && *rest_b) {
        bool a_is_number, b_is_number;
        struct slice a = take_run(&rest_a, &a_is_number), b = take_run(&rest_b, &b_is_number);
        int by_length = (a.length > b.length) - (a.length < b.length);
        int by_bytes = memcmp(a.data, b.data, MIN(a.length, b.length));
        if (by_length != 0 && (by_bytes == 0 || (a_is_number && b_is_number)))
            return by_length;
        if (by_bytes != 0)
            return by_bytes;
    }
    return *rest_a ? 1 : *rest_b ? -1 : strcmp(label_a, label_b);
}

static int compare_members(const void *left, const void *right, void *context)
{
    const struct placement *placement = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const char *label_a = placement->labels[a], *label_b = placement->labels[b];
    switch (placement->recipe->order) {
    case ORDER_LISTED:
        return a < b ? -1 : 1;
    case ORDER_REVERSED:
        return a < b ? 1 : -1;
    case ORDER_GREATEST_LABEL:
        return strcmp(label_b, label_a);
    case ORDER_NATURAL:
        return compare_naturally(label_a, label_b);
    case ORDER_SHORTEST_LABEL:
        break;
    }
    size_t length_a = strlen(label_a), length_b = strlen(label_b);
    return length_a == length_b ? strcmp(label_a, label_b) : length_a < length_b ? -1 : 1;
}

static struct slice copy_setting(const char *text)
{
    return slice_of(memory_copy_string(text ? text : ""));
}

struct placement *placement_create(const struct placement_options *options,
                                   const struct placement_member *members, uint32_t count)
{
    const struct recipe *recipe = recipe_find(options);
    INVARIANT(recipe && count > 0 && count <= PLACEMENT_MEMBERS_MAX);
    enum key_hash key_hash = options->hash ? options->hash : recipe->hash;
    struct placement *placement = memory_aligned(sizeof *placement);
    *placement = (struct placement){
        .scheme = recipe->scheme,
        .hash = hash_function_of(key_hash),
        .count = count,
        .hashes_whole_keys = !options->hash_tag && !options->unhashed_prefix && !options->hash_stop &&
                             recipe->tag != TAG_MCROUTER,
        .hash_stop = options->hash_stop && recipe->tag != TAG_MCROUTER,
        .recipe = recipe,
        .key_hash = key_hash,
        .key_type = options->key_type ? options->key_type : KEY_TYPE_STR,
        .hash_tag = copy_setting(options->hash_tag),
        .unhashed_prefix = copy_setting(options->unhashed_prefix),
        .hash_seed = copy_setting(options->hash_seed),
        .labels = memory_zeroed(count, sizeof(char *)),
        .sizes = recipe_sizes(recipe, options, members, count),
        .order = memory_zeroed(count, sizeof(uint32_t)),
    };
    for (uint32_t member = 0; member < count; member++) {
        placement->labels[member] = recipe_label(recipe, &members[member]);
        placement->order[member] = member;
    }
    qsort_r(placement->order, count, sizeof *placement->order, compare_members, placement);
    placement->state = recipe->scheme->build(placement);
    return placement;
}

void placement_free(struct placement *placement)
{
    if (!placement)
        return;
    placement->scheme->free(placement->state);
    for (uint32_t member = 0; member < placement->count; member++)
        free(placement->labels[member]);
    free(placement->labels);
    free(placement->sizes);
    free(placement->order);
    free((char *)placement->hash_tag.data);
    free((char *)placement->unhashed_prefix.data);
    free((char *)placement->hash_seed.data);
    free(placement);
}

static const char *find_after(struct slice key, const char *previous, char wanted)
{
    return previous ? memchr(previous + 1, wanted, (size_t)(slice_end(key) - previous - 1)) : NULL;
}

static struct slice before_stop(struct slice key)
{
    const char *stop = memmem(key.data, key.length, HASH_STOP, strlen(HASH_STOP));
    return stop ? slice_between(key.data, stop) : key;
}

static struct slice mcrouter_part(struct slice key)
{
    const char *first = slice_starts_with(key, SLICE("/")) ? key.data : NULL;
    const char *third = find_after(key, find_after(key, first, '/'), '/');
    if (third)
        key = slice_between(third + 1, slice_end(key));
    return before_stop(key);
}

static struct slice trim_key(const struct placement *placement, struct slice key)
{
    if (slice_starts_with(key, placement->unhashed_prefix))
        key = slice_skip(key, placement->unhashed_prefix.length);
    if (placement->recipe->tag == TAG_MCROUTER)
        return mcrouter_part(key);
    if (placement->hash_stop)
        key = before_stop(key);
    if (placement->hash_tag.length == 0)
        return key;
    const char *open = memchr(key.data, placement->hash_tag.data[0], key.length);
    const char *close = find_after(key, open, placement->hash_tag.data[1]);
    if (!close || (close == open + 1 && placement->recipe->tag == TAG_NOT_EMPTY))
        return key;
    return slice_between(open + 1, close);
}

static inline struct slice hashed_part(const struct placement *placement, struct slice key)
{
    return placement->hashes_whole_keys ? key : trim_key(placement, key);
}

uint32_t placement_home(const struct placement *placement, struct slice key)
{
    return placement->scheme->home(placement, hashed_part(placement, key));
}

void placement_homes(const struct placement *placement, const struct slice *keys, size_t count,
                     uint32_t *homes)
{
    enum { WORTH_PADDING = 3 };
    bool has_lanes = placement->key_hash == KEY_HASH_FNV1A_64 && placement->scheme->owners_at &&
                     placement->hashes_whole_keys;
    size_t in_lanes = 0;
    for (; has_lanes && in_lanes + HASH_LANES <= count; in_lanes += HASH_LANES)
        hash_fnv1a_64_lanes(keys + in_lanes, homes + in_lanes);
    if (has_lanes && count - in_lanes >= WORTH_PADDING) {
        struct slice padded[HASH_LANES];
        uint32_t hashes[HASH_LANES];
#pragma GCC unroll 8
        for (size_t lane = 0; lane < HASH_LANES; lane++)
            padded[lane] = keys[MIN(in_lanes + lane, count - 1)];
        hash_fnv1a_64_lanes(padded, hashes);
        memcpy(homes + in_lanes, hashes, (count - in_lanes) * sizeof *hashes);
        in_lanes = count;
    }
    if (in_lanes > 0)
        placement->scheme->owners_at(placement, homes, in_lanes);
    for (size_t i = in_lanes; i < count; i++)
        homes[i] = placement_home(placement, keys[i]);
}

uint32_t placement_first(const struct placement *placement, struct slice key, placement_accept *accept,
                         void *context)
{
    return walk_run(placement, hashed_part(placement, key), accept, context);
}

const char *placement_label(const struct placement *placement, uint32_t member)
{
    return placement->labels[member];
}

const struct circle *placement_circle(const struct placement *placement)
{
    return placement->recipe->points == POINTS_NONE ? NULL : placement->state;
}

uint32_t placement_position(const struct placement *placement, struct slice key)
{
    uint32_t hash = placement->hash(hashed_part(placement, key));
    return placement->scheme->position_of ? placement->scheme->position_of(hash) : hash;
}

uint32_t placement_owner_at(const struct placement *placement, uint32_t position)
{
    return placement->scheme->owner_at(placement, position);
}

void placement_shares(const struct placement *placement, double *shares)
{
    memset(shares, 0, placement->count * sizeof *shares);
    if (placement->scheme->shares) {
        placement->scheme->shares(placement, shares);
        return;
    }
    double total = 0;
    for (uint32_t member = 0; member < placement->count; member++)
        total += (double)placement->sizes[member];
    for (uint32_t member = 0; member < placement->count; member++)
        shares[member] = (double)placement->sizes[member] / total;
}

/* Digests what decides a key's home, and not how the config spells it: the order of the servers
 * counts only where it matters, and systems that agree, such as two ketamas, come out the same. */
uint64_t placement_fingerprint(const struct placement *placement)
{
    const struct recipe *recipe = placement->recipe;
    uint64_t print = 0;
    for (uint32_t rank = 0; rank < placement->count; rank++) {
        uint32_t member = placement->order[rank];
        uint64_t server = hash_xxh3(slice_of(placement->labels[member]), placement->sizes[member]);
        print += hash_number(server, placement->scheme->positional ? rank : 0);
    }
    const char *hash = key_hash_name(placement->key_hash);
    const struct slice texts[] = {slice_of(placement->scheme->name), slice_of(hash ? hash : ""),
                                  placement->hash_tag, placement->unhashed_prefix, placement->hash_seed};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        print = hash_xxh3(texts[i], print);
    const uint64_t numbers[] = {recipe->points, recipe->hash_is_never_zero, placement->key_type};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        print = hash_number(numbers[i], print);
    /* Fingerprints are stored, so a setting that came later counts only where it is used. */
    return placement->hash_stop ? hash_xxh3(SLICE(HASH_STOP), print) : print;
}
