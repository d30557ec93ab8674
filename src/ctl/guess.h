/* The search for the config under which a sample's keys live where they were found. */
#pragma once

#include "ctl/blueprint.h"
#include "ctl/sample.h"

/* Below this share of keys in place, a guess is no match. Failovers leave some strays in any fleet. */
#define GUESS_MATCH_RATE 0.9

/* What no sample can reveal. Each list of settings is tried as well as leaving the setting out. */
struct hints {
    struct placement_member **fleets; /* the servers, under each choice of names and weights */
    size_t fleet_count;
    uint32_t server_count;
    const char **hash_tags, **prefixes, **seeds; /* each ends with NULL */
    const char **numbers;                        /* "1", "2" and so on, as a name for each server */
    bool hash_stop;
};

struct guess {
    struct placement_options options;
    struct placement_member *members;
    uint32_t in_place; /* keys of the sample */
    bool matches;
    uint32_t rank; /* among guesses that do equally well, the lowest is the likeliest */
};

struct guesses {
    struct guess *list; /* the best for each system, distribution and hash, best first */
    size_t count;
    char *found_prefix;
};

struct guesses guesses_make(const struct sample *sample, const struct hints *hints);
void guesses_free(struct guesses *guesses);

/* How well the blueprint itself fits a sample of its servers. A key on any of its replicas is in place.
 * The guess borrows the blueprint's members. */
struct guess guess_from_blueprint(const struct blueprint *blueprint, const struct sample *sample);

/* Whether the two would also agree on keys that are not in the sample. */
bool guess_agrees(const struct guess *a, const struct guess *b, uint32_t server_count);
