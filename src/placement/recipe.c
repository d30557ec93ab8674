#include "placement/recipe.h"

#include "base/memory.h"
#include "placement/scheme.h"

enum { MEMCACHED_PORT = 11211, KETAMA_DIGESTS = 40, POINTS_PER_DIGEST = 4 };

#define HASH(name) HASH_BIT(KEY_HASH_##name)
#define SHARED_HASHES                                                                                 \
    (HASH(ONE_AT_A_TIME) | HASH(MD5) | HASH(CRC32) | HASH(FNV1_64) | HASH(FNV1A_64) | HASH(FNV1_32) | \
     HASH(FNV1A_32) | HASH(HSIEH) | HASH(MURMUR) | HASH(JENKINS))

/* What the rows of one system have in common. */
#define TWEMPROXY(name)                                                                           \
    .profile = PROFILE_TWEMPROXY, .distribution = DISTRIBUTION_##name, .hash = KEY_HASH_FNV1A_64, \
    .other_hashes = SHARED_HASHES | HASH(CRC16) | HASH(CRC32A), .label = LABEL_TWEMPROXY,         \
    .tag = TAG_NOT_EMPTY
#define LIBMEMCACHED(name, default_hash)                                                                   \
    .profile = PROFILE_LIBMEMCACHED, .distribution = DISTRIBUTION_##name, .hash = KEY_HASH_##default_hash, \
    .other_hashes = SHARED_HASHES | HASH(MURMUR3), .label = LABEL_LIBMEMCACHED, .order = ORDER_LISTED
#define CLIENT(system, name, only_hash)                                                             \
    .profile = PROFILE_##system, .distribution = DISTRIBUTION_##name, .hash = KEY_HASH_##only_hash, \
    .label = LABEL_HOST_PORT
#define OWN(name, default_hash)                                                                       \
    .distribution = DISTRIBUTION_##name, .hash = KEY_HASH_##default_hash, .other_hashes = UINT32_MAX, \
    .tag = TAG_NOT_EMPTY

#define MD5_CIRCLE .scheme = &circle_scheme, .points = POINTS_MD5_WORDS
#define UNWEIGHTED_LIST .order = ORDER_LISTED, .fixed_size = 1

const struct recipe recipes[] = {
    {TWEMPROXY(KETAMA), MD5_CIRCLE, .size = SIZE_KETAMA_SINGLE},
    {TWEMPROXY(MODULA), .scheme = &modula_scheme, .size = SIZE_WEIGHT},
    {TWEMPROXY(RANDOM), .scheme = &random_scheme, .fixed_size = 1},

    {LIBMEMCACHED(MODULA, ONE_AT_A_TIME), .scheme = &modula_scheme, .fixed_size = 1},
    {LIBMEMCACHED(CONSISTENT, ONE_AT_A_TIME), .scheme = &circle_scheme, .points = POINTS_KEY_HASH,
     .fixed_size = 100},
    {LIBMEMCACHED(KETAMA_WEIGHTED, MD5), MD5_CIRCLE, .size = SIZE_KETAMA_SINGLE},

    {CLIENT(LIBKETAMA, KETAMA, MD5), MD5_CIRCLE, .size = SIZE_KETAMA_DOUBLE, .order = ORDER_LISTED},

    {CLIENT(SPYMEMCACHED, MODULA, JAVA_HASHCODE), .scheme = &modula_scheme, UNWEIGHTED_LIST},
    {CLIENT(SPYMEMCACHED, KETAMA, MD5), MD5_CIRCLE, .fixed_size = 160, .order = ORDER_REVERSED},
    {CLIENT(SPYMEMCACHED, KETAMA_WEIGHTED, MD5), MD5_CIRCLE, .size = SIZE_KETAMA_SINGLE,
     .order = ORDER_REVERSED},

    {CLIENT(PYMEMCACHE, RENDEZVOUS, UNSET), .scheme = &pymemcache_scheme, .fixed_size = 1,
     .order = ORDER_GREATEST_LABEL, .takes_key_type = true},
    {CLIENT(PYTHON_MEMCACHED, MODULA, CRC32), .scheme = &modula_scheme, .size = SIZE_WEIGHT,
     .order = ORDER_LISTED, .hash_is_never_zero = true},
    {CLIENT(DALLI, UNSET, CRC32A), .scheme = &circle_scheme, .points = POINTS_DALLI,
     .size = SIZE_KETAMA_EXACT, .order = ORDER_LISTED},
    {CLIENT(MCROUTER, UNSET, UNSET), .scheme = &furc_scheme, UNWEIGHTED_LIST, .tag = TAG_MCROUTER,
     .takes_seed = true},
    {CLIENT(MEMCACHED_PROXY, UNSET, XXH3_64), .scheme = &jump_scheme, UNWEIGHTED_LIST,
     .tag = TAG_MAY_BE_EMPTY, .takes_seed = true},
    {CLIENT(GOMEMCACHE, MODULA, CRC32A), .scheme = &modula_scheme, UNWEIGHTED_LIST},
    {.profile = PROFILE_PHP_MEMCACHE,
     .distribution = DISTRIBUTION_CONSISTENT,
     .hash = KEY_HASH_CRC32A,
     .other_hashes = HASH(FNV1A_32),
     .label = LABEL_PHP_STREAM,
     .scheme = &bucket_scheme,
     .points = POINTS_KEY_HASH,
     .size = SIZE_160_PER_WEIGHT,
     .order = ORDER_LISTED},
    {.profile = PROFILE_GRAFANA, .scheme = &jump_xxh64_scheme, .size = SIZE_WEIGHT, .order = ORDER_NATURAL},

    {OWN(RING, MD5), .scheme = &circle_scheme, .points = POINTS_RING, .size = SIZE_POINTS_PER_WEIGHT},
    {OWN(RENDEZVOUS, XXH3_64), .scheme = &rendezvous_scheme, .size = SIZE_WEIGHT},
    {OWN(CHORD, SHA1), .scheme = &circle_scheme, .points = POINTS_SHA1, .size = SIZE_POINTS_PER_WEIGHT},
    {OWN(KADEMLIA, SHA1), .scheme = &kademlia_scheme, .points = POINTS_SHA1, .size = SIZE_POINTS_PER_WEIGHT},
};

const size_t recipe_count = COUNT_OF(recipes);

const struct recipe *recipe_find(const struct placement_options *options)
{
    for (const struct recipe *recipe = recipes; recipe < recipes + recipe_count; recipe++) {
        bool of_profile = recipe->profile == options->profile ||
                          (recipe->profile == PROFILE_TWEMPROXY && options->profile == PROFILE_UNSET);
        if (of_profile && (!options->distribution || options->distribution == recipe->distribution))
            return recipe;
    }
    return NULL;
}

bool recipe_offers_hash(const struct recipe *recipe, enum key_hash hash)
{
    return hash == recipe->hash || (recipe->other_hashes & HASH_BIT(hash));
}

char *recipe_label(const struct recipe *recipe, const struct placement_member *member)
{
    const struct address *address = &member->address;
    if (member->name)
        return memory_copy_string(member->name);
    if (recipe->label == LABEL_PHP_STREAM && address->port == 0)
        return memory_format("unix://%s:0", address->host);
    if (recipe->label == LABEL_ADDRESS || recipe->label == LABEL_PHP_STREAM)
        return memory_copy_string(address_format(address).text);
    if (address->port == (recipe->label == LABEL_HOST_PORT ? 0 : MEMCACHED_PORT))
        return memory_copy_string(address->host);
    if (address->port == 0 && recipe->label == LABEL_TWEMPROXY)
        return memory_format("%s:", address->host);
    return memory_format("%s:%u", address->host, address->port);
}

/* The ketama rules differ only in how they round, which at some fleet sizes moves 2% of the keys. */
static uint64_t size_of(const struct recipe *recipe, uint32_t points, uint64_t weight, uint64_t total,
                        uint32_t count)
{
    float share = (float)weight / (float)total;
    switch (recipe->size) {
    case SIZE_WEIGHT:
        return weight;
    case SIZE_POINTS_PER_WEIGHT:
        return weight * (points ? points : RECIPE_DEFAULT_POINTS);
    case SIZE_160_PER_WEIGHT:
        return weight * 160;
    case SIZE_KETAMA_SINGLE:
        return POINTS_PER_DIGEST * (uint64_t)(float)((float)(share * KETAMA_DIGESTS) * (float)count);
    case SIZE_KETAMA_DOUBLE:
        return POINTS_PER_DIGEST * (uint64_t)(float)((double)share * KETAMA_DIGESTS * count);
    case SIZE_KETAMA_EXACT:
        return weight * count * KETAMA_DIGESTS * POINTS_PER_DIGEST / total;
    case SIZE_FIXED:
        break;
    }
    return recipe->fixed_size;
}

uint64_t *recipe_sizes(const struct recipe *recipe, const struct placement_options *options,
                       const struct placement_member *members, uint32_t count)
{
    uint64_t total = 0, *sizes = memory_zeroed(count, sizeof *sizes);
    for (uint32_t i = 0; i < count; i++)
        total += members[i].weight;
    INVARIANT(total > 0);
    for (uint32_t i = 0; i < count; i++)
        sizes[i] = size_of(recipe, options->points, members[i].weight, total, count);
    return sizes;
}
