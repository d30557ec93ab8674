#include "placement/options.h"

#define X(name, spelling) spelling,

const char *profile_name(enum profile profile)
{
    static const char *const names[] = {NULL, PROFILES(X)};
    return names[profile];
}

const char *key_hash_name(enum key_hash hash)
{
    static const char *const names[] = {NULL, KEY_HASHES(X)};
    return names[hash];
}

const char *distribution_name(enum distribution distribution)
{
    static const char *const names[] = {NULL, DISTRIBUTIONS(X)};
    return names[distribution];
}

const char *key_type_name(enum key_type key_type)
{
    static const char *const names[] = {NULL, KEY_TYPES(X)};
    return names[key_type];
}
