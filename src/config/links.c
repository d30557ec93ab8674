#include "config/links.h"

#include "base/memory.h"
#include "config/likeness.h"
#include "config/pool.h"
#include "config/routes.h"
#include "config/spelling.h"
#include "protocol/key.h"

#include <stdlib.h>

struct linker {
    struct config *config;
    const struct node_entry *sources;
    struct report *report;
    struct visit {
        enum { UNSEEN, ENTERED, LEFT } state;
        bool has_aliases; /* here or further on, one stored key goes by several names */
    } * visits;
    uint32_t *order, ordered; /* each pool comes after all that it leads to */
};

static const struct pool_config *link_to(const struct linker *linker, const char *name, uint32_t line)
{
    const struct config *config = linker->config;
    struct pool_config *end = config->pools + config->pool_count;
    for (struct pool_config *pool = config->pools; pool < end; pool++) {
        if (strcmp(pool->name, name) == 0) {
            pool->is_linked_to = true;
            return pool;
        }
    }
    struct suggestion suggestion = {.typed = name};
    for (uint32_t i = 0; linker->report->errors.count < REPORT_LINES_MAX && i < config->pool_count; i++)
        spelling_offer(&suggestion, config->pools[i].name);
    if (suggestion.best)
        report_error(linker->report, line, "there is no pool " QUOTED " (did you mean " QUOTED "?)", name,
                     suggestion.best);
    else
        report_error(linker->report, line, "there is no pool " QUOTED, name);
    return NULL;
}

static bool share_a_server(const struct pool_config *a, const struct pool_config *b)
{
    for (uint32_t i = 0; i < a->server_count + a->spare_count; i++)
        for (uint32_t j = 0; j < b->server_count + b->spare_count; j++)
            if (address_equals(&a->servers[i].member.address, &b->servers[j].member.address))
                return true;
    return false;
}

static void link_pool(const struct linker *linker, struct pool_config *pool)
{
    for (struct route_config *route = pool->routes; route < pool->routes + pool->route_count; route++)
        route->pool = link_to(linker, route->pool_name, route->line);
    uint32_t line = pool_config_line(&linker->sources[pool->index], "shadow");
    const struct pool_config *shadow = pool->shadow.pool =
        pool->shadow.pool_name ? link_to(linker, pool->shadow.pool_name, line) : NULL;
    if (shadow && (shadow->route_count > 0 || shadow->shadow.pool_name))
        report_error(linker->report, line, "pool " QUOTED " has routes or a shadow, so it cannot be a shadow",
                     shadow->name);
    else if (shadow && share_a_server(pool, shadow))
        report_error(linker->report, line,
                     "pool " QUOTED " cannot be the shadow, since a server of both would get writes twice",
                     shadow->name);
}

static void put_in_order(struct linker *linker, const struct pool_config *pool)
{
    if (!pool || linker->visits[pool->index].state != UNSEEN)
        return;
    linker->visits[pool->index].state = ENTERED;
    for (const struct route_config *route = pool->routes; route < pool->routes + pool->route_count; route++) {
        linker->report->pool = pool->name;
        if (linker->visits[route->pool->index].state == ENTERED)
            report_error(linker->report, route->line,
                         "the route to pool " QUOTED " makes a cycle: it leads back to this pool",
                         route->pool->name);
        put_in_order(linker, route->pool);
    }
    put_in_order(linker, pool->shadow.pool);
    uint32_t *deciding = &linker->config->pools[pool->index].deciding_length;
    for (const struct route_config *route = pool->routes; route < pool->routes + pool->route_count; route++)
        *deciding = MAX(*deciding, MAX(route->length, route->stripped + route->pool->deciding_length));
    linker->visits[pool->index].state = LEFT;
    linker->order[linker->ordered++] = pool->index;
}

/* Keys come from one pool to another, and lose `more` on the way. */
static void pass_on(const struct linker *linker, const struct pool_config *from, uint32_t to,
                    struct slice more)
{
    struct pool_config *pool = &linker->config->pools[to];
    char room[KEY_MAX];
    if (!from->stripped.data || from->stripped.length + more.length > KEY_MAX)
        return;
    struct slice stripped = slice_between(room, slice_write(slice_write(room, from->stripped), more));
    if (!pool->stripped.data)
        pool->stripped = (struct slice){arena_copy(&linker->config->storage, stripped), stripped.length};
    linker->visits[to].has_aliases |=
        linker->visits[from->index].has_aliases || !slice_equals(pool->stripped, stripped);
}

struct holding {
    const struct address *address;
    const struct pool_config *pool;
};

static int compare_holdings(const void *first, const void *second)
{
    const struct address *a = ((const struct holding *)first)->address,
                         *b = ((const struct holding *)second)->address;
    return a->port != b->port ? a->port - b->port : strcmp(a->host, b->host);
}

/* Pools that have a server in common store their keys side by side. */
static void find_aliases_on_servers(const struct linker *linker)
{
    size_t count = 0;
    for (uint32_t i = 0; i < linker->ordered; i++)
        count += linker->config->pools[i].server_count + linker->config->pools[i].spare_count;
    struct holding *holdings = memory_zeroed(count, sizeof *holdings);
    count = 0;
    for (const struct pool_config *pool = linker->config->pools;
         pool < linker->config->pools + linker->ordered; pool++)
        for (uint32_t i = 0; pool->stripped.data && i < pool->server_count + pool->spare_count; i++)
            holdings[count++] = (struct holding){&pool->servers[i].member.address, pool};
    qsort(holdings, count, sizeof *holdings, compare_holdings);
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool differ = false;
        for (; end < count && compare_holdings(&holdings[first], &holdings[end]) == 0; end++)
            differ |= !slice_equals(holdings[first].pool->stripped, holdings[end].pool->stripped);
        for (size_t i = first; i < end; i++)
            linker->visits[holdings[i].pool->index].has_aliases |= differ;
    }
    free(holdings);
}

static void find_aliases(const struct linker *linker)
{
    struct pool_config *pools = linker->config->pools;
    for (uint32_t i = 0; i < linker->ordered; i++)
        if (pools[i].listens)
            pools[i].stripped = SLICE("");
    for (uint32_t i = linker->ordered; i-- > 0;) {
        const struct pool_config *pool = &pools[linker->order[i]];
        for (const struct route_config *route = pool->routes; route < pool->routes + pool->route_count;
             route++)
            pass_on(linker, pool, route->pool->index, (struct slice){route->prefix, route->stripped});
        if (pool->shadow.pool)
            pass_on(linker, pool, pool->shadow.pool->index, SLICE(""));
    }
    find_aliases_on_servers(linker);
    for (uint32_t i = 0; i < linker->ordered; i++) {
        const struct pool_config *pool = &pools[linker->order[i]];
        bool *has_aliases = &linker->visits[pool->index].has_aliases;
        for (uint32_t j = 0; j < pool->route_count; j++)
            *has_aliases |= linker->visits[pool->routes[j].pool->index].has_aliases;
        *has_aliases |= pool->shadow.pool && linker->visits[pool->shadow.pool->index].has_aliases;
    }
}

/* With "shop:" stripped, the key "shop:blog:1" would be another tenant's "blog:1". */
static void check_tenant(const struct linker *linker, const struct pool_config *pool,
                         const struct rights *rights)
{
    if (!rights->tree || pool->route_count == 0)
        return;
    struct reached *reached = routes_reach(linker->config, pool, rights);
    for (uint32_t i = 0; i < linker->config->pool_count; i++)
        if (reached[i].stripped_by && linker->visits[i].has_aliases)
            report_error(linker->report, rights->line,
                         "allowed_prefixes would not confine this tenant: the route on line %u strips " QUOTED
                         ", and pool " QUOTED " also gets keys in another way. Give the route servers of its "
                         "own, or do not strip",
                         reached[i].stripped_by->line, reached[i].stripped_by->prefix,
                         linker->config->pools[i].name);
    free(reached);
}

/* Two such pools would take each other for another proxy, and so neither would fail over. */
static void check_spares(const struct linker *linker, const struct pool_config *pool)
{
    for (const struct pool_config *other = linker->config->pools; other < pool; other++) {
        if (!pool->stale_protection || !other->stale_protection || likeness_of_spares(pool, other) ||
            !likeness_of_placement(pool, other))
            continue;
        report_error(linker->report, pool_config_line(&linker->sources[pool->index], "servers"),
                     "pool " QUOTED
                     " has the same servers and placement, so both need the same spare_servers",
                     other->name);
        return;
    }
}

static void check_use(const struct linker *linker, const struct pool_config *pool, bool any_listens)
{
    const struct node_entry *source = &linker->sources[pool->index];
    if (!any_listens)
        report_error(linker->report, source->line,
                     "listen is missing: add a line such as \"listen: 127.0.0.1:11211\"");
    else if (!pool->listens && !pool->is_linked_to)
        report_warning(linker->report, source->line,
                       "listen is missing, and no route or shadow names this pool, so it gets no requests");
    if (pool->server_count > 0 && prefixes_find(pool->route_tree, SLICE("")))
        report_warning(linker->report, pool_config_line(source, "servers"),
                       "servers get no requests, since the route for \"\" takes every key");
    if (pool->server_count == 0 && pool->track_hot_keys)
        report_warning(
            linker->report, pool_config_line(source, "track_hot_keys"),
            "track_hot_keys does nothing in a pool with only routes: set it in the pools that they lead to");
    check_spares(linker, pool);
    check_tenant(linker, pool, &pool->rights);
    for (uint32_t i = 0; i < pool->user_count; i++)
        if (pool->users[i].rights.tree != pool->rights.tree)
            check_tenant(linker, pool, &pool->users[i].rights);
}

void links_make(struct config *config, const struct node_entry *sources, struct report *report)
{
    uint32_t count = config->pool_count;
    struct linker linker = {config,
                            sources,
                            report,
                            memory_zeroed(count, sizeof(struct visit)),
                            memory_zeroed(count, sizeof(uint32_t)),
                            0};
    bool any_listens = false;
    for (uint32_t i = 0; i < count; i++)
        config->pools[i].index = i;
    for (uint32_t i = 0; i < count; i++) {
        report->pool = config->pools[i].name;
        any_listens |= config->pools[i].listens;
        link_pool(&linker, &config->pools[i]);
    }
    for (uint32_t i = 0; report->errors.count == 0 && i < count; i++)
        put_in_order(&linker, &config->pools[i]);
    bool is_sound = report->errors.count == 0;
    if (is_sound)
        find_aliases(&linker);
    for (uint32_t i = 0; is_sound && i < count; i++) {
        report->pool = config->pools[i].name;
        check_use(&linker, &config->pools[i], any_listens);
    }
    report->pool = NULL;
    free(linker.visits);
    free(linker.order);
}
