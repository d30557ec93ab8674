#include "ctl/guess.h"

#include "base/memory.h"
#include "placement/placement.h"
#include "placement/recipe.h"
#include "placement/scheme.h"

#include <stdlib.h>

enum { PREFIX_MAX = 128, KEYS_TO_JUDGE_A_SERVER = 20, TRIAL_KEYS = 20000, UNUSUAL_HASH_RANK = 1000 };

struct search {
    const struct sample *sample;
    const struct hints *hints;
    uint32_t *homes; /* of the sample's keys, under the guess last scored */
};

struct tally {
    uint32_t held, in_place;
};

/* Each server must fit too. Otherwise a config that sends every key to one server would match any
 * fleet in which that server holds most of them. */
static void add_up(struct guess *guess, const struct tally *tallies, uint32_t count)
{
    uint32_t held = 0;
    guess->matches = true;
    for (const struct tally *tally = tallies; tally < tallies + count; tally++) {
        held += tally->held;
        guess->in_place += tally->in_place;
        guess->matches &= tally->held < KEYS_TO_JUDGE_A_SERVER || 2 * tally->in_place > tally->held;
    }
    guess->matches &= guess->in_place >= GUESS_MATCH_RATE * held;
}

static bool score(const struct search *search, struct guess *guess)
{
    const struct sample *sample = search->sample;
    uint32_t count = search->hints->server_count;
    if (placement_check(&guess->options, guess->members, count).severity == PLACEMENT_ERROR)
        return false;
    struct placement *placement = placement_create(&guess->options, guess->members, count);
    struct tally *tallies = memory_zeroed(count, sizeof *tallies);
    const struct placement_member *servers = search->hints->fleets[0];
    for (uint32_t i = 0; i < sample->count; i++) {
        uint32_t holder = sample->keys[i].holder;
        search->homes[i] = placement_home(placement, sample->keys[i].key);
        tallies[holder].in_place +=
            address_equals(&guess->members[search->homes[i]].address, &servers[holder].address);
        tallies[holder].held++;
    }
    add_up(guess, tallies, count);
    free(tallies);
    placement_free(placement);
    return true;
}

struct guess guess_from_blueprint(const struct blueprint *blueprint, const struct sample *sample)
{
    struct guess guess = {.options = blueprint->options, .members = blueprint->members};
    struct tally *tallies = memory_zeroed(blueprint->count, sizeof *tallies);
    for (const struct sampled_key *key = sample->keys; key < sample->keys + sample->count; key++) {
        tallies[key->holder].in_place += blueprint_keeps_on(blueprint, key->key, key->holder);
        tallies[key->holder].held++;
    }
    add_up(&guess, tallies, blueprint->count);
    free(tallies);
    return guess;
}

/* Where a key's home follows from a server's place in the list or from its name, the operator need
 * not know which server had which: give each entry the address that holds most of its keys.
 * Returns false unless that is another order of the same addresses. */
static bool readdress(const struct search *search, struct placement_member *members)
{
    uint32_t count = search->hints->server_count;
    struct vote {
        uint32_t holder, lead;
        bool claimed;
    } *votes = memory_zeroed(count, sizeof *votes);
    for (uint32_t i = 0; i < search->sample->count; i++) { /* Boyer and Moore's majority vote */
        struct vote *vote = &votes[search->homes[i]];
        if (vote->lead == 0)
            vote->holder = search->sample->keys[i].holder;
        vote->lead += vote->holder == search->sample->keys[i].holder ? 1 : UINT32_MAX;
    }
    bool is_order = true, changed = false;
    for (uint32_t i = 0; i < count; i++) {
        is_order &= !votes[votes[i].holder].claimed;
        changed |= votes[i].holder != i;
        votes[votes[i].holder].claimed = true;
        members[i].address = search->hints->fleets[0][votes[i].holder].address;
    }
    free(votes);
    return is_order && changed;
}

static int compare_guesses(const void *left, const void *right)
{
    const struct guess *a = left, *b = right;
    if (a->matches != b->matches)
        return a->matches ? -1 : 1;
    return a->in_place != b->in_place ? (a->in_place > b->in_place ? -1 : 1) : (int)a->rank - (int)b->rank;
}

static void keep_if_better(const struct search *search, struct guess *best, const struct guess *guess)
{
    if (best->members && compare_guesses(guess, best) >= 0)
        return;
    size_t size = search->hints->server_count * sizeof *guess->members;
    struct placement_member *members = memcpy(memory_allocate(size), guess->members, size);
    free(best->members);
    *best = *guess;
    best->members = members;
}

static void try_fleets(const struct search *search, struct guess *best, struct placement_options options)
{
    const struct recipe *recipe = recipe_find(&options);
    uint32_t count = search->hints->server_count;
    struct placement_member *members = memory_zeroed(count, sizeof *members);
    for (size_t fleet = 0; fleet < search->hints->fleet_count; fleet++) {
        memcpy(members, search->hints->fleets[fleet], count * sizeof *members);
        for (uint32_t i = 0; i < count && recipe->size == SIZE_FIXED; i++)
            members[i].weight = 1;
        const struct guess unscored = {options, members, .rank = best->rank};
        struct guess guess = unscored;
        if (!score(search, &guess))
            continue;
        keep_if_better(search, best, &guess);
        /* The clients may have sorted the servers by other names than these. Numbers can give any order. */
        if (recipe->order == ORDER_NATURAL && !members[0].name) {
            for (uint32_t i = 0; i < count; i++)
                members[i].name = search->hints->numbers[i];
            guess = unscored;
            if (!score(search, &guess))
                continue;
            keep_if_better(search, best, &guess);
        }
        bool may_readdress = members[0].name || (recipe->scheme->positional && recipe->order == ORDER_LISTED);
        guess = unscored;
        if (may_readdress && readdress(search, members) && score(search, &guess))
            keep_if_better(search, best, &guess);
    }
    free(members);
}

/* Each loop ends with the NULL that closes its list, which leaves the setting out. */
static void try_settings(const struct search *search, struct guess *best, struct placement_options options)
{
    const char **tag = search->hints->hash_tags;
    do {
        const char **prefix = search->hints->prefixes;
        options.hash_tag = *tag;
        do {
            const char **seed = search->hints->seeds;
            options.unhashed_prefix = *prefix;
            do {
                options.hash_seed = *seed;
                try_fleets(search, best, options);
            } while (*seed++);
        } while (*prefix++);
    } while (*tag++);
}

static void add_guess(const struct search *search, struct guesses *guesses, struct placement_options options)
{
    bool is_usual = options.hash == recipe_find(&options)->hash;
    struct guess best = {.rank = (uint32_t)guesses->count + (is_usual ? 0 : UNUSUAL_HASH_RANK)};
    try_settings(search, &best, options);
    options.hash_stop = search->hints->hash_stop;
    if (options.hash_stop)
        try_settings(search, &best, options);
    if (!best.members)
        return;
    guesses->list = memory_resize(guesses->list, guesses->count + 1, sizeof best);
    guesses->list[guesses->count++] = best;
}

static void try_recipe(const struct search *search, struct guesses *guesses, const struct recipe *recipe)
{
    static const enum key_hash hashes[] = {
#define X(name, spelling) KEY_HASH_##name,
        KEY_HASHES(X)
#undef X
    };
    struct placement_options options = {.profile = recipe->profile,
                                        .distribution = recipe->distribution,
                                        .hash = recipe->hash,
                                        .key_type = recipe->takes_key_type ? KEY_TYPE_STR : KEY_TYPE_UNSET};
    add_guess(search, guesses, options);
    if (recipe->takes_key_type) {
        options.key_type = KEY_TYPE_BYTES;
        add_guess(search, guesses, options);
    }
    for (size_t i = 0; i < COUNT_OF(hashes); i++) {
        options.hash = hashes[i];
        if (options.hash != recipe->hash && recipe_offers_hash(recipe, options.hash))
            add_guess(search, guesses, options);
    }
}

static struct slice common_prefix(const struct sample *sample)
{
    struct slice prefix = sample->keys[0].key;
    prefix.length = strnlen(prefix.data, MIN(prefix.length, PREFIX_MAX));
    for (uint32_t i = 1; i < sample->count; i++)
        while (!slice_starts_with(sample->keys[i].key, prefix))
            prefix.length--;
    return prefix;
}

/* These two clients can leave a prefix out of the hash. If one did, every key starts with it. */
static void try_common_prefixes(const struct search *search, struct guesses *guesses)
{
    struct slice common = common_prefix(search->sample);
    for (size_t length = 1; length <= common.length && !guesses->found_prefix; length++) {
        char *prefix = memory_format("%.*s", (int)length, common.data);
        for (struct guess *guess = guesses->list; guess < guesses->list + guesses->count; guess++) {
            struct placement_options options = guess->options;
            if (options.profile != PROFILE_LIBMEMCACHED && options.profile != PROFILE_PYMEMCACHE)
                continue;
            struct guess best = {.rank = guess->rank};
            options.unhashed_prefix = prefix;
            try_fleets(search, &best, options);
            if (best.matches) {
                keep_if_better(search, guess, &best);
                guesses->found_prefix = prefix;
            }
            free(best.members);
        }
        if (!guesses->found_prefix)
            free(prefix);
    }
}

struct guesses guesses_make(const struct sample *sample, const struct hints *hints)
{
    struct search search = {sample, hints, memory_zeroed(sample->count, sizeof *search.homes)};
    struct guesses guesses = {0};
    for (const struct recipe *recipe = recipes; recipe < recipes + recipe_count; recipe++)
        if (recipe->distribution != DISTRIBUTION_RANDOM)
            try_recipe(&search, &guesses, recipe);
    bool any_matches = false;
    for (size_t i = 0; i < guesses.count; i++)
        any_matches |= guesses.list[i].matches;
    if (!any_matches)
        try_common_prefixes(&search, &guesses);
    if (guesses.list)
        qsort(guesses.list, guesses.count, sizeof *guesses.list, compare_guesses);
    free(search.homes);
    return guesses;
}

void guesses_free(struct guesses *guesses)
{
    for (size_t i = 0; i < guesses->count; i++)
        free(guesses->list[i].members);
    free(guesses->list);
    free(guesses->found_prefix);
}

static bool same_setting(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

/* Only a trial can tell. Over four servers, for one, all the FNV hashes give the same modula. */
bool guess_agrees(const struct guess *a, const struct guess *b, uint32_t server_count)
{
    struct placement *of_a = placement_create(&a->options, a->members, server_count);
    struct placement *of_b = placement_create(&b->options, b->members, server_count);
    bool agrees = a->options.hash_stop == b->options.hash_stop &&
                  same_setting(a->options.hash_tag, b->options.hash_tag) &&
                  same_setting(a->options.unhashed_prefix, b->options.unhashed_prefix);
    for (uint64_t i = 0; i < TRIAL_KEYS && agrees; i++) {
        uint64_t bytes[] = {hash_number(i, 0), hash_number(i, 1)};
        struct slice key = {(char *)bytes, sizeof bytes - i % 8};
        agrees = address_equals(&a->members[placement_home(of_a, key)].address,
                                &b->members[placement_home(of_b, key)].address);
    }
    placement_free(of_a);
    placement_free(of_b);
    return agrees;
}
