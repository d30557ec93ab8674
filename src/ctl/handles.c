#include "ctl/handles.h"

#include "base/memory.h"
#include "config/config.h"
#include "ctl/import_pool.h"

#include <stdarg.h>
#include <stdlib.h>

enum {
    DEPTH_MAX = 64,
    WORK_MAX = 4 << 20,
    WORK_PER_HANDLE = 16,
    SENTENCES_MAX = 100,
    DEFAULT_FAILOVER_TTL = 60
};

/* What a handle stands for. Most are one plan, but "Pool|name" is one for each server. */
struct plans {
    const struct pool_plan **list;
    size_t count;
    bool has_gaps; /* some were refused */
};

static void add_plans(struct handles *handles, json_t *handle, struct plans *plans);

PRINTF_LIKE(3, 0) static void add_sentence(json_t *set, const char *place, const char *format, va_list values)
{
    char sentence[1024];
    int length = snprintf(sentence, sizeof sentence, "%.300s%s", place ? place : "", place ? ": " : "");
    vsnprintf(sentence + length, sizeof sentence - (size_t)length, format, values);
    json_object_set_new_nocheck(set, json_object_size(set) < SENTENCES_MAX ? sentence : "and more",
                                json_null());
}

void *handles_refuse(struct handles *handles, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_sentence(handles->refusals, handles->place, format, values);
    va_end(values);
    return NULL;
}

void handles_note(struct handles *handles, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_sentence(handles->notes, NULL, format, values);
    va_end(values);
}

json_t *handles_keep(struct handles *handles, json_t *value)
{
    json_array_append_new(handles->owned, value);
    return value;
}

bool handles_spend(struct handles *handles, size_t work)
{
    if (handles->work <= WORK_MAX && handles->work + work > WORK_MAX)
        handles_refuse(handles, "the routes are too large once their names are replaced");
    handles->work += work;
    return handles->work <= WORK_MAX;
}

static bool is_among(const char *word, const char *words)
{
    size_t length = strlen(word);
    for (const char *at = words; length > 0 && !strchr(word, ' ') && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

void handles_check_members(struct handles *handles, json_t *object, const char *what, const char *known)
{
    static const char *const reasons[][2] = {
        {" rates max_outstanding failover_limit ", "mcring has no such limit"},
        {" shard_splits bucketize failover_tag ", "it changes keys, or what is hashed"},
        {" slow_warmup ", "mcring warms a server by copying keys to it (warm_up)"},
        {" failover_errors failover_policy tko_tracker ",
         "mcring decides by its probes when and where to fail over"},
        {" enable_lease_pairing ", "mcring has no lease commands"},
        {" key_fraction_range_rv ", "its value is in mcrouter's runtime variables"},
        {" keys_to_shadow requests_fraction ", "mcring shadows all the requests of a share of the keys"},
    };
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (is_among(name, known) || !handles_spend(handles, WORK_PER_HANDLE))
            continue;
        const char *reason = "mcring has no such setting";
        for (size_t i = 0; i < COUNT_OF(reasons); i++)
            reason = is_among(name, reasons[i][0]) ? reasons[i][1] : reason;
        handles_refuse(handles, "%s: \"%s\" cannot be translated: %s", what, name, reason);
    }
}

static bool is_plain(const struct pool_plan *plan)
{
    return plan->goes == TO_ONE_BY_HASH && !plan->fails_over && !plan->shadow;
}

static bool are_reached_alike(const struct pool_plan *a, const struct pool_plan *b)
{
    return a->timeout == b->timeout && a->tls == b->tls && a->keeps_routing_prefix == b->keeps_routing_prefix;
}

bool handles_are_alike(const struct pool_plan *a, const struct pool_plan *b)
{
    if (!a || !b)
        return a == b;
    return are_reached_alike(a, b) && a->goes == b->goes && strcmp(a->salt, b->salt) == 0 &&
           a->max_ttl == b->max_ttl && a->fails_over == b->fails_over && a->stand_in_ttl == b->stand_in_ttl &&
           a->share == b->share && json_equal(a->servers, b->servers) &&
           (a->spares == b->spares || json_equal(a->spares, b->spares)) &&
           handles_are_alike(a->shadow, b->shadow);
}

static struct pool_plan *copy_of(struct handles *handles, const struct pool_plan *plan)
{
    if (!plan)
        return NULL;
    struct pool_plan *copy = arena_zeroed(&handles->storage, 1, sizeof *copy);
    *copy = *plan;
    return copy;
}

static json_t *set_of(struct handles *handles, json_t *servers)
{
    json_t *set = handles_keep(handles, json_object()), *server;
    size_t i;
    json_array_foreach (servers, i, server)
        json_object_set(set, json_string_value(server), server);
    return set;
}

static size_t count_within(json_t *servers, json_t *set)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(servers); i++)
        count += json_object_get(set, json_string_value(json_array_get(servers, i))) != NULL;
    return count;
}

/* The list lasts as long as the handles. */
static struct plans plans_of(struct handles *handles, json_t *handle)
{
    struct plans plans = {0};
    if (handle)
        add_plans(handles, handle, &plans);
    const struct pool_plan **grown = plans.list;
    plans.list = (const struct pool_plan **)arena_zeroed(&handles->storage, plans.count + 1, sizeof(void *));
    for (size_t i = 0; i < plans.count; i++)
        plans.list[i] = grown[i];
    free((void *)grown);
    return plans;
}

static const struct pool_plan *only_plan(struct handles *handles, json_t *handle)
{
    struct plans plans = plans_of(handles, handle);
    if (plans.count == 1 || plans.has_gaps)
        return plans.has_gaps ? NULL : plans.list[0];
    return handles_refuse(handles, "one route is expected where there are %zu", plans.count);
}

/* A route as it is written: an object, or what follows the bar in "Type|child". */
struct route {
    const char *type;
    json_t *body;
    int variant;
};

static json_t *member_or_body(const struct route *route, const char *name)
{
    return json_is_object(route->body) ? json_object_get(route->body, name) : route->body;
}

/* One plan for children that are each a single server. */
static struct pool_plan *join_servers(struct handles *handles, const struct route *route,
                                      struct plans children, const char *otherwise)
{
    if (children.has_gaps || children.count == 0)
        return children.has_gaps ? NULL : handles_refuse(handles, "%s has no children", route->type);
    struct pool_plan *plan = copy_of(handles, children.list[0]);
    if (children.count == 1)
        return plan;
    plan->servers = handles_keep(handles, json_array());
    plan->goes = route->variant;
    for (size_t i = 0; i < children.count; i++) {
        const struct pool_plan *child = children.list[i];
        if (!is_plain(child) || json_array_size(child->servers) != 1)
            return handles_refuse(handles, "%s has children that are not single servers: %s", route->type,
                                  otherwise);
        if (!are_reached_alike(child, plan) || child->max_ttl != plan->max_ttl)
            return handles_refuse(
                handles, "the servers of %s differ in their settings, and a pool has one set", route->type);
        json_array_extend(plan->servers, child->servers);
    }
    return plan;
}

static const struct pool_plan *plan_copies(struct handles *handles, const struct route *route)
{
    return join_servers(handles, route, plans_of(handles, member_or_body(route, "children")),
                        "mcring's replicas would not be where mcrouter put them");
}

static bool are_all_one(json_t *weights, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (json_number_value(json_array_get(weights, i)) != 1)
            return false;
    return true;
}

/* With one server, mcrouter looks at none of this. With all weights 1, WeightedCh3 is Ch3. */
static struct pool_plan *apply_hash(struct handles *handles, struct pool_plan *plan, json_t *hash,
                                    json_t *weights)
{
    const char *function = json_is_string(hash) ? json_string_value(hash) : weights ? "WeightedCh3" : "Ch3";
    size_t count = plan ? json_array_size(plan->servers) : 0;
    if (count <= 1)
        return plan;
    if (hash && !json_is_string(hash) &&
        json_unpack(hash, "{s?s s?s s?o}", "hash_func", &function, "salt", &plan->salt, "weights",
                    &weights) != 0)
        return handles_refuse(handles, "pool %s: hash_func and salt must be strings", plan->name);
    if (strcmp(function, "WeightedCh3") == 0 && !are_all_one(weights, count))
        return handles_refuse(handles, "pool %s: mcring has WeightedCh3 only with all weights 1", plan->name);
    if (!is_among(function, " Ch3 WeightedCh3 "))
        return handles_refuse(handles, "pool %s: mcring has the hash Ch3, and not %s", plan->name, function);
    return plan;
}

static const struct pool_plan *plan_hash(struct handles *handles, const struct route *route)
{
    struct plans children = plans_of(handles, member_or_body(route, "children"));
    if (children.count == 1 || children.has_gaps)
        return children.has_gaps ? NULL : children.list[0];
    return apply_hash(handles,
                      join_servers(handles, route, children, "mcring hashes a key once, to a server"),
                      json_is_object(route->body) ? route->body : NULL, NULL);
}

/* `count` is how many things the index_range counts. */
static struct pool_plan *apply_shadows(struct handles *handles, struct pool_plan *plan, json_t *shadows,
                                       size_t count)
{
    json_t *shadow = json_array_get(shadows, 0), *target;
    json_int_t first = 0, end = 0;
    double from = 0, to = 0;
    if (!shadows || (json_is_array(shadows) && !shadow))
        return plan;
    if (json_array_size(shadows) != 1 || (plan && plan->shadow))
        return handles_refuse(handles,
                              "shadows must be a list of one, since a pool of mcring has one shadow");
    handles_check_members(handles, shadow, "a shadow", " target index_range key_fraction_range ");
    if (json_unpack(shadow, "{so s?[II!] s?[FF!]}", "target", &target, "index_range", &first, &end,
                    "key_fraction_range", &from, &to) != 0 ||
        first < 0 || first > end || from < 0 || from > to || to > 1)
        return handles_refuse(handles, "a shadow needs a target, and ranges of two numbers in order");
    const struct pool_plan *copy = only_plan(handles, target);
    if (!plan || !copy)
        return NULL;
    if (first == end || (size_t)first >= count || (to - from) * SHADOW_WHOLE < 1) {
        handles_note(handles, "the shadow of pool %s is left out, since its ranges select no keys",
                     plan->name);
        return plan;
    }
    if (first > 0 || (size_t)end < count)
        return handles_refuse(
            handles, "pool %s: index_range shadows some of the servers, and mcring shadows all", plan->name);
    if (copy->goes == TO_ANY || copy->shadow || copy->keeps_routing_prefix != plan->keeps_routing_prefix)
        return handles_refuse(handles,
                              "pool %s: its shadow must be a pool with no shadow, and with the same "
                              "keep_routing_prefix",
                              plan->name);
    if (to - from < 1)
        handles_note(handles, "mcring shadows the same share of the keys as mcrouter, but other keys");
    plan->shadow = copy;
    plan->share = to - from;
    return plan;
}

/* SaltedFailoverRoute is the same, and then tries the pool's other servers. */
static const struct pool_plan *plan_pool(struct handles *handles, const struct route *route)
{
    json_t *weights = NULL, *hash = json_object_get(route->body, "hash");
    struct pool_plan *plan = import_pool(handles, member_or_body(route, "pool"), &weights);
    size_t count = plan ? json_array_size(plan->servers) : 0;
    handles_check_members(handles, hash, "hash", " hash_func salt weights tags ");
    plan = apply_shadows(handles, apply_hash(handles, plan, hash, weights),
                         json_object_get(route->body, "shadows"), count);
    if (plan)
        plan->fails_over = route->variant;
    return plan;
}

static const struct pool_plan *plan_shadow(struct handles *handles, const struct route *route)
{
    return apply_shadows(handles,
                         copy_of(handles, only_plan(handles, json_object_get(route->body, "children"))),
                         json_object_get(route->body, "shadows"), 1);
}

/* 0 is for ever. */
static json_int_t shorter(json_int_t a, json_int_t b)
{
    return a == 0 || b == 0 ? a + b : MIN(a, b);
}

static const struct pool_plan *plan_expiry(struct handles *handles, const struct route *route)
{
    const char *action = "set";
    json_int_t ttl;
    struct pool_plan *plan = copy_of(handles, only_plan(handles, json_object_get(route->body, "target")));
    if (json_unpack(route->body, "{sI s?s}", "exptime", &ttl, "action", &action) != 0 ||
        strcmp(action, "min") != 0 || ttl < 0)
        return handles_refuse(handles,
                              "ModifyExptimeRoute: mcring can only cap expiries, as the action \"min\" does");
    if (plan && plan->shadow) {
        struct pool_plan *shadow = copy_of(handles, plan->shadow);
        shadow->max_ttl = shorter(shadow->max_ttl, ttl);
        plan->shadow = shadow;
    }
    if (plan)
        plan->max_ttl = shorter(plan->max_ttl, ttl);
    return plan;
}

/* Later routes over the pool's own servers are mcring's usual failover. Those over others give it spares. */
static const struct pool_plan *fail_over(struct handles *handles, const struct pool_plan *first,
                                         struct plans later, json_int_t ttl)
{
    if (!first || later.has_gaps || later.count == 0)
        return later.has_gaps ? NULL : first;
    if (first->goes != TO_ONE_BY_HASH || first->fails_over)
        return handles_refuse(handles,
                              "mcring fails over from a pool, and not from replicas or another failover");
    struct pool_plan *plan = copy_of(handles, first);
    json_t *own = set_of(handles, first->servers), *others = handles_keep(handles, json_array());
    json_int_t cap = shorter(later.list[0]->max_ttl, ttl);
    for (size_t i = 0; i < later.count; i++) {
        const struct pool_plan *next = later.list[i];
        if (!is_plain(next) || !are_reached_alike(next, first) || shorter(next->max_ttl, ttl) != cap ||
            shorter(cap, first->max_ttl) != cap)
            return handles_refuse(handles,
                                  "pool %s cannot be the spares of %s: they must be plain servers with that "
                                  "pool's settings, and one cap on expiry that is not above its own",
                                  next->name, first->name);
        json_array_extend(others, next->servers);
    }
    size_t shared = count_within(others, own);
    if (shared > 0 && shared < json_array_size(others))
        return handles_refuse(handles,
                              "pool %s fails over to its own servers and to others, and mcring's spares "
                              "are separate",
                              first->name);
    const char *address;
    json_t *spare, *distinct = shared == 0 ? set_of(handles, others) : NULL;
    plan->spares = distinct ? handles_keep(handles, json_array()) : NULL;
    json_object_foreach (distinct, address, spare)
        json_array_append(plan->spares, spare);
    plan->fails_over = true;
    plan->stand_in_ttl = cap;
    return plan;
}

static const struct pool_plan *plan_failover(struct handles *handles, const struct route *route)
{
    struct plans children = plans_of(handles, member_or_body(route, "children"));
    if (children.count == 0)
        return children.has_gaps ? NULL : handles_refuse(handles, "%s has no children", route->type);
    return fail_over(handles, children.list[0],
                     (struct plans){children.list + 1, children.count - 1, children.has_gaps}, 0);
}

static const struct pool_plan *plan_failover_with_expiry(struct handles *handles, const struct route *route)
{
    json_int_t ttl = DEFAULT_FAILOVER_TTL;
    if (json_unpack(route->body, "{s?I}", "failover_exptime", &ttl) != 0)
        return handles_refuse(handles, "%s must be an object, and its failover_exptime a whole number",
                              route->type);
    const struct pool_plan *normal = only_plan(handles, json_object_get(route->body, "normal"));
    return fail_over(handles, normal, plans_of(handles, json_object_get(route->body, "failover")),
                     MAX(ttl, 0));
}

/* The commands that both proxies have. Replication shows in where the first two go. */
static const char *const operations[] = {"set",    "delete",  "get", "gets", "gat",  "gats",  "add",
                                         "append", "prepend", "cas", "incr", "decr", "touch", "replace"};

static bool is_replication(struct handles *handles, const struct pool_plan *const *plans)
{
    const struct pool_plan *set = plans[0], *delete = plans[1];
    if (!set || !delete || set->goes != TO_ALL || delete->goes != TO_ALL)
        return false;
    json_t *all = set_of(handles, set->servers);
    for (size_t i = 1; i < COUNT_OF(operations); i++) {
        const struct pool_plan *plan = plans[i];
        if (plan && (count_within(plan->servers, all) < json_array_size(plan->servers) ||
                     count_within(plan->spares, all) < json_array_size(plan->spares) ||
                     !are_reached_alike(plan, set) || plan->shadow ||
                     (plan->max_ttl != 0 && plan->max_ttl != set->max_ttl)))
            return false;
    }
    return json_equal(set_of(handles, delete->servers), all);
}

static const struct pool_plan *plan_operations(struct handles *handles, const struct route *route)
{
    if (!json_is_object(route->body))
        return only_plan(handles, route->body);
    json_t *policies = json_object_get(route->body, "operation_policies"),
           *usual = json_object_get(route->body, "default_policy");
    handles_check_members(handles, policies, "operation_policies",
                          " set delete get gets gat gats add append prepend cas incr decr touch replace "
                          "lease-get lease-set metaget ");
    const struct pool_plan *plans[COUNT_OF(operations)] = {0}, *any = NULL;
    const struct pool_plan *fallback = usual ? only_plan(handles, usual) : NULL;
    bool has_gaps = usual && !fallback, are_alike = true;
    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        json_t *own = json_object_get(policies, operations[i]);
        plans[i] = own ? only_plan(handles, own) : fallback;
        has_gaps |= own && !plans[i];
        any = any ? any : plans[i];
        are_alike &= handles_are_alike(plans[i], any) && plans[i];
    }
    if (has_gaps || are_alike)
        return has_gaps ? NULL : any;
    if (!is_replication(handles, plans))
        return handles_refuse(handles,
                              "%s treats commands differently. mcring does so only for replicas, where set "
                              "and delete go to all of some servers, and the other commands to any of those",
                              route->type);
    return plans[0];
}

#define COPIES(name, members, goes)                             \
    {                                                           \
        name, plan_copies, " type name children " members, goes \
    }
#define POOL_MEMBERS " type name pool hash shadows asynclog asynclog_name pool_id "

static const struct route_type {
    const char *name;
    const struct pool_plan *(*plan)(struct handles *handles, const struct route *route);
    const char *members;
    int variant;
} route_types[] = {
    {"PoolRoute", plan_pool, POOL_MEMBERS, false},
    {"SaltedFailoverRoute", plan_pool, POOL_MEMBERS, true},
    {"HashRoute", plan_hash, " type name children hash_func salt weights tags ", TO_ONE_BY_HASH},
    {"ShadowRoute", plan_shadow, " type name children shadows ", 0},
    {"ModifyExptimeRoute", plan_expiry, " type name target exptime action ", 0},
    {"FailoverRoute", plan_failover, " type name children ", 0},
    {"FailoverWithExptimeRoute", plan_failover_with_expiry, " type name normal failover failover_exptime ",
     0},
    {"OperationSelectorRoute", plan_operations, " type name default_policy operation_policies ", 0},
    {"PrefixPolicyRoute", plan_operations, " type name default_policy operation_policies ", 0},
    COPIES("AllSyncRoute", "", TO_ALL),
    COPIES("AllFastestRoute", "", TO_ALL),
    COPIES("AllInitialRoute", "", TO_ALL),
    COPIES("AllMajorityRoute", "", TO_ALL),
    COPIES("LatestRoute", "failover_count salt thread_local_failover ", TO_ANY),
    COPIES("RandomRoute", "", TO_ANY),
    COPIES("MissFailoverRoute", "return_best_on_error ", TO_ANY),
};

static const char *why_not(const char *type)
{
    static const char *const reasons[][2] = {
        {" NullRoute DevNullRoute ErrorRoute ", "mcring has no route that answers without a server"},
        {" AllAsyncRoute ", "mcring answers a request only once it has been carried out"},
        {" PrefixSelectorRoute ", "mcrouter takes it only at the top of a route"},
        {" WarmUpRoute MigrateRoute ",
         "mcring moves to new servers by a warm-up or a shadow, so import the route "
         "that is in force now"},
        {" L1L2CacheRoute L1L2SizeSplitRoute McRefillRoute ", "mcring has no second tier"},
        {" ModifyKeyRoute ", "mcring does not rewrite keys, beyond stripping a prefix"},
        {" HostIdRoute ", "its choice depends on the host that mcrouter runs on"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (is_among(type, reasons[i][0]))
            return reasons[i][1];
    return "mcring has no such route, and no handle has that name";
}

static void add_plan(struct handles *handles, struct plans *plans, const struct pool_plan *plan)
{
    if (!plan || !handles_spend(handles, WORK_PER_HANDLE + json_array_size(plan->servers))) {
        plans->has_gaps = true;
        return;
    }
    if ((plans->count & (plans->count - 1)) == 0)
        plans->list = (const struct pool_plan **)memory_resize((void *)plans->list, 2 * plans->count + 1,
                                                               sizeof(void *));
    plans->list[plans->count++] = plan;
}

static void add_servers(struct handles *handles, json_t *pool, struct plans *plans)
{
    json_t *weights;
    const struct pool_plan *whole = import_pool(handles, pool, &weights);
    plans->has_gaps |= !whole;
    for (size_t i = 0; whole && i < json_array_size(whole->servers); i++) {
        struct pool_plan *one = copy_of(handles, whole);
        one->servers = handles_keep(handles, json_pack("[O]", json_array_get(whole->servers, i)));
        add_plan(handles, plans, one);
    }
}

static void add_route(struct handles *handles, const char *type, json_t *body, struct plans *plans)
{
    const struct route_type *found = route_types;
    while (found < route_types + COUNT_OF(route_types) && strcmp(found->name, type) != 0)
        found++;
    if (strcmp(type, "Pool") == 0) {
        add_servers(handles, body, plans);
    } else if (found == route_types + COUNT_OF(route_types)) {
        add_plan(handles, plans, handles_refuse(handles, "%s cannot be translated: %s", type, why_not(type)));
    } else {
        handles_check_members(handles, body, type, found->members);
        add_plan(handles, plans, found->plan(handles, &(struct route){type, body, found->variant}));
    }
}

json_t *handles_look_up(struct handles *handles, json_t *handle)
{
    const char *name = json_string_value(json_is_object(handle) ? json_object_get(handle, "name") : handle);
    json_t *definition = json_object_get(handles->named, name);
    if (json_is_null(definition))
        return handles_refuse(handles, "two different routes have the name %s", name);
    return definition ? definition : handle;
}

static void add_plans(struct handles *handles, json_t *handle, struct plans *plans)
{
    bool goes_on = handles_spend(handles, WORK_PER_HANDLE + json_string_length(handle) / 8);
    json_t *found = goes_on ? handles_look_up(handles, handle) : NULL, *each;
    const char *text = json_string_value(found), *type = json_string_value(json_object_get(found, "type"));
    size_t i;
    if (++handles->depth > DEPTH_MAX && found) {
        add_plan(
            handles, plans,
            handles_refuse(handles, "routes are nested more than %d deep: is there a cycle?", DEPTH_MAX));
        handles->work = WORK_MAX + 1;
    } else if (type) {
        add_route(handles, type, found, plans);
    } else if (text && found != handle) {
        add_plans(handles, found, plans);
    } else if (text && text[0]) {
        const char *bar = strchrnul(text, '|');
        add_route(handles, arena_copy(&handles->storage, slice_between(text, bar)),
                  *bar ? handles_keep(handles, json_string(bar + 1)) : NULL, plans);
    } else if (!text && !json_is_array(found)) {
        add_plan(handles, plans,
                 found ? handles_refuse(handles, "a route must be a string, or have a type") : NULL);
    } else {
        json_array_foreach (found, i, each)
            add_plans(handles, each, plans);
    }
    handles->depth--;
}

const struct pool_plan *handles_plan(struct handles *handles, json_t *handle)
{
    const struct pool_plan *plan = only_plan(handles, handle);
    if (plan && plan->goes == TO_ANY)
        return handles_refuse(handles, "pool %s: writes go to any one of its servers, so a key has no home",
                              plan->name);
    return plan;
}

/* Of definitions that share a name, mcrouter keeps whichever it meets first. */
static void define(json_t *definitions, json_t *definition, const json_t *overriding)
{
    const char *name = json_string_value(json_object_get(definition, "name"));
    json_t *earlier = json_object_get(definitions, name);
    if (name && !json_object_get(overriding, name))
        json_object_set(definitions, name,
                        !earlier || json_equal(earlier, definition) ? definition : json_null());
}

static void collect_names(struct handles *handles, json_t *value, const json_t *config)
{
    const char *key, *type = json_string_value(json_object_get(value, "type"));
    json_t *part;
    size_t i;
    if (type && strcmp(type, "Pool") == 0)
        define(handles->pools, value, json_object_get(config, "pools"));
    if (type && strcmp(type, "PrefixSelectorRoute") != 0)
        define(handles->named, value, json_object_get(config, "named_handles"));
    if (type)
        define(handles->pools, json_object_get(value, "pool"), json_object_get(config, "pools"));
    json_array_foreach (value, i, part)
        collect_names(handles, part, config);
    json_object_foreach (value, key, part)
        collect_names(handles, part, config);
}

void handles_init(struct handles *handles, json_t *config)
{
    *handles = (struct handles){.owned = json_array()};
    handles->refusals = handles_keep(handles, json_object());
    handles->notes = handles_keep(handles, json_object());
    handles->pools = handles_keep(handles, json_object());
    handles->named = handles_keep(handles, json_object());
    json_object_update(handles->pools, json_object_get(config, "pools"));
    json_object_update(handles->named, json_object_get(config, "named_handles"));
    collect_names(handles, config, config);
}

void handles_free(struct handles *handles)
{
    json_decref(handles->owned);
    arena_free(&handles->storage);
}
