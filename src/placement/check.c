/* Everything that can be wrong with a placement's options and members, found without building
 * anything large. The first error wins, and failing that the first warning. */
#include "base/buffer.h"
#include "base/memory.h"
#include "placement/scheme.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    OWN_WEIGHT_MAX = 1000000, /* existing systems take any weight that fits an int */
    POINTS_MAX = 4000000,
    TRIAL_POINTS_MAX = 50000, /* a circle this small is built in a few milliseconds, to measure it */
    STARVED_BELOW = 50,       /* a server is starved below this fraction of its due: 1 in 50 */
};

struct check {
    const struct placement_options *options;
    const struct placement_member *members;
    uint32_t count;
    const struct recipe *recipe;
    char system[96]; /* such as "libmemcached's modula" */
    struct placement_verdict verdict;
};

PRINTF_LIKE(5, 6)
static void report(struct check *check, unsigned severity, const char *setting, uint32_t member,
                   const char *format, ...)
{
    if (severity <= check->verdict.severity)
        return;
    check->verdict = (struct placement_verdict){.severity = severity, .setting = setting, .member = member};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(check->verdict.message, sizeof check->verdict.message, format, arguments);
    va_end(arguments);
}

#define refuse_setting(check, setting, ...) \
    report(check, PLACEMENT_ERROR, setting, PLACEMENT_NONE, __VA_ARGS__)
#define refuse_member(check, member, ...) report(check, PLACEMENT_ERROR, "servers", member, __VA_ARGS__)
#define warn_of_member(check, member, ...) report(check, PLACEMENT_WARNING, "servers", member, __VA_ARGS__)

static bool has_failed(const struct check *check)
{
    return check->verdict.severity == PLACEMENT_ERROR;
}

static void add_choice(struct buffer *choices, const char *choice)
{
    buffer_format(choices, "%s%s", buffer_length(choices) > 0 ? ", " : "it has ", choice);
}

static void refuse_choice(struct check *check, const char *setting, const char *given, struct buffer *choices)
{
    struct slice advice = buffer_length(choices) > 0 ? buffer_bytes(choices) : SLICE("leave the setting out");
    refuse_setting(check, setting, "%s has no %s \"%s\": %.*s", check->system, setting, given,
                   (int)advice.length, advice.data);
    buffer_free(choices);
}

static void refuse_distribution(struct check *check)
{
    const struct placement_options *options = check->options;
    enum profile profile = options->profile ? options->profile : PROFILE_TWEMPROXY;
    const char *given = distribution_name(options->distribution);
    snprintf(check->system, sizeof check->system, "%s", profile_name(profile));
    struct buffer choices = {0};
    for (const struct recipe *recipe = recipes; recipe < recipes + recipe_count; recipe++) {
        if (recipe->profile == profile && recipe->distribution)
            add_choice(&choices, distribution_name(recipe->distribution));
        else if (!recipe->profile && recipe->distribution == options->distribution)
            buffer_format(&choices, "%sfor mcring's own %s, remove compatible_with",
                          buffer_length(&choices) > 0 ? "; " : "", given);
    }
    if (!options->profile)
        buffer_format(&choices, "; for a client's %s, name the client in compatible_with", given);
    refuse_choice(check, "distribution", given, &choices);
}

static void refuse_hash(struct check *check)
{
    struct buffer choices = {0};
#define X(name, spelling)                                   \
    if (recipe_offers_hash(check->recipe, KEY_HASH_##name)) \
        add_choice(&choices, spelling);
    KEY_HASHES(X)
#undef X
    refuse_choice(check, "hash", key_hash_name(check->options->hash), &choices);
}

static void check_options(struct check *check)
{
    const struct placement_options *options = check->options;
    const struct recipe *recipe = check->recipe;
    const char *profile = recipe->profile ? profile_name(recipe->profile) : "mcring";
    const char *distribution = distribution_name(recipe->distribution);
    snprintf(check->system, sizeof check->system, "%s's %s", profile,
             distribution ? distribution : "placement");

    if (options->hash && !recipe_offers_hash(recipe, options->hash))
        refuse_hash(check);
    if (options->hash_tag && recipe->tag != TAG_NOT_EMPTY && recipe->tag != TAG_MAY_BE_EMPTY)
        refuse_setting(check, "hash_tag", "%s has no hash_tag: leave the setting out", profile);
    if (options->hash_tag && strlen(options->hash_tag) != 2)
        refuse_setting(check, "hash_tag", "hash_tag must be two ASCII characters, such as \"{}\"");
    if (options->hash_stop && recipe->tag != TAG_NOT_EMPTY && recipe->tag != TAG_MCROUTER)
        refuse_setting(check, "hash_stop", "%s has no hash_stop: leave the setting out", profile);
    if (options->key_type && !recipe->takes_key_type)
        refuse_setting(check, "key_type", "key_type applies only with compatible_with: pymemcache");
    if (options->hash_seed && !recipe->takes_seed)
        refuse_setting(check, "hash_seed",
                       "hash_seed applies only with compatible_with: memcached-proxy or mcrouter");
    if (options->points && recipe->size != SIZE_POINTS_PER_WEIGHT)
        refuse_setting(check, "points", "points applies only to the distributions ring, chord and kademlia");
    if (options->points > POINTS_MAX)
        refuse_setting(check, "points", "points may be at most %d", POINTS_MAX);
}

static void check_members(struct check *check)
{
    uint32_t weight_max = check->recipe->profile ? INT32_MAX : OWN_WEIGHT_MAX;
    uint64_t total = 0;
    for (uint32_t i = 0; i < check->count; i++) {
        const struct placement_member *member = &check->members[i];
        total += member->weight;
        if (member->weight == 0 || member->weight > weight_max)
            refuse_member(check, i, "server %s has weight %" PRIu32 ": a weight must be from 1 to %" PRIu32,
                          address_format(&member->address).text, member->weight, weight_max);
        if (total > UINT32_MAX)
            refuse_member(check, i, "the weights add up to more than %" PRIu32 ": scale them down",
                          UINT32_MAX);
        if (check->recipe->size == SIZE_FIXED && member->weight != check->members[0].weight)
            warn_of_member(check, i, "%s ignores weights, so every server gets an equal share",
                           check->system);
    }
}

static int compare_texts(const void *left, const void *right, void *context)
{
    char **texts = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = strcmp(texts[a], texts[b]);
    return order != 0 ? order : a < b ? -1 : 1;
}

/* The first member whose text an earlier one has too, or PLACEMENT_NONE. */
static uint32_t find_repeat(char **texts, uint32_t count)
{
    uint32_t *sorted = memory_zeroed(count, sizeof *sorted), repeat = PLACEMENT_NONE;
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = i;
    qsort_r(sorted, count, sizeof *sorted, compare_texts, texts);
    for (uint32_t i = 1; i < count; i++)
        if (strcmp(texts[sorted[i - 1]], texts[sorted[i]]) == 0)
            repeat = MIN(repeat, sorted[i]);
    free(sorted);
    return repeat;
}

static void check_repeats(struct check *check)
{
    char **labels = memory_zeroed(check->count, sizeof *labels);
    char **addresses = memory_zeroed(check->count, sizeof *addresses);
    for (uint32_t i = 0; i < check->count; i++) {
        labels[i] = recipe_label(check->recipe, &check->members[i]);
        addresses[i] = memory_copy_string(address_format(&check->members[i].address).text);
    }
    uint32_t repeat = find_repeat(labels, check->count);
    if (repeat != PLACEMENT_NONE && check->members[repeat].name)
        refuse_member(check, repeat, "duplicate server name \"%.200s\": each needs its own", labels[repeat]);
    else if (repeat != PLACEMENT_NONE)
        refuse_member(check, repeat, "duplicate server %s: remove one, or give each a name of its own",
                      addresses[repeat]);
    /* twemproxy allows this, and fleets use it to set names aside for servers still to come. */
    repeat = find_repeat(addresses, check->count);
    if (repeat != PLACEMENT_NONE)
        warn_of_member(check, repeat,
                       "server %s is listed under several names, so it may stand in for itself",
                       addresses[repeat]);
    for (uint32_t i = 0; i < check->count; i++) {
        free(labels[i]);
        free(addresses[i]);
    }
    free(labels);
    free(addresses);
}

static void check_spymemcached_labels(struct check *check)
{
    struct endpoint endpoint;
    for (uint32_t i = 0; i < check->count; i++) {
        const struct address *address = &check->members[i].address;
        if (check->members[i].name || (address_literal(address, &endpoint) && !strchr(address->host, ':')))
            continue;
        warn_of_member(check, i,
                       "spymemcached places %s by the text that Java prints for its address: "
                       "give that as its name, in the form host/10.0.0.1:%u",
                       address_format(address).text, address->port);
        return;
    }
}

static void check_shares(struct check *check, const uint64_t *sizes, uint64_t total)
{
    struct placement *trial = placement_create(check->options, check->members, check->count);
    double *shares = memory_zeroed(check->count, sizeof *shares);
    placement_shares(trial, shares);
    for (uint32_t i = 0; i < check->count; i++) {
        double due = (double)sizes[i] / (double)total;
        if (shares[i] * STARVED_BELOW < due)
            warn_of_member(check, i, "%s starves server %s: it gets %.2g%% of the keys instead of %.2g%%",
                           check->system, address_format(&check->members[i].address).text, 100 * shares[i],
                           100 * due);
    }
    free(shares);
    placement_free(trial);
}

static void check_sizes(struct check *check)
{
    const struct recipe *recipe = check->recipe;
    uint64_t *sizes = recipe_sizes(recipe, check->options, check->members, check->count), total = 0;
    for (uint32_t i = 0; i < check->count; i++) {
        total += sizes[i];
        if (sizes[i] == 0)
            warn_of_member(check, i, "server %s gets no keys: its weight is too small beside the others",
                           address_format(&check->members[i].address).text);
    }
    if (recipe->points && total > POINTS_MAX)
        refuse_setting(check, check->options->points ? "points" : "servers",
                       "these weights make %" PRIu64
                       " points, and the limit is %d: lower the weights or `points`",
                       total, POINTS_MAX);
    bool points_are_wider = recipe->points == POINTS_MD5_WORDS || recipe->points == POINTS_SHA1;
    if (check->options->hash == KEY_HASH_CRC32 && points_are_wider && check->count > 1)
        report(check, PLACEMENT_WARNING, "hash", PLACEMENT_NONE,
               "hash crc32 has only 15 bits, so %s sends nearly every key to one server and starves the rest",
               check->system);
    if (check->verdict.severity == PLACEMENT_FINE && (!recipe->points || total <= TRIAL_POINTS_MAX))
        check_shares(check, sizes, total);
    free(sizes);
}

struct placement_verdict placement_check(const struct placement_options *options,
                                         const struct placement_member *members, uint32_t count)
{
    struct check check = {options, members, count, recipe_find(options), .verdict.member = PLACEMENT_NONE};
    if (!check.recipe) {
        refuse_distribution(&check);
        return check.verdict;
    }
    check_options(&check);
    if (count > PLACEMENT_MEMBERS_MAX)
        refuse_setting(&check, "servers", "a pool may have at most %d servers", PLACEMENT_MEMBERS_MAX);
    if (count == 0 || has_failed(&check))
        return check.verdict;
    check_members(&check);
    if (!has_failed(&check))
        check_repeats(&check);
    if (options->profile == PROFILE_SPYMEMCACHED && check.recipe->points)
        check_spymemcached_labels(&check);
    if (!has_failed(&check))
        check_sizes(&check);
    return check.verdict;
}
