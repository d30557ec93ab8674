#include "frontend/terms.h"

#include "config/routes.h"
#include "config/traffic.h"
#include "frontend/queue.h"
#include "frontend/served.h"

static const struct prefix_tree no_prefix;
static const struct rights no_rights = {.tree = &no_prefix, .read_only = true};

void terms_apply(struct client *client)
{
    const struct pool_config *settings = client->listener->settings;
    const struct accounts *accounts = &settings->client_login.accounts;
    const struct rights *own = client->user ? traffic_rights_of(settings, slice_of(client->user)) : NULL;
    if (!own && client->user && client->has_own_rights && accounts->count > 0 &&
        !accounts_have(accounts, slice_of(client->user))) {
        /* Or it would gain the listener's rights by losing its account. */
        client_dismiss(client, CLOSE_LOGIN);
        own = &no_rights;
    }
    client->has_own_rights = own != NULL;
    client->rights = own ? own : &settings->rights;
    if (!routes_are_plain(settings) || client->rights->tree || client->rights->read_only)
        client->parent.type = &queue_routed_parent_type;
    else if (!client->queue.first)
        client->parent.type = &queue_parent_type;
}

void terms_review(struct frontend *frontend)
{
    struct client *client;
    bool any_spans = false;
    LIST_FOREACH (client, &frontend->clients, in_worker) {
        const struct op *first = client->queue.first;
        client->spans_reload &=
            first && (uint16_t)(client->made_at_reload - first->sequence - 1) < QUEUE_LENGTH_MAX;
        any_spans |= client->spans_reload;
    }
    for (struct pool_map *map; !any_spans && (map = frontend->old_maps);) {
        frontend->old_maps = map->next;
        pool_map_release(map);
    }
}

void terms_leave(struct frontend *frontend)
{
    terms_review(frontend);
    pool_map_release(frontend->map);
    frontend->map = NULL;
}

struct change {
    struct pool_map *map;
    struct listener *listeners[];
};

static void adopt(struct worker *worker, const struct task *task)
{
    struct frontend *frontend = frontend_of(worker);
    struct change *change = task->subject;
    const struct config *config = change->map->config;
    if (frontend->map) {
        frontend->map->next = frontend->old_maps;
        frontend->old_maps = frontend->map;
    }
    frontend->map = change->map;
    served_review(frontend);
    for (uint32_t i = 0; i < config->pool_count; i++) {
        struct listener_part *part = &change->listeners[i]->per_worker[worker->index];
        pool_map_release(part->map);
        part->map = pool_map_retain(change->map);
        part->settings = &config->pools[i];
        listener_release(change->listeners[i]);
    }
    free(change);
    struct client *client;
    LIST_FOREACH (client, &frontend->clients, in_worker) {
        terms_apply(client);
        client->spans_reload = queue_is_routed(client);
        client->made_at_reload = client->parent.made;
    }
    terms_review(frontend);
}

void terms_publish(struct workers *workers, struct config *config, struct listener *const *listeners,
                   struct pool *const *pools)
{
    for (uint32_t worker = 0; worker < workers->count; worker++) {
        struct change *change =
            memory_allocate(sizeof *change + config->pool_count * sizeof(struct listener *));
        change->map = pool_map_create(config, pools, worker);
        for (uint32_t i = 0; i < config->pool_count; i++)
            change->listeners[i] = listener_retain(listeners[i]);
        worker_post(workers->list[worker], (struct task){.run = adopt, .subject = change});
    }
}
