/* The hashes that place keys. Each gives the same answer on every CPU, and none allocates. Those
 * that existing systems compute over a signed `char` give the answer that they give on x86. */
#pragma once

#include "base/slice.h"
#include "placement/options.h"

typedef uint32_t hash_function(struct slice bytes);

hash_function *hash_function_of(enum key_hash hash);
/* How many values the hash can take, counting from 0. */
uint64_t hash_range(enum key_hash hash);

/* The default hash is one long chain of multiplications, and a CPU runs several such chains at once. */
enum { HASH_LANES = 8 };
void hash_fnv1a_64_lanes(const struct slice keys[HASH_LANES], uint32_t hashes[HASH_LANES]);

void hash_md5_words(struct slice bytes, uint32_t words[4]);
uint32_t hash_murmur3(struct slice bytes, uint32_t seed);
uint64_t hash_murmur64(struct slice bytes, uint64_t seed);
uint64_t hash_xxh64(struct slice bytes);
uint64_t hash_xxh3(struct slice bytes, uint64_t seed);
/* The hash of a number's eight little-endian bytes. */
uint64_t hash_number(uint64_t number, uint64_t seed);

/* Takes a character off the front of `rest`, for the clients that hash characters and not bytes.
 * A byte that starts no UTF-8 sequence stands for itself. */
uint32_t hash_take_character(struct slice *rest);
