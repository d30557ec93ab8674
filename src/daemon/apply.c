#include "daemon/apply.h"

#include "base/log.h"
#include "config/likeness.h"
#include "daemon/fleets.h"
#include "frontend/terms.h"
#include "jobs/discovery.h"

#include <unistd.h>

/* What one entry of the new config will be made of. It starts as a copy of the service that it goes on from.
 */
struct draft {
    const struct pool_config *settings;
    struct service service;
    struct layout *layout;
};

void apply_want_names(struct daemon *daemon, const struct config *config)
{
    for (uint32_t i = 0; i < config->pool_count; i++)
        free(discovery_members(&daemon->discovery, &config->pools[i], NULL).members);
}

/* The config's own members were checked when it was read, but DNS may have added any others. */
static struct layout *build_layout(const struct pool_config *settings, const struct member_list *list,
                                   struct buffer *messages)
{
    struct placement_verdict verdict;
    struct layout *layout =
        layout_create(&settings->placement, settings->replicas, list->members, list->count, &verdict);
    if (!layout)
        buffer_format(messages, POOL_FORMAT "the servers that were discovered cannot be used: %s\n",
                      settings->name, verdict.message);
    return layout;
}

static bool is_drafted(const struct draft *drafts, uint32_t count, const void *pool_or_binding)
{
    for (uint32_t i = 0; i < count; i++)
        if (drafts[i].service.pool == pool_or_binding || drafts[i].service.binding == pool_or_binding)
            return true;
    return false;
}

static void go_on_from(struct draft *draft, const struct service *service)
{
    struct binding *binding = draft->service.binding;
    draft->service = *service;
    draft->service.binding = binding;
    if (service->binding && !draft->settings->listens) /* so its clients must go */
        draft->service.listener = NULL;
}

static bool is_same_but_for_name(const struct pool_config *was, const struct pool_config *is)
{
    return was->listens && is->listens && address_equals(&was->listen, &is->listen) &&
           likeness_of_placement(was, is);
}

/* A service goes on as the one with its address and servers, or else its name, or else just its address. */
static void match_running(const struct daemon *daemon, struct draft *drafts, uint32_t count)
{
    const struct service *services = daemon->services, *end = services + daemon->service_count;
    for (struct draft *draft = drafts; draft < drafts + count; draft++)
        for (const struct service *service = services; service < end; service++)
            if (is_same_but_for_name(service->pool->settings, draft->settings))
                go_on_from(draft, service);
    for (struct draft *draft = drafts; draft < drafts + count; draft++)
        for (const struct service *service = services; service < end && !draft->service.pool; service++)
            if (strcmp(service->pool->settings->name, draft->settings->name) == 0 &&
                !is_drafted(drafts, count, service->pool))
                go_on_from(draft, service);
    for (struct draft *draft = drafts; draft < drafts + count; draft++) {
        for (const struct service *service = services; service < end && !draft->service.binding; service++) {
            if (!service->binding || !draft->settings->listens ||
                !address_equals(&service->binding->port.address, &draft->settings->listen) ||
                is_drafted(drafts, count, service->binding))
                continue;
            draft->service.binding = service->binding;
            if (!draft->service.pool && !is_drafted(drafts, count, service->pool))
                go_on_from(draft, service);
        }
    }
}

/* As with an empty DNS answer, the last good set of servers stays. */
static bool prepare(struct daemon *daemon, struct draft *draft, struct buffer *messages)
{
    const struct pool_config *settings = draft->settings;
    struct layout *present = settings->server_count > 0 ? draft->service.layout : NULL;
    /* A coordinator never gives up its last servers, so a pool that now has only routes needs a new one. */
    if (!present && draft->service.layout && draft->service.layout->member_count > 0)
        draft->service.coordinator = NULL;
    struct member_list list = discovery_members(&daemon->discovery, settings, present);
    draft->layout =
        list.count == 0 && present ? layout_retain(present) : build_layout(settings, &list, messages);
    free(list.members);
    if (!draft->layout || draft->service.binding || !settings->listens)
        return draft->layout != NULL;
    struct binding binding = {0};
    if (!port_open(&binding.port, &settings->listen, settings->listen_mode, settings->reuseport, messages))
        return false;
    draft->service.binding = memcpy(memory_allocate(sizeof binding), &binding, sizeof binding);
    return true;
}

static void close_binding(struct binding *binding)
{
    if (binding && binding->acceptor)
        acceptor_close(binding->acceptor);
    else if (binding)
        close(binding->port.socket);
}

/* Once its socket is closed. */
static void remove_binding(struct binding *binding)
{
    if (binding)
        port_remove(&binding->port);
    free(binding);
}

static void abandon(struct draft *drafts, uint32_t count)
{
    for (struct draft *draft = drafts; draft < drafts + count; draft++) {
        layout_release(draft->layout);
        if (draft->service.binding && !draft->service.binding->acceptor) {
            close_binding(draft->service.binding);
            remove_binding(draft->service.binding);
        }
    }
}

static void release_service(const struct service *service)
{
    listener_release(service->listener);
    pool_release(service->pool);
    layout_release(service->layout);
}

static struct service make_service(struct daemon *daemon, struct config *config, const struct draft *draft)
{
    struct service service = draft->service;
    service.pool =
        service.pool ? pool_retain(service.pool) : pool_create(daemon->workers.list, daemon->workers.count);
    service.listener = service.listener ? listener_retain(service.listener)
                                        : listener_create(&daemon->workers, service.pool);
    service.layout = draft->layout;
    pool_configure(service.pool, config, draft->settings);
    return service;
}

static void open_binding(struct daemon *daemon, const struct service *service)
{
    const struct pool_config *settings = service->pool->settings;
    struct binding *binding = service->binding;
    if (!binding)
        return;
    if (binding->acceptor) {
        port_adjust(&binding->port, settings->listen_mode, settings->reuseport);
    } else {
        binding->acceptor = acceptor_create(&daemon->workers, binding->port.socket);
        log_notice(POOL_FORMAT "listening on %s", settings->name, address_format(&settings->listen).text);
    }
    acceptor_serve(binding->acceptor, service->listener);
}

static bool goes_on(const struct daemon *daemon, const struct listener *listener)
{
    for (uint32_t i = 0; i < daemon->service_count; i++)
        if (daemon->services[i].listener == listener)
            return true;
    return false;
}

static void publish_terms(struct daemon *daemon, struct config *config)
{
    struct listener **listeners = memory_zeroed(daemon->service_count, sizeof(struct listener *));
    struct pool **pools = memory_zeroed(daemon->service_count, sizeof(struct pool *));
    for (uint32_t i = 0; i < daemon->service_count; i++) {
        listeners[i] = daemon->services[i].listener;
        pools[i] = daemon->services[i].pool;
    }
    terms_publish(&daemon->workers, config, listeners, pools);
    free(listeners);
    free(pools);
}

/* A worker runs its tasks in order, so it has a pool's route table before it has any of that pool's clients.
 */
static void commit(struct daemon *daemon, struct config *config, const struct draft *drafts)
{
    struct service *former = daemon->services, *former_end = former + daemon->service_count;
    uint32_t count = config->pool_count, former_count = daemon->service_count;
    daemon->services = memory_zeroed(count, sizeof *daemon->services);
    daemon->service_count = count;
    for (uint32_t i = 0; i < count; i++)
        daemon->services[i] = make_service(daemon, config, &drafts[i]);
    fleets_assign(daemon, former, former_count);
    publish_terms(daemon, config);
    for (uint32_t i = 0; i < count; i++)
        open_binding(daemon, &daemon->services[i]);
    for (const struct service *service = former; service < former_end; service++) {
        if (!is_drafted(drafts, count, service->binding))
            close_binding(service->binding);
        if (!goes_on(daemon, service->listener))
            listener_stop(service->listener);
        if (!is_drafted(drafts, count, service->pool))
            log_notice(POOL_FORMAT "removed", service->pool->settings->name);
    }
    workers_catch_up(&daemon->workers);
    for (const struct service *service = former; service < former_end; service++) {
        if (!is_drafted(drafts, count, service->binding))
            remove_binding(service->binding);
        release_service(service);
    }
    free(former);
    if (daemon->host.state)
        state_forget_damage(daemon->host.state);
}

bool apply_config(struct daemon *daemon, struct config *config, struct buffer *messages)
{
    uint32_t count = config->pool_count;
    struct draft *drafts = memory_zeroed(count, sizeof *drafts);
    for (uint32_t i = 0; i < count; i++)
        drafts[i].settings = &config->pools[i];
    match_running(daemon, drafts, count);
    bool prepared = true;
    for (uint32_t i = 0; prepared && i < count; i++)
        prepared = prepare(daemon, &drafts[i], messages);
    if (prepared)
        commit(daemon, config, drafts);
    else
        abandon(drafts, count);
    free(drafts);
    return prepared;
}

/* Returns whether it has another layout now. */
static bool follow_dns(struct daemon *daemon, struct service *service)
{
    const struct pool_config *settings = service->pool->settings;
    struct buffer messages = {0};
    struct member_list list = discovery_members(&daemon->discovery, settings, service->layout);
    bool differs = list.count > 0 && !member_list_matches(&list, service->layout);
    struct layout *layout = differs ? build_layout(settings, &list, &messages) : NULL;
    free(list.members);
    log_lines(LOG_LEVEL_ERROR, buffer_bytes(&messages));
    buffer_free(&messages);
    if (layout) {
        layout_release(service->layout);
        service->layout = layout;
    }
    return layout != NULL;
}

void apply_answers(struct daemon *daemon)
{
    bool changed = false;
    for (uint32_t i = 0; i < daemon->service_count; i++)
        changed |= follow_dns(daemon, &daemon->services[i]);
    if (changed)
        fleets_assign(daemon, daemon->services, daemon->service_count);
}

void apply_stop(struct daemon *daemon)
{
    for (uint32_t i = 0; i < daemon->service_count; i++) {
        close_binding(daemon->services[i].binding);
        listener_stop(daemon->services[i].listener);
    }
    workers_catch_up(&daemon->workers);
    for (uint32_t i = 0; i < daemon->service_count; i++)
        remove_binding(daemon->services[i].binding);
}

void apply_nothing(struct daemon *daemon)
{
    struct service *services = daemon->services;
    uint32_t count = daemon->service_count;
    daemon->services = NULL;
    daemon->service_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        fleets_retire(daemon, services[i].coordinator);
        release_service(&services[i]);
    }
    free(services);
}
