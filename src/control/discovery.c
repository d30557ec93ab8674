#include "control/discovery.h"

#include "base/memory.h"

#include <stdlib.h>

struct search {
    struct resolver *resolver;
    const struct pool_config *settings;
    const struct layout *present;
    struct roll roll;
};

static bool is_in_use(const struct layout *layout, const struct address *address,
                      const struct endpoint *endpoint)
{
    for (uint32_t i = 0; layout && i < layout->count; i++)
        if (address_equals(&layout->members[i].address, address))
            return endpoint_compare(&layout->endpoints[i], endpoint) == 0;
    return false;
}

static struct endpoint endpoint_for(const struct search *search, const struct address *address, bool absolute)
{
    struct endpoint chosen = {0}, candidate;
    if (address_literal(address, &candidate))
        return candidate;
    char *name = memory_format("%s%s", address->host, absolute ? "." : "");
    struct records records =
        resolver_lookup(search->resolver, QUESTION_HOST, name, search->settings->dns_interval);
    free(name);
    for (size_t i = 0; i < records.count; i++) {
        struct address literal = records.list[i];
        literal.port = address->port;
        if (address_literal(&literal, &candidate) &&
            (i == 0 || is_in_use(search->present, address, &candidate)))
            chosen = candidate;
    }
    return chosen;
}

static void add(struct search *search, const struct placement_member *member, const char *zone, bool absolute)
{
    struct roll *roll = &search->roll;
    roll->members = memory_resize(roll->members, roll->count + 1, sizeof *roll->members);
    roll->endpoints = memory_resize(roll->endpoints, roll->count + 1, sizeof *roll->endpoints);
    roll->zones = memory_resize(roll->zones, roll->count + 1, sizeof *roll->zones);
    roll->members[roll->count] = *member;
    roll->zones[roll->count] = zone;
    roll->endpoints[roll->count++] = endpoint_for(search, &member->address, absolute);
}

static bool is_listed(const struct search *search, const struct address *address, uint32_t earlier)
{
    for (uint32_t i = 0; i < earlier; i++)
        if (address_equals(&search->roll.members[i].address, address))
            return true;
    for (uint32_t i = 0; i < search->settings->server_count; i++) {
        const struct server_config *entry = &search->settings->servers[i];
        if (entry->discovery == DISCOVERY_NONE && address_equals(&entry->member.address, address))
            return true;
    }
    return false;
}

/* An SRV record's weight and priority are not used: Kubernetes changes the weights with the number of
 * pods, which would move keys between the ones that stay. */
static void add_discovered(struct search *search, const struct server_config *entry)
{
    bool services = entry->discovery == DISCOVERY_DNS_SRV;
    struct records records =
        resolver_lookup(search->resolver, services ? QUESTION_SERVICES : QUESTION_ADDRESSES,
                        entry->member.address.host, search->settings->dns_interval);
    uint32_t earlier = search->roll.count;
    for (size_t i = 0; i < records.count; i++) {
        struct placement_member member = entry->member;
        member.address = records.list[i];
        if (!services)
            member.address.port = entry->member.address.port;
        if (!is_listed(search, &member.address, earlier))
            add(search, &member, entry->zone, services);
    }
}

struct roll discovery_roll(struct resolver *resolver, const struct pool_config *settings,
                           const struct layout *present)
{
    struct search search = {.resolver = resolver, .settings = settings, .present = present};
    for (uint32_t i = 0; i < settings->server_count; i++) {
        if (settings->servers[i].discovery == DISCOVERY_NONE)
            add(&search, &settings->servers[i].member, settings->servers[i].zone, false);
        else
            add_discovered(&search, &settings->servers[i]);
    }
    return search.roll;
}

bool roll_matches(const struct roll *roll, const struct layout *layout)
{
    for (uint32_t i = 0; roll->count == layout->count && i < roll->count; i++)
        if (!address_equals(&roll->members[i].address, &layout->members[i].address) ||
            endpoint_compare(&roll->endpoints[i], &layout->endpoints[i]) != 0)
            return false;
    return roll->count == layout->count;
}

void roll_free(struct roll *roll)
{
    free(roll->members);
    free(roll->endpoints);
    free(roll->zones);
}
