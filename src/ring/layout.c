#include "ring/layout.h"

#include "base/memory.h"
#include "placement/spares.h"

#include <stdlib.h>
#include <xxhash.h>

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text, strlen(text), seed);
}

uint64_t layout_server_id(const struct address *address, const struct endpoint *endpoint)
{
    struct address literal = endpoint->length > 0 ? endpoint_address(endpoint) : *address;
    return hash_text(address_format(&literal).text, 0);
}

uint64_t layout_zone(const char *name)
{
    return name ? hash_text(name, 0) | 1 : 0;
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

/* Returns how many are left. */
static uint32_t sort_distinct(uint64_t *numbers, uint32_t count)
{
    uint32_t kept = 0;
    qsort(numbers, count, sizeof *numbers, compare_numbers);
    for (uint32_t i = 0; i < count; i++)
        if (kept == 0 || numbers[i] != numbers[kept - 1])
            numbers[kept++] = numbers[i];
    return kept;
}

uint32_t layout_find(const struct layout *layout, uint64_t server_id)
{
    const uint64_t *found =
        bsearch(&server_id, layout->server_ids, layout->server_count, sizeof server_id, compare_numbers);
    return found ? (uint32_t)(found - layout->server_ids) : PLACEMENT_NONE;
}

static void number_servers(struct layout *layout)
{
    for (uint32_t i = 0; i < layout->member_count; i++)
        layout->server_ids[i] = layout->members[i].server_id;
    layout->server_count = sort_distinct(layout->server_ids, layout->member_count);
    for (uint32_t i = 0; i < layout->member_count; i++)
        layout->server_of[i] = layout_find(layout, layout->members[i].server_id);
}

static uint32_t count_zones(const struct layout *layout)
{
    uint64_t *zones = memory_zeroed(layout->member_count, sizeof *zones);
    for (uint32_t i = 0; i < layout->member_count; i++)
        zones[i] = layout->members[i].zone ? layout->members[i].zone : 2 * (uint64_t)i; /* a hash is odd */
    uint32_t count = sort_distinct(zones, layout->member_count);
    free(zones);
    return count;
}

/* Records and the state file hold both numbers, so how they are worked out must never change. */
static void identify(struct layout *layout)
{
    layout->fingerprint = placement_fingerprint(layout->placement) + layout->replicas - 1;
    uint32_t placed = layout->member_count - layout->spare_count;
    for (uint32_t i = 0; i < layout->spare_count; i++) {
        const struct layout_member *spare = &layout->members[placed + i];
        layout->spare_seeds[i] = spare_seed(&spare->placed);
        layout->id += XXH3_64bits_withSeed((uint64_t[]){spare->server_id, spare->zone}, 2 * sizeof(uint64_t),
                                           layout->spare_seeds[i]);
    }
    for (uint32_t i = 0; i < placed; i++) {
        const char *label = placement_label(layout->placement, i);
        if (layout->members[i].zone != 0)
            layout->fingerprint += hash_text(label, layout->members[i].zone);
        layout->id += hash_text(label, layout->members[i].server_id);
    }
    layout->id += layout->fingerprint;
}

static const char *copy_if_set(const char *text)
{
    return text ? memory_copy_string(text) : NULL;
}

struct layout *layout_create(const struct placement_options *options, uint32_t replicas,
                             const struct layout_member *members, uint32_t count,
                             struct placement_verdict *verdict)
{
    struct placement_member *placed = memory_zeroed(count, sizeof *placed);
    uint32_t placed_count = 0;
    for (; placed_count < count && !members[placed_count].is_spare; placed_count++)
        placed[placed_count] = members[placed_count].placed;
    *verdict = placement_check(options, placed, placed_count);
    bool usable = verdict->severity != PLACEMENT_ERROR;
    struct placement *placement =
        usable && count > 0 ? placement_create(options, placed, placed_count) : NULL;
    free(placed);
    if (!usable)
        return NULL;

    struct layout *layout = memory_allocate(sizeof *layout);
    *layout = (struct layout){
        .placement = placement,
        .server_of = memory_zeroed(count, sizeof *layout->server_of),
        .member_count = count,
        .replicas = replicas,
        .spare_count = count - placed_count,
        .spare_seeds = memory_zeroed(count - placed_count, sizeof *layout->spare_seeds),
        .server_ids = memory_zeroed(count, sizeof *layout->server_ids),
        .members = memory_zeroed(count, sizeof *layout->members),
        .shares = memory_zeroed(count, sizeof *layout->shares),
        .options = *options,
        .references = 1,
    };
    layout->options.hash_tag = copy_if_set(options->hash_tag);
    layout->options.unhashed_prefix = copy_if_set(options->unhashed_prefix);
    layout->options.hash_seed = copy_if_set(options->hash_seed);
    for (uint32_t i = 0; i < count; i++) {
        layout->members[i] = members[i];
        layout->members[i].placed.name = copy_if_set(members[i].placed.name);
        layout->members[i].zone = replicas > 1 ? members[i].zone : 0;
    }
    number_servers(layout);
    layout->zone_count = count_zones(layout);
    if (placement) {
        placement_shares(placement, layout->shares);
        identify(layout);
    }
    return layout;
}

struct layout *layout_retain(struct layout *layout)
{
    if (layout)
        layout->references++;
    return layout;
}

void layout_release(struct layout *layout)
{
    if (!layout || --layout->references > 0)
        return;
    for (uint32_t i = 0; i < layout->member_count; i++)
        free((char *)layout->members[i].placed.name);
    placement_free(layout->placement);
    free((char *)layout->options.hash_tag);
    free((char *)layout->options.unhashed_prefix);
    free((char *)layout->options.hash_seed);
    free(layout->server_of);
    free(layout->server_ids);
    free(layout->shares);
    free(layout->spare_seeds);
    free(layout->members);
    free(layout);
}

struct choice {
    const struct layout *layout;
    layout_filter *takes;
    void *context;
    struct server_list chosen, reserves; /* a reserve's zone has a chosen server already */
    uint64_t zones[REPLICAS_MAX];
};

static bool has_zone(const struct choice *choice, uint64_t zone)
{
    for (uint32_t i = 0; zone != 0 && i < choice->chosen.count; i++)
        if (choice->zones[i] == zone)
            return true;
    return false;
}

/* Returns true once no later member could change the outcome. */
static bool consider(void *context, uint32_t member)
{
    struct choice *choice = context;
    const struct layout *layout = choice->layout;
    uint32_t server = layout->server_of[member];
    uint64_t zone = layout->members[member].zone;
    if ((choice->takes && !choice->takes(choice->context, server)) ||
        server_list_has(&choice->chosen, server) || server_list_has(&choice->reserves, server))
        return false;
    if (!has_zone(choice, zone)) {
        choice->zones[choice->chosen.count] = zone;
        choice->chosen.servers[choice->chosen.count++] = server;
    } else if (choice->reserves.count < layout->replicas) {
        choice->reserves.servers[choice->reserves.count++] = server;
    }
    uint32_t chosen = choice->chosen.count;
    return chosen == layout->replicas ||
           (chosen == layout->zone_count && chosen + choice->reserves.count >= layout->replicas);
}

/* Offers the homes, and then the spares. Returns true if that settles it. */
static bool consider_spares(struct choice *choice, struct slice key)
{
    const struct layout *layout = choice->layout;
    struct server_list homes = layout_homes(layout, key);
    uint32_t order[SPARES_MAX];
    for (uint32_t i = 0; i < homes.count; i++) {
        uint32_t member = 0;
        while (layout->server_of[member] != homes.servers[i])
            member++;
        if (consider(choice, member))
            return true;
    }
    spares_order(layout->spare_seeds, layout->spare_count, key, order);
    for (uint32_t i = 0; i < layout->spare_count; i++)
        if (consider(choice, layout->member_count - layout->spare_count + order[i]))
            return true;
    return false;
}

struct server_list layout_choose(const struct layout *layout, struct slice key, layout_filter *takes,
                                 void *context)
{
    struct choice choice = {.layout = layout, .takes = takes, .context = context};
    if (layout->placement && !(takes && layout->spare_count > 0 && consider_spares(&choice, key)))
        placement_first(layout->placement, key, consider, &choice);
    for (uint32_t i = 0; i < choice.reserves.count && choice.chosen.count < layout->replicas; i++)
        choice.chosen.servers[choice.chosen.count++] = choice.reserves.servers[i];
    return choice.chosen;
}

struct server_list layout_homes(const struct layout *layout, struct slice key)
{
    if (layout->replicas > 1 || !layout->placement)
        return layout_choose(layout, key, NULL, NULL);
    return (struct server_list){1, {layout->server_of[placement_home(layout->placement, key)]}};
}

bool layout_is_home(const struct layout *layout, struct slice key, uint64_t server_id)
{
    struct server_list homes = layout_homes(layout, key);
    for (uint32_t i = 0; i < homes.count; i++)
        if (layout->server_ids[homes.servers[i]] == server_id)
            return true;
    return false;
}
