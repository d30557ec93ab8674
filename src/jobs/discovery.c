#include "jobs/discovery.h"

#include "base/memory.h"

#include <stdlib.h>

struct search {
    struct resolver *resolver;
    const struct pool_config *settings;
    const struct layout *present;
    struct member_list list;
};

static bool is_in_use(const struct layout *layout, const struct address *address,
                      const struct endpoint *endpoint)
{
    for (uint32_t i = 0; layout && i < layout->member_count; i++)
        if (address_equals(&layout->members[i].placed.address, address))
            return endpoint_compare(&layout->members[i].endpoint, endpoint) == 0;
    return false;
}

static struct endpoint endpoint_for(const struct search *search, const struct address *address, bool absolute)
{
    struct endpoint chosen = {0}, candidate;
    if (address_literal(address, &candidate))
        return candidate;
    char *name = memory_format("%s%s", address->host, absolute ? "." : "");
    struct dns_records records =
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
    struct member_list *list = &search->list;
    struct endpoint endpoint = endpoint_for(search, &member->address, absolute);
    list->members = memory_resize(list->members, list->count + 1, sizeof *list->members);
    list->members[list->count++] = (struct layout_member){
        *member, endpoint, layout_server_id(&member->address, &endpoint), layout_zone(zone)};
}

static bool is_listed(const struct search *search, const struct address *address, uint32_t earlier)
{
    for (uint32_t i = 0; i < earlier; i++)
        if (address_equals(&search->list.members[i].placed.address, address))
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
    struct dns_records records =
        resolver_lookup(search->resolver, services ? QUESTION_SERVICES : QUESTION_ADDRESSES,
                        entry->member.address.host, search->settings->dns_interval);
    uint32_t earlier = search->list.count;
    for (size_t i = 0; i < records.count; i++) {
        struct placement_member member = entry->member;
        member.address = records.list[i];
        if (!services)
            member.address.port = entry->member.address.port;
        if (!is_listed(search, &member.address, earlier))
            add(search, &member, entry->zone, services);
    }
}

struct member_list discovery_members(struct resolver *resolver, const struct pool_config *settings,
                                     const struct layout *present)
{
    struct search search = {.resolver = resolver, .settings = settings, .present = present};
    for (uint32_t i = 0; i < settings->server_count; i++) {
        if (settings->servers[i].discovery == DISCOVERY_NONE)
            add(&search, &settings->servers[i].member, settings->servers[i].zone, false);
        else
            add_discovered(&search, &settings->servers[i]);
    }
    return search.list;
}

bool member_list_matches(const struct member_list *list, const struct layout *layout)
{
    for (uint32_t i = 0; list->count == layout->member_count && i < list->count; i++)
        if (!address_equals(&list->members[i].placed.address, &layout->members[i].placed.address) ||
            list->members[i].server_id != layout->members[i].server_id)
            return false;
    return list->count == layout->member_count;
}
