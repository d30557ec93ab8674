/* Most systems place keys by the same few schemes with other parameters. A recipe is one such set
 * of parameters, and a config's `compatible_with` and `distribution` choose a row of the table.
 * A row decides where keys live, so it never changes once released. */
#pragma once

#include "placement/options.h"

#define HASH_BIT(hash) (UINT32_C(1) << (hash))

enum { RECIPE_DEFAULT_POINTS = 160 };

/* The label of a server that has no name. */
enum label_rule {
    LABEL_ADDRESS,      /* host:port, [ipv6]:port or the path */
    LABEL_HOST_PORT,    /* the same without brackets */
    LABEL_TWEMPROXY,    /* no port if it is 11211; a colon after a path */
    LABEL_LIBMEMCACHED, /* no port if it is 11211; port 0 after a path */
    LABEL_PHP_STREAM,   /* host:port, [ipv6]:port or unix://path:0 */
};

/* The order in which a scheme takes the servers. The earlier one wins a tie. */
enum order_rule {
    ORDER_SHORTEST_LABEL,
    ORDER_GREATEST_LABEL,
    ORDER_NATURAL, /* by label, with each run of digits as a number */
    ORDER_LISTED,
    ORDER_REVERSED,
};

/* What a server's weight turns into: a number of points on a circle, or its weight in the scheme. */
enum size_rule {
    SIZE_FIXED, /* the recipe's `fixed_size`, whatever the weight */
    SIZE_WEIGHT,
    SIZE_POINTS_PER_WEIGHT,
    SIZE_160_PER_WEIGHT, /* the same, but `points` cannot change it */
    SIZE_KETAMA_SINGLE,  /* 160 on average, rounded to single precision at every step */
    SIZE_KETAMA_DOUBLE,  /* the same, rounded once */
    SIZE_KETAMA_EXACT,   /* the same in integers */
};

/* Where a server's point number i lies. */
enum point_rule {
    POINTS_NONE,
    POINTS_MD5_WORDS, /* four points from each MD5 of "label-i" */
    POINTS_KEY_HASH,  /* the key hash of "label-i" */
    POINTS_DALLI,     /* SHA-1 of "label:i", on a circle that runs backwards */
    POINTS_RING,      /* the key hash of "i-label-i" */
    POINTS_SHA1,      /* SHA-1 of "i-label-i" */
};

/* Which part of a key is hashed. */
enum tag_rule {
    TAG_NONE,
    TAG_NOT_EMPTY,    /* what `hash_tag` encloses, unless that is nothing */
    TAG_MAY_BE_EMPTY, /* what `hash_tag` encloses */
    TAG_MCROUTER,     /* after a /region/cluster/ prefix and before |#| */
};

struct recipe {
    enum profile profile;           /* unset for mcring's own distributions */
    enum distribution distribution; /* unset where the system has no name for its only one */
    const struct scheme *scheme;
    enum key_hash hash;    /* the default; unset where the scheme has a hash of its own */
    uint32_t other_hashes; /* a HASH_BIT() for each further one that the system offers */
    enum label_rule label;
    enum order_rule order;
    enum size_rule size;
    uint32_t fixed_size;
    enum point_rule points;
    enum tag_rule tag;
    bool takes_seed, takes_key_type;
    bool hash_is_never_zero;
};

/* A profile's first row is its default. */
extern const struct recipe recipes[];
extern const size_t recipe_count;

/* Returns NULL if the profile has no such distribution. */
const struct recipe *recipe_find(const struct placement_options *options);
bool recipe_offers_hash(const struct recipe *recipe, enum key_hash hash);

/* The caller frees the label. */
char *recipe_label(const struct recipe *recipe, const struct placement_member *member);

/* Applies the size rule to each member, and returns the sizes for the caller to free. */
uint64_t *recipe_sizes(const struct recipe *recipe, const struct placement_options *options,
                       const struct placement_member *members, uint32_t count);
