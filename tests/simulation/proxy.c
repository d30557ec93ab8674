#include "simulation/proxy.h"

#include "routing/hold.h"
#include "simulation/clients.h"
#include "simulation/etcd.h"
#include "simulation/events.h"
#include "simulation/history.h"
#include "simulation/network.h"

#define CHECK_INTERVAL (5 * MILLISECOND)

struct proxy proxies[PROXIES_MAX];

static struct layout_member member_for(uint32_t label, uint32_t cache)
{
    static const char *const names[] = {"a", "b", "c", "d", "e"};
    struct layout_member member = {.placed = {{"127.0.0.1", (uint16_t)(cache + 1)}, 1, names[label]},
                                   .zone = 1 + label % 2};
    INVARIANT(address_literal(&member.placed.address, &member.endpoint));
    member.server_id = layout_server_id(&member.placed.address, &member.endpoint);
    return member;
}

uint32_t cache_with_id(uint64_t server_id)
{
    static uint64_t ids[CACHE_COUNT];
    for (uint32_t cache = 0;; cache++) {
        INVARIANT(cache < CACHE_COUNT);
        ids[cache] = ids[cache] ? ids[cache] : member_for(0, cache).server_id;
        if (ids[cache] == server_id)
            return cache;
    }
}

static uint32_t cache_of_label(uint32_t list, uint32_t label)
{
    return label == 0 && list & POINTS_ELSEWHERE ? CACHE_COUNT - 1 : label;
}

bool list_names(uint32_t list, uint32_t cache)
{
    uint32_t label = cache % LABEL_COUNT;
    return list >> label & 1 && cache_of_label(list, label) == cache;
}

/* All configs place keys alike, so the layouts are made only once. */
static struct layout *layout_for(const struct pool_config *settings, uint32_t list)
{
    static struct layout *made[REPLICAS_MAX + 1][LIST_COUNT];
    struct layout **layout = &made[settings->replicas][list];
    if (*layout)
        return *layout;
    struct layout_member members[LABEL_COUNT];
    uint32_t count = 0;
    for (uint32_t label = 0; label < LABEL_COUNT; label++)
        if (list >> label & 1)
            members[count++] = member_for(label, cache_of_label(list, label));
    members[count - 1].is_spare = count > 3 && list >> (LABEL_COUNT - 1) & 1;
    *layout = layout_create(&settings->placement, settings->replicas, members, count,
                            &(struct placement_verdict){0});
    INVARIANT(*layout);
    return *layout;
}

/* ---- Workers */

struct proxy *proxy_of(struct worker *worker)
{
    return CONTAINER_OF(worker, struct simulated_worker, worker)->proxy;
}

void proxy_enter(struct worker *worker)
{
    worker->now = now;
    clock_skew = proxy_of(worker)->clock_skew;
}

static bool run_tasks(struct worker *worker)
{
    struct buffer tasks = worker->tasks;
    const struct task *list = (const struct task *)tasks.memory;
    worker->tasks = (struct buffer){0};
    proxy_enter(worker);
    for (size_t i = 0; i < buffer_length(&tasks) / sizeof *list; i++)
        list[i].run(worker, &list[i]);
    buffer_free(&tasks);
    return list;
}

/* Returns false if the event has to wait, or is no longer wanted. */
static bool takes_turn(struct simulated_worker *worker, void (*turn)(void *subject))
{
    if (worker->proxy->state != PROXY_ABSENT && now < worker->proxy->frozen_until)
        event_at(worker->proxy->frozen_until + draw_delay(), turn, worker);
    return proxy_is_awake(worker->proxy, now);
}

static void on_woken(void *subject)
{
    struct simulated_worker *worker = subject;
    if (!takes_turn(worker, on_woken))
        return;
    worker->has_turn_coming = false;
    run_tasks(&worker->worker);
}

/* Races hide around the moments when one thread hands something to another, so clients crowd in then. */
void worker_post(struct worker *worker, struct task task)
{
    struct simulated_worker *simulated = CONTAINER_OF(worker, struct simulated_worker, worker);
    buffer_append(&worker->tasks, (struct slice){(const char *)&task, sizeof task});
    if (!simulated->has_turn_coming)
        event_at(now + draw_delay(), on_woken, simulated);
    simulated->has_turn_coming = true;
    if (worker->index == 0 && task.object)
        clients_crowd_in();
}

static void on_alarm(void *subject)
{
    struct worker *worker = subject;
    if (now < worker->alarm_at || !takes_turn(subject, on_alarm))
        return;
    worker->alarm_at = UINT64_MAX;
    proxy_enter(worker);
    connections_time_out(worker);
    timers_run(worker);
}

void worker_set_alarm(struct worker *worker, uint64_t time)
{
    worker->alarm_at = time;
    event_at(time, on_alarm, worker);
}

/* ---- Processes */

void proxy_reload(struct proxy *proxy, struct config *config, uint32_t list)
{
    TRACE("proxy %u is given list %#o", proxy->index, list);
    proxy->list = list;
    proxy_enter(proxy->host.worker);
    pool_configure(proxy->pool, config, config->pools);
    coordinator_configure(proxy->coordinator, &proxy->pool, 1, layout_for(config->pools, list));
}

void proxy_start(struct proxy *proxy, struct config *config, uint32_t list)
{
    struct worker *workers[CLIENT_WORKERS + 1];
    for (uint32_t i = 0; i <= CONTROL; i++) {
        workers[i] = &proxy->workers[i].worker;
        proxy->workers[i].proxy = proxy;
        proxy->workers[i].has_turn_coming = false;
        workers[i]->index = i;
        workers[i]->exiting = false;
        workers[i]->alarm_at = UINT64_MAX;
        workers[i]->random = 0;
        TAILQ_INIT(&workers[i]->timers);
    }
    proxy->state = PROXY_RUNNING;
    proxy->frozen_until = 0;
    clock_skew = proxy->clock_skew = (int64_t)draw(2 * CLOCK_SKEW_MAX) - (int64_t)CLOCK_SKEW_MAX;
    proxy->host =
        (struct coordinator_host){.worker = workers[CONTROL], .prefix = "", .proxy_name = "simulated"};
    proxy->host.registry = proxy->uses_etcd ? etcd_connect(proxy) : NULL;
    proxy->host.zone = one_in(2) ? 1 + draw(2) : 0;
    proxy->pool = pool_create(workers, CLIENT_WORKERS);
    proxy->coordinator = coordinator_create(&proxy->host, draw(UINT64_MAX) | 2);
    proxy_reload(proxy, config, list);
    for (uint32_t i = 0; i < CLIENT_WORKERS; i++)
        run_tasks(workers[i]);
}

static void finish_all_work(struct proxy *proxy)
{
    for (bool any = true; any;) {
        any = false;
        for (uint32_t i = 0; i <= CONTROL; i++) {
            struct worker *worker = &proxy->workers[i].worker;
            if (i < CLIENT_WORKERS && !TAILQ_EMPTY(&proxy->pool->routers[i].held)) {
                holds_retry(&proxy->pool->routers[i]);
                any = true;
            }
            any |= run_tasks(worker);
            any |= connections_fail_all(worker);
        }
    }
}

/* The process is cut off from the world first, and only then cleared away. */
void proxy_crash(struct proxy *proxy)
{
    TRACE("proxy %u ends", proxy->index);
    proxy->state = PROXY_ABSENT;
    history_forget_errors();
    network_forget(proxy);
    for (uint32_t i = 0; i <= CONTROL; i++)
        proxy->workers[i].worker.exiting = true;
    if (proxy->coordinator->stage != COORDINATOR_LEAVING)
        coordinator_leave(proxy->coordinator);
    do
        finish_all_work(proxy);
    while (!coordinator_has_left(proxy->coordinator));
    coordinator_free(proxy->coordinator);
    if (proxy->host.registry)
        proxy->host.registry->methods->close(proxy->host.registry);
    for (uint32_t i = 0; i <= CONTROL; i++)
        connections_free_all(&proxy->workers[i].worker);
    pool_release(proxy->pool);
}

static void go_on_stopping(void *subject)
{
    struct proxy *proxy = subject;
    if (proxy->state != PROXY_STOPPING)
        return;
    event_at(now + CHECK_INTERVAL, go_on_stopping, proxy);
    if (!proxy_is_awake(proxy, now) || clients_wait_for(proxy))
        return;
    proxy_enter(proxy->host.worker);
    if (proxy->coordinator->stage != COORDINATOR_LEAVING)
        coordinator_leave(proxy->coordinator);
    if (coordinator_has_left(proxy->coordinator))
        proxy_crash(proxy);
}

void proxy_stop(struct proxy *proxy)
{
    TRACE("proxy %u is asked to stop", proxy->index);
    proxy->state = PROXY_STOPPING;
    proxy_enter(proxy->host.worker);
    coordinator_wind_down(proxy->coordinator);
    go_on_stopping(proxy);
}
