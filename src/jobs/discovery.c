#include "jobs/discovery.h"

#include "base/memory.h"

#include <stdlib.h>

struct search {
    struct discovery *discovery;
    const struct pool_config *settings;
    const struct layout *present;
    struct member_list list;
    uint32_t earlier; /* how many of its members came from the entries before the present one */
};

static bool is_in_use(const struct layout *layout, const struct address *address,
                      const struct endpoint *endpoint)
{
    for (uint32_t i = 0; layout && i < layout->member_count; i++)
        if (address_equals(&layout->members[i].placed.address, address))
            return endpoint_compare(&layout->members[i].endpoint, endpoint) == 0;
    return false;
}

static struct dns_records look_up(const struct search *search, enum question question, const char *name)
{
    return resolver_lookup(search->discovery->resolver, question, name, search->settings->dns_interval);
}

static struct endpoint endpoint_for(const struct search *search, const struct address *address, bool absolute)
{
    struct endpoint chosen = {0}, candidate;
    if (address_literal(address, &candidate))
        return candidate;
    char *name = memory_format("%s%s", address->host, absolute ? "." : "");
    struct dns_records records = look_up(search, QUESTION_HOST, name);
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

static void add(struct search *search, const struct placement_member *member, const char *zone,
                struct endpoint endpoint)
{
    struct member_list *list = &search->list;
    list->members = memory_resize(list->members, list->count + 1, sizeof *list->members);
    list->members[list->count++] = (struct layout_member){
        *member, endpoint, layout_server_id(&member->address, &endpoint), layout_zone(zone), false};
}

static bool is_listed(const struct search *search, const struct address *address)
{
    for (uint32_t i = 0; i < search->earlier; i++)
        if (address_equals(&search->list.members[i].placed.address, address))
            return true;
    for (uint32_t i = 0; i < search->settings->server_count; i++) {
        const struct server_config *entry = &search->settings->servers[i];
        if (entry->discovery == DISCOVERY_NONE && address_equals(&entry->member.address, address))
            return true;
    }
    return false;
}

/* Adds a server that the entry stands for. `known` is where it is, or NULL to look that up. */
static void add_found(struct search *search, const struct server_config *entry, const struct address *address,
                      const struct endpoint *known)
{
    struct placement_member member = {*address, entry->member.weight, NULL};
    bool absolute = entry->discovery == DISCOVERY_DNS_SRV || entry->discovery == DISCOVERY_DNS_SRV_NO_A;
    if (!is_listed(search, address))
        add(search, &member, entry->zone, known ? *known : endpoint_for(search, address, absolute));
}

/* Several SRV records can lead to one server. Grafana's clients count it once for each. */
static void add_target(struct search *search, const struct server_config *entry,
                       const struct address *address)
{
    for (uint32_t i = search->earlier; i < search->list.count; i++) {
        struct placement_member *member = &search->list.members[i].placed;
        if (!address_equals(&member->address, address))
            continue;
        if (search->settings->placement.profile == PROFILE_GRAFANA)
            member->weight += MIN(entry->member.weight, INT32_MAX - member->weight);
        return;
    }
    add_found(search, entry, address, NULL);
}

static void add_addresses(struct search *search, const struct server_config *entry)
{
    struct dns_records records = look_up(search, QUESTION_ADDRESSES, entry->member.address.host);
    for (size_t i = 0; i < records.count; i++) {
        struct address address = records.list[i];
        address.port = entry->member.address.port;
        add_found(search, entry, &address, NULL);
    }
}

static void add_targets_addresses(struct search *search, const struct server_config *entry,
                                  const struct address *target)
{
    char *name = memory_format("%s.", target->host);
    struct dns_records records = look_up(search, QUESTION_ADDRESSES, name);
    free(name);
    for (size_t i = 0; i < records.count; i++) {
        struct address address = records.list[i];
        address.port = target->port;
        add_target(search, entry, &address);
    }
}

/* An SRV record's weight and priority are not used: Kubernetes changes the weights with the number of
 * pods, which would move keys between the ones that stay. */
static void add_services(struct search *search, const struct server_config *entry)
{
    /* To Grafana's clients, dnssrv+ stands for the targets' addresses, and they sort the servers by those. */
    bool by_address =
        entry->discovery == DISCOVERY_DNS_SRV && search->settings->placement.profile == PROFILE_GRAFANA;
    struct dns_records records = look_up(search, QUESTION_SERVICES, entry->member.address.host);
    for (size_t i = 0; i < records.count; i++) {
        struct address target = records.list[i];
        if (entry->member.address.port != 0)
            target.port = entry->member.address.port;
        (by_address ? add_targets_addresses : add_target)(search, entry, &target);
    }
}

static void add_nodes(struct search *search, const struct server_config *entry)
{
    struct node_list list =
        elasticache_lookup(search->discovery->elasticache, &entry->member.address, search->settings);
    for (size_t i = 0; i < list.count; i++) {
        const struct listed_node *node = &list.nodes[i];
        add_found(search, entry, &node->address, node->endpoint.length > 0 ? &node->endpoint : NULL);
    }
}

struct member_list discovery_members(struct discovery *discovery, const struct pool_config *settings,
                                     const struct layout *present)
{
    struct search search = {.discovery = discovery, .settings = settings, .present = present};
    for (uint32_t i = 0; i < settings->server_count; i++) {
        const struct server_config *entry = &settings->servers[i];
        search.earlier = search.list.count;
        switch (entry->discovery) {
        case DISCOVERY_NONE:
            add(&search, &entry->member, entry->zone, endpoint_for(&search, &entry->member.address, false));
            break;
        case DISCOVERY_DNS:
            add_addresses(&search, entry);
            break;
        case DISCOVERY_DNS_SRV:
        case DISCOVERY_DNS_SRV_NO_A:
            add_services(&search, entry);
            break;
        case DISCOVERY_ELASTICACHE:
            add_nodes(&search, entry);
            break;
        }
    }
    for (uint32_t i = 0, placed = search.list.count; placed > 0 && i < settings->spare_count; i++) {
        const struct server_config *entry = &settings->servers[settings->server_count + i];
        add(&search, &entry->member, entry->zone, endpoint_for(&search, &entry->member.address, false));
        search.list.members[search.list.count - 1].is_spare = true;
    }
    return search.list;
}

bool member_list_matches(const struct member_list *list, const struct layout *layout)
{
    for (uint32_t i = 0; list->count == layout->member_count && i < list->count; i++)
        if (!address_equals(&list->members[i].placed.address, &layout->members[i].placed.address) ||
            list->members[i].placed.weight != layout->members[i].placed.weight ||
            list->members[i].is_spare != layout->members[i].is_spare ||
            list->members[i].server_id != layout->members[i].server_id)
            return false;
    return list->count == layout->member_count;
}

bool discovery_init(struct discovery *discovery, struct event_base *base, const struct address *nameserver,
                    void (*on_news)(void *context), void *context)
{
    discovery->resolver = resolver_create(base, RESOLV_CONF_PATH, nameserver, on_news, context);
    discovery->elasticache = elasticache_create(base, discovery->resolver, on_news, context);
    return discovery->resolver != NULL;
}

void discovery_free(struct discovery *discovery)
{
    elasticache_free(discovery->elasticache);
    if (discovery->resolver)
        resolver_free(discovery->resolver);
}

bool discovery_is_settled(const struct discovery *discovery)
{
    return resolver_is_settled(discovery->resolver) && elasticache_is_settled(discovery->elasticache);
}

void discovery_forget_unused(struct discovery *discovery)
{
    resolver_forget_unused(discovery->resolver);
    elasticache_forget_unused(discovery->elasticache);
}
