#include "fleet/layout.h"

#include "base/memory.h"

#include <stdlib.h>
#include <xxhash.h>

static int compare_hashes(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static uint32_t count_zones(const uint64_t *zones, uint32_t count)
{
    uint64_t *sorted = memcpy(memory_zeroed(count, sizeof *zones), zones, count * sizeof *zones);
    qsort(sorted, count, sizeof *sorted, compare_hashes);
    uint32_t distinct = 0;
    for (uint32_t i = 0; i < count; i++)
        distinct += i == 0 || sorted[i] == 0 || sorted[i] != sorted[i - 1];
    free(sorted);
    return distinct;
}

struct layout *layout_create(const struct pool_config *settings, const struct roll *roll)
{
    uint32_t count = roll->count;
    struct layout *layout = memory_allocate(sizeof *layout);
    *layout = (struct layout){
        .placement = count > 0 ? placement_create(&settings->placement, roll->members, count) : NULL,
        .servers = memory_zeroed(count, sizeof(struct server *)),
        .count = count,
        .replicas = settings->replicas,
        .members = memory_zeroed(count, sizeof *layout->members),
        .endpoints = memory_zeroed(count, sizeof *layout->endpoints),
        .shares = memory_zeroed(count, sizeof *layout->shares),
        .zones = memory_zeroed(count, sizeof *layout->zones),
        .absent = memory_zeroed(count, sizeof *layout->absent),
    };
    for (uint32_t i = 0; i < count; i++) {
        const char *name = roll->members[i].name, *zone = roll->zones[i];
        layout->members[i] = roll->members[i];
        layout->members[i].name = name ? memory_copy_string(name) : NULL;
        layout->endpoints[i] = roll->endpoints[i];
        layout->zones[i] = zone && layout->replicas > 1 ? XXH3_64bits(zone, strlen(zone)) | 1 : 0;
    }
    if (layout->placement)
        placement_shares(layout->placement, layout->shares);
    layout->zone_count = count_zones(layout->zones, count);
    return layout;
}

void layout_free(struct layout *layout)
{
    if (!layout)
        return;
    for (uint32_t i = 0; i < layout->count; i++) {
        server_release(layout->servers[i]);
        free((char *)layout->members[i].name);
    }
    if (layout->placement)
        placement_free(layout->placement);
    free(layout->servers);
    free(layout->members);
    free(layout->endpoints);
    free(layout->shares);
    free(layout->zones);
    free(layout->absent);
    free(layout);
}

uint64_t layout_fingerprint(const struct layout *layout)
{
    uint64_t fingerprint = placement_fingerprint(layout->placement) + layout->replicas - 1;
    for (uint32_t i = 0; i < layout->count; i++) {
        const char *label = placement_label(layout->placement, i);
        if (layout->absent[i] || layout->zones[i] != 0)
            fingerprint += XXH3_64bits_withSeed(label, strlen(label), layout->zones[i] + layout->absent[i]);
    }
    return fingerprint;
}

struct choice {
    const struct layout *layout;
    layout_filter *takes;
    const void *context;
    struct lineup chosen, spares; /* a spare's zone has a chosen server already */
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
    struct server *server = layout->servers[member];
    if (layout->absent[member] || (choice->takes && !choice->takes(choice->context, server)) ||
        lineup_has(&choice->chosen, server) || lineup_has(&choice->spares, server))
        return false;
    if (!has_zone(choice, layout->zones[member])) {
        choice->zones[choice->chosen.count] = layout->zones[member];
        lineup_add(&choice->chosen, server);
    } else if (choice->spares.count < layout->replicas) {
        lineup_add(&choice->spares, server);
    }
    uint32_t chosen = choice->chosen.count;
    return chosen == layout->replicas ||
           (chosen == layout->zone_count && chosen + choice->spares.count >= layout->replicas);
}

struct lineup layout_choose(const struct layout *layout, struct slice key, layout_filter *takes,
                            const void *context)
{
    struct choice choice;
    choice.layout = layout;
    choice.takes = takes;
    choice.context = context;
    choice.chosen.count = choice.spares.count = 0;
    if (layout->count > 0)
        placement_first(layout->placement, key, consider, &choice);
    for (uint32_t i = 0; i < choice.spares.count && choice.chosen.count < layout->replicas; i++)
        lineup_add(&choice.chosen, choice.spares.servers[i]);
    return choice.chosen;
}
