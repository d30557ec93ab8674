/* What a pool's config says about placement, and the servers that keys are placed on. */
#pragma once

#include "base/address.h"

#include <stdint.h>

/* Each list gives the constant and its spelling in a config. */
#define PROFILES(X)                         \
    X(TWEMPROXY, "twemproxy")               \
    X(LIBMEMCACHED, "libmemcached")         \
    X(LIBKETAMA, "libketama")               \
    X(SPYMEMCACHED, "spymemcached")         \
    X(PYMEMCACHE, "pymemcache")             \
    X(PYTHON_MEMCACHED, "python-memcached") \
    X(DALLI, "dalli")                       \
    X(MCROUTER, "mcrouter")                 \
    X(MEMCACHED_PROXY, "memcached-proxy")   \
    X(GOMEMCACHE, "gomemcache")             \
    X(PHP_MEMCACHE, "php-memcache")         \
    X(GRAFANA, "grafana")

#define KEY_HASHES(X)                 \
    X(ONE_AT_A_TIME, "one_at_a_time") \
    X(MD5, "md5")                     \
    X(CRC16, "crc16")                 \
    X(CRC32, "crc32")                 \
    X(CRC32A, "crc32a")               \
    X(FNV1_64, "fnv1_64")             \
    X(FNV1A_64, "fnv1a_64")           \
    X(FNV1_32, "fnv1_32")             \
    X(FNV1A_32, "fnv1a_32")           \
    X(HSIEH, "hsieh")                 \
    X(MURMUR, "murmur")               \
    X(JENKINS, "jenkins")             \
    X(MURMUR3, "murmur3")             \
    X(JAVA_HASHCODE, "java_hashcode") \
    X(SHA1, "sha1")                   \
    X(XXH3_64, "xxh3_64")

#define DISTRIBUTIONS(X)        \
    X(KETAMA, "ketama")         \
    X(MODULA, "modula")         \
    X(RANDOM, "random")         \
    X(RING, "ring")             \
    X(RENDEZVOUS, "rendezvous") \
    X(CHORD, "chord")           \
    X(KADEMLIA, "kademlia")     \
    X(CONSISTENT, "consistent") \
    X(KETAMA_WEIGHTED, "ketama_weighted")

#define KEY_TYPES(X) \
    X(STR, "str")    \
    X(BYTES, "bytes")

/* In each, 0 means that the config does not say, and the profile decides. */
#define X(name, spelling) PROFILE_##name,
enum profile { PROFILE_UNSET, PROFILES(X) };
#undef X
#define X(name, spelling) KEY_HASH_##name,
enum key_hash { KEY_HASH_UNSET, KEY_HASHES(X) };
#undef X
#define X(name, spelling) DISTRIBUTION_##name,
enum distribution { DISTRIBUTION_UNSET, DISTRIBUTIONS(X) };
#undef X
#define X(name, spelling) KEY_TYPE_##name,
enum key_type { KEY_TYPE_UNSET, KEY_TYPES(X) };
#undef X

/* mcrouter hashes a key only as far as this, and so does a pool with `hash_stop`. */
#define HASH_STOP "|#|"

/* Zeroed options are twemproxy's defaults. A string is NULL where the config does not say. */
struct placement_options {
    enum profile profile;
    enum key_hash hash;
    enum distribution distribution;
    enum key_type key_type;
    const char *hash_tag;
    const char *unhashed_prefix;
    const char *hash_seed;
    uint32_t points;
    bool hash_stop;
};

struct placement_member {
    struct address address;
    uint32_t weight;
    const char *name; /* NULL if unnamed */
};

/* Each gives the constant's spelling, or NULL for the unset one. */
const char *profile_name(enum profile profile);
const char *key_hash_name(enum key_hash hash);
const char *distribution_name(enum distribution distribution);
const char *key_type_name(enum key_type key_type);
