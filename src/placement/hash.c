#include "placement/hash.h"

/* The digest interface that replaces MD5_Init() and SHA1_Init() allocates on every use. */
#define OPENSSL_API_COMPAT 10101

#include <endian.h>
#include <libhashkit-1.0/hashkit.h>
#include <openssl/md5.h>
#include <openssl/sha.h>
#include <xxhash.h>
#include <zlib.h>

/* libhashkit has more of these hashes than are taken from it here. Its one_at_a_time and FNV follow
 * the signedness of `char`, its murmurs follow the byte order, and Debian's build lacks hsieh. */

enum { CRC32_RANGE = 1 << 15 };

static uint32_t sign_extended(char byte)
{
    return (uint32_t)(int32_t)(int8_t)byte;
}

static uint64_t little_endian(const void *bytes, size_t count)
{
    uint64_t word = 0;
    memcpy(&word, bytes, count);
    return le64toh(word);
}

static uint32_t rotate_left(uint32_t word, unsigned bits)
{
    return word << bits | word >> (32 - bits);
}

static uint32_t one_at_a_time(struct slice bytes)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < bytes.length; i++) {
        hash = (hash + sign_extended(bytes.data[i])) * 1025;
        hash ^= hash >> 6;
    }
    hash *= 9;
    return (hash ^ hash >> 11) * 32769;
}

static inline uint32_t fnv1(struct slice bytes, uint32_t hash, uint32_t prime)
{
    for (size_t i = 0; i < bytes.length; i++)
        hash = (hash * prime) ^ sign_extended(bytes.data[i]);
    return hash;
}

static inline uint32_t fnv1a(struct slice bytes, uint32_t hash, uint32_t prime)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < bytes.length; i++)
        hash = (hash ^ sign_extended(bytes.data[i])) * prime;
    return hash;
}

/* Only the low half of the 64-bit forms is used, and it depends on the constants' low halves alone. */
#define FNV_64_BASIS 0x84222325
#define FNV_64_PRIME 0x1B3

static uint32_t fnv1_64(struct slice bytes)
{
    return fnv1(bytes, FNV_64_BASIS, FNV_64_PRIME);
}

static uint32_t fnv1a_64(struct slice bytes)
{
    return fnv1a(bytes, FNV_64_BASIS, FNV_64_PRIME);
}

typedef uint32_t lanes __attribute__((vector_size(4 * HASH_LANES)));
typedef int32_t signed_lanes __attribute__((vector_size(4 * HASH_LANES)));

static inline uint32_t word_at(const struct slice *key, size_t offset)
{
    uint32_t word;
    memcpy(&word, key->data + offset, sizeof word);
    return le32toh(word);
}

/* Takes four bytes of each key at a time. The last word may overlap the one before it. */
VECTORISED static void hash_in_lanes(const struct slice *keys, size_t length, uint32_t *hashes)
{
    lanes state = (lanes){0} + FNV_64_BASIS;
    for (size_t done = 0; done < length; done += 4) {
        size_t at = MIN(done, length - 4);
        lanes words = {word_at(keys, at),     word_at(keys + 1, at), word_at(keys + 2, at),
                       word_at(keys + 3, at), word_at(keys + 4, at), word_at(keys + 5, at),
                       word_at(keys + 6, at), word_at(keys + 7, at)};
#pragma GCC unroll 4
        for (size_t byte = 0; byte < 4; byte++)
            if (at + byte >= done)
                state = (state ^ (lanes)((signed_lanes)(words << (24 - 8 * byte)) >> 24)) * FNV_64_PRIME;
    }
    memcpy(hashes, &state, sizeof state);
}

void hash_fnv1a_64_lanes(const struct slice keys[HASH_LANES], uint32_t hashes[HASH_LANES])
{
    size_t shortest = keys[0].length, longest = shortest;
#pragma GCC unroll 8
    for (size_t lane = 1; lane < HASH_LANES; lane++) {
        shortest = MIN(shortest, keys[lane].length);
        longest = MAX(longest, keys[lane].length);
    }
    shortest = shortest < 4 ? 0 : shortest;
    hash_in_lanes(keys, shortest, hashes);
    for (size_t lane = 0; longest > shortest && lane < HASH_LANES; lane++)
        hashes[lane] = fnv1a(slice_skip(keys[lane], shortest), hashes[lane], FNV_64_PRIME);
}

static uint32_t fnv1_32(struct slice bytes)
{
    return fnv1(bytes, 0x811C9DC5, 0x01000193);
}

static uint32_t fnv1a_32(struct slice bytes)
{
    return fnv1a(bytes, 0x811C9DC5, 0x01000193);
}

void hash_md5_words(struct slice bytes, uint32_t words[4])
{
    MD5_CTX context;
    MD5_Init(&context);
    MD5_Update(&context, bytes.data, bytes.length);
    MD5_Final((unsigned char *)words, &context);
    for (int i = 0; i < 4; i++)
        words[i] = le32toh(words[i]);
}

static uint32_t md5(struct slice bytes)
{
    uint32_t words[4];
    hash_md5_words(bytes, words);
    return words[0];
}

static uint32_t sha1(struct slice bytes)
{
    uint32_t words[SHA_DIGEST_LENGTH / 4];
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, bytes.data, bytes.length);
    SHA1_Final((unsigned char *)words, &context);
    return be32toh(words[0]);
}

/* CRC-16/XMODEM, except that twemproxy never cuts the register down to 16 bits. */
static uint32_t crc16(struct slice bytes)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < bytes.length; i++) {
        uint32_t top = (hash >> 8 ^ (uint8_t)bytes.data[i]) & 0xFF;
        top ^= top >> 4;
        hash = hash << 8 ^ ((top << 12 ^ top << 5 ^ top) & 0xFFFF);
    }
    return hash;
}

static uint32_t crc32_whole(struct slice bytes)
{
    return (uint32_t)crc32_z(0, (const Bytef *)bytes.data, bytes.length);
}

static uint32_t crc32_15_bits(struct slice bytes)
{
    return (crc32_whole(bytes) >> 16) % CRC32_RANGE;
}

static uint32_t hsieh(struct slice bytes)
{
    uint32_t hash = 0;
    for (; bytes.length >= 4; bytes = slice_skip(bytes, 4)) {
        hash += (uint32_t)little_endian(bytes.data, 2);
        hash ^= hash << 16 ^ (uint32_t)little_endian(bytes.data + 2, 2) << 11;
        hash += hash >> 11;
    }
    hash += (uint32_t)little_endian(bytes.data, MIN(bytes.length, 2));
    if (bytes.length == 3) {
        hash ^= hash << 16 ^ sign_extended(bytes.data[2]) << 18;
        hash += hash >> 11;
    } else if (bytes.length == 2) {
        hash ^= hash << 11;
        hash += hash >> 17;
    } else if (bytes.length == 1) {
        hash ^= hash << 10;
        hash += hash >> 1;
    }
    hash ^= hash << 3;
    hash += hash >> 5;
    hash ^= hash << 4;
    hash += hash >> 17;
    hash ^= hash << 25;
    return hash + (hash >> 6);
}

static uint32_t seed_of_length(struct slice bytes)
{
    return 0xDEADBEEF * (uint32_t)bytes.length;
}

static uint32_t murmur(struct slice bytes)
{
    const uint32_t multiplier = 0x5BD1E995;
    uint32_t hash = seed_of_length(bytes) ^ (uint32_t)bytes.length;
    for (; bytes.length >= 4; bytes = slice_skip(bytes, 4)) {
        uint32_t block = (uint32_t)little_endian(bytes.data, 4) * multiplier;
        hash = (hash * multiplier) ^ ((block ^ block >> 24) * multiplier);
    }
    if (bytes.length > 0)
        hash = (hash ^ (uint32_t)little_endian(bytes.data, bytes.length)) * multiplier;
    hash = (hash ^ hash >> 13) * multiplier;
    return hash ^ hash >> 15;
}

static uint32_t murmur3_block(const char *bytes, size_t count)
{
    return rotate_left((uint32_t)little_endian(bytes, count) * 0xCC9E2D51, 15) * 0x1B873593;
}

uint32_t hash_murmur3(struct slice bytes, uint32_t seed)
{
    uint32_t hash = seed, length = (uint32_t)bytes.length;
    for (; bytes.length >= 4; bytes = slice_skip(bytes, 4))
        hash = rotate_left(hash ^ murmur3_block(bytes.data, 4), 13) * 5 + 0xE6546B64;
    hash ^= murmur3_block(bytes.data, bytes.length) ^ length;
    hash = (hash ^ hash >> 16) * 0x85EBCA6B;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35;
    return hash ^ hash >> 16;
}

static uint32_t murmur3(struct slice bytes)
{
    return hash_murmur3(bytes, seed_of_length(bytes));
}

uint64_t hash_murmur64(struct slice bytes, uint64_t seed)
{
    const uint64_t multiplier = 0xC6A4A7935BD1E995;
    uint64_t hash = seed ^ (bytes.length * multiplier);
    for (; bytes.length >= 8; bytes = slice_skip(bytes, 8)) {
        uint64_t block = little_endian(bytes.data, 8) * multiplier;
        hash = (hash ^ ((block ^ block >> 47) * multiplier)) * multiplier;
    }
    if (bytes.length > 0)
        hash = (hash ^ little_endian(bytes.data, bytes.length)) * multiplier;
    hash = (hash ^ hash >> 47) * multiplier;
    return hash ^ hash >> 47;
}

static uint32_t jenkins(struct slice bytes)
{
    return libhashkit_jenkins(bytes.data, bytes.length);
}

uint32_t hash_take_character(struct slice *rest)
{
    uint8_t first = (uint8_t)rest->data[0];
    size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : first >= 0xC0 ? 2 : 1, taken = 1;
    uint32_t code = first & (0x7FU >> length);
    for (; taken < MIN(length, rest->length) && ((uint8_t)rest->data[taken] & 0xC0) == 0x80; taken++)
        code = code << 6 | ((uint8_t)rest->data[taken] & 0x3FU);
    bool is_sequence = length > 1 && taken == length;
    *rest = slice_skip(*rest, is_sequence ? length : 1);
    return is_sequence ? code : first;
}

/* String.hashCode(), which runs over UTF-16 code units. */
static uint32_t java_hashcode(struct slice bytes)
{
    uint32_t hash = 0;
    while (bytes.length > 0) {
        uint32_t code = hash_take_character(&bytes);
        if (code >= 0x10000) {
            hash = 31 * hash + 0xD800 + ((code - 0x10000) >> 10);
            code = 0xDC00 + (code & 0x3FF);
        }
        hash = 31 * hash + code;
    }
    return hash;
}

uint64_t hash_xxh64(struct slice bytes)
{
    return XXH64(bytes.data, bytes.length, 0);
}

uint64_t hash_xxh3(struct slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.length, seed);
}

uint64_t hash_number(uint64_t number, uint64_t seed)
{
    uint64_t bytes = htole64(number);
    return XXH3_64bits_withSeed(&bytes, sizeof bytes, seed);
}

static uint32_t xxh3_64(struct slice bytes)
{
    return (uint32_t)XXH3_64bits(bytes.data, bytes.length);
}

hash_function *hash_function_of(enum key_hash hash)
{
    static hash_function *const functions[] = {
        [KEY_HASH_ONE_AT_A_TIME] = one_at_a_time,
        [KEY_HASH_MD5] = md5,
        [KEY_HASH_CRC16] = crc16,
        [KEY_HASH_CRC32] = crc32_15_bits,
        [KEY_HASH_CRC32A] = crc32_whole,
        [KEY_HASH_FNV1_64] = fnv1_64,
        [KEY_HASH_FNV1A_64] = fnv1a_64,
        [KEY_HASH_FNV1_32] = fnv1_32,
        [KEY_HASH_FNV1A_32] = fnv1a_32,
        [KEY_HASH_HSIEH] = hsieh,
        [KEY_HASH_MURMUR] = murmur,
        [KEY_HASH_JENKINS] = jenkins,
        [KEY_HASH_MURMUR3] = murmur3,
        [KEY_HASH_JAVA_HASHCODE] = java_hashcode,
        [KEY_HASH_SHA1] = sha1,
        [KEY_HASH_XXH3_64] = xxh3_64,
    };
    return functions[hash];
}

uint64_t hash_range(enum key_hash hash)
{
    return hash == KEY_HASH_CRC32 ? CRC32_RANGE : UINT64_C(1) << 32;
}
