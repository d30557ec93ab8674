#include "simulation/schedule.h"

#include "jobs/cluster.h"
#include "simulation/clients.h"
#include "simulation/etcd.h"
#include "simulation/events.h"
#include "simulation/history.h"
#include "simulation/network.h"

#define HEALS_WITHIN (90 * SECOND)

/* Most schedules have short waits, so that much happens in little time. All else is as by default, unless it
 * is named here. */
enum { QUICK = 1, REPLICATED = 2, WARM = 4, FEW_DEBTS = 8, NO_STAND_INS = 16, VARIANT_COUNT = 32 };

static struct {
    uint32_t variant, proxy_count;
    uint32_t list;   /* that the proxies are being given */
    uint64_t stride; /* about how long a fault lasts */
    uint64_t faults_end;
    uint32_t server_faults;
    bool has_etcd, etcd_has_fault;
    bool is_durable; /* there are replicas, and the only faults are of one server at a time */
    uint64_t mended_at;
} run;

static struct config *config_for(uint32_t variant)
{
    static struct config *made[VARIANT_COUNT];
    struct buffer yaml = {0}, messages = {0};
    if (made[variant])
        return made[variant];
    buffer_format(&yaml,
                  "pool:\n  listen: 127.0.0.1:9\n  servers: [127.0.0.1:1, 127.0.0.1:2]\n  distribution: "
                  "rendezvous\n%s%s%s%s%s",
                  variant & QUICK
                      ? "  timeout: 40\n  probe_timeout: 40\n  probe_interval: 60\n  probe_rise: 1\n"
                        "  server_retry_timeout: 20\n  max_retry_timeout: 100\n"
                      : "",
                  variant & REPLICATED ? "  replicas: 2\n" : "", variant & WARM ? "  warm_up: true\n" : "",
                  variant & FEW_DEBTS ? "  trust_table_size: 1\n" : "",
                  variant & NO_STAND_INS ? "  auto_eject_hosts: false\n" : "");
    made[variant] = config_parse("simulation", buffer_bytes(&yaml), &messages);
    INVARIANT(made[variant]);
    buffer_free(&yaml);
    buffer_free(&messages);
    return made[variant];
}

static uint64_t fault_end(void)
{
    return MIN(now + draw(one_in(4) ? run.stride / 4 : 2 * run.stride), run.faults_end);
}

/* ---- Faults of servers and paths */

static void mend_server(void *subject)
{
    struct cache *cache = subject;
    TRACE("cache %td is well again", cache - caches);
    cache->is_dead = cache->is_frozen = cache->errs = false;
    for (uint32_t i = 0; i < PROXIES_MAX; i++)
        proxies[i].is_cut_from[cache - caches] = false;
    run.server_faults--;
    run.mended_at = now;
    network_stir();
}

static bool has_fault(const struct cache *cache)
{
    bool is_cut = false;
    for (uint32_t i = 0; i < PROXIES_MAX; i++)
        is_cut |= proxies[i].is_cut_from[cache - caches];
    return is_cut || cache->is_dead || cache->is_frozen || cache->errs;
}

static void kill_server(struct cache *cache)
{
    cache->is_dead = true;
    cache->life++;
    if (one_in(4)) /* a warm restart */
        return;
    cache_empty(cache);
    cache->counter = 0;
    cache->keeps_foreign = false;
}

/* Proxies without etcd notice each other only through a server that both can reach. */
static void harm_server(void)
{
    struct cache *cache = &caches[draw(CACHE_COUNT)];
    uint64_t kind = draw(run.is_durable ? 5 : 8);
    if (has_fault(cache) || run.server_faults >= (run.proxy_count > 1 && !run.has_etcd ? 1 : 2))
        return;
    TRACE("cache %td %s", cache - caches,
          kind < 3   ? "freezes"
          : kind < 5 ? "dies"
          : kind < 7 ? "is cut off"
                     : "errs");
    cache->is_frozen = kind < 3;
    cache->errs = kind == 7;
    if (kind == 3 || kind == 4)
        kill_server(cache);
    for (uint64_t i = 0, cut = 1 + draw(7); (kind == 5 || kind == 6) && i < PROXIES_MAX; i++)
        proxies[i].is_cut_from[cache - caches] = cut >> i & 1;
    run.server_faults++;
    event_at(fault_end(), mend_server, cache);
    network_stir();
}

/* A flush or an eviction would erase the stamps that tell of such a proxy, which is a stated limit. */
static bool is_any_unregistered(void)
{
    for (const struct proxy *proxy = proxies; proxy < proxies + run.proxy_count; proxy++)
        if (proxy->state == PROXY_RUNNING && proxy->coordinator->cluster &&
            proxy->coordinator->cluster->is_unregistered)
            return true;
    return false;
}

static void evict(void)
{
    struct cache *cache = &caches[draw(CACHE_COUNT)];
    struct item *item = cache->item_count > 0 ? &cache->items[draw(cache->item_count)] : NULL;
    if (item && slice_starts_with(item_key(item), SLICE("mcring:cluster:")) && is_any_unregistered())
        return;
    if (item && !slice_equals(item_key(item), FOREIGN_KEY)) {
        TRACE("cache %td evicts %.*s", cache - caches, (int)item->key_length, item->key);
        cache_remove(cache, item);
    }
}

static void mend_etcd(void *unused)
{
    (void)unused;
    TRACE("etcd is well again");
    etcd_is_down = run.etcd_has_fault = false;
    for (uint32_t i = 0; i < PROXIES_MAX; i++)
        proxies[i].is_cut_from_etcd = false;
}

static void harm_etcd(void)
{
    uint64_t kind = draw(6), cut = 1 + draw(6);
    TRACE("etcd %s (%ju)",
          kind == 0  ? "loses its data"
          : kind < 3 ? "is down"
                     : "is cut off",
          (uintmax_t)cut);
    if (kind == 0)
        etcd_wipe();
    etcd_is_down = kind < 3;
    for (uint32_t i = 0; kind >= 3 && i < PROXIES_MAX; i++)
        proxies[i].is_cut_from_etcd = cut >> i & 1;
    run.etcd_has_fault = true;
    event_at(MIN(now + draw(6 * run.stride), run.faults_end), mend_etcd, NULL);
}

/* ---- Faults of proxies, and orders */

static uint64_t recorded_epoch(const struct cache *cache)
{
    uint64_t epoch = 0;
    struct record_head head;
    for (const struct item *item = cache->items; item < cache->items + cache->item_count; item++)
        if (slice_starts_with(item_key(item), SLICE("mcring:ring:")) &&
            !record_read_head(buffer_bytes(&item->value), &head))
            epoch = MAX(epoch, head.epoch);
    return epoch;
}

/* The manual names it as a limit if a proxy starts and can reach no server with the newest record. */
static uint32_t count_newest_records(const struct proxy *proxy, uint64_t newest)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < CACHE_COUNT; i++)
        count += list_names(run.list, i) && !caches[i].is_dead && !caches[i].is_frozen &&
                 !proxy->is_cut_from[i] && recorded_epoch(&caches[i]) >= newest;
    return count;
}

static uint64_t newest_epochs[PROXIES_MAX];

static void restart(void *subject)
{
    struct proxy *proxy = subject;
    if (proxy->state == PROXY_STOPPING) {
        newest_epochs[proxy->index] = proxy->coordinator->view.now->epoch;
        event_at(now + MILLISECOND, restart, proxy);
        return;
    }
    uint64_t newest = newest_epochs[proxy->index];
    for (uint32_t i = 0; i < CACHE_COUNT; i++)
        newest = MAX(newest, recorded_epoch(&caches[i]));
    if (count_newest_records(proxy, newest) >= 2)
        proxy_start(proxy, config_for(run.variant), run.list);
    else if (now < run.faults_end)
        event_at(now + run.stride / 2, restart, proxy);
}

static void change_list(void)
{
    uint32_t list = run.list ^ 1U << draw(LABEL_COUNT + 1);
    if (__builtin_popcount(list % POINTS_ELSEWHERE) >= 3)
        run.list = list;
}

static void end_proxy(struct proxy *proxy)
{
    newest_epochs[proxy->index] = proxy->coordinator->view.now->epoch;
    (one_in(2) ? proxy_crash : proxy_stop)(proxy);
    if (run.proxy_count == 1 && one_in(2))
        change_list();
    event_at(now + draw(run.stride / 2), restart, proxy);
}

/* An operator leaves the pool some servers, whichever proxies are given the orders. */
static uint32_t count_drain_orders(void)
{
    uint32_t count = 0;
    for (const struct proxy *proxy = proxies; proxy < proxies + run.proxy_count; proxy++)
        for (uint32_t i = 0; proxy->state == PROXY_RUNNING && i < proxy->coordinator->node_count; i++)
            count += proxy->coordinator->nodes[i]->order == ORDER_DRAIN_COLD ||
                     (proxy->coordinator->nodes[i]->order == ORDER_DRAIN && run.proxy_count > 1);
    return count;
}

/* A hand-over never takes the last server, but a cold drain would. The API refuses that without force. */
static bool leaves_a_server(const struct coordinator *coordinator)
{
    uint32_t orders = 0;
    for (uint32_t i = 0; i < coordinator->node_count; i++)
        orders += coordinator->nodes[i]->order == ORDER_DRAIN;
    return orders + 1 < coordinator->view.now->serving_count;
}

static void order_drain(struct proxy *proxy)
{
    struct coordinator *coordinator = proxy->coordinator;
    struct node *node = coordinator->nodes[draw(coordinator->node_count)];
    bool drains = !ring_standing(coordinator->view.now, node->server->id)->drained;
    if (node->left_at > 0 || coordinator->has_company || coordinator->view.now->epoch == 0 ||
        (drains && coordinator->view.now->serving_count <= 2 + count_drain_orders()))
        return;
    TRACE("proxy %u is told to %s cache %u", proxy->index, drains ? "drain" : "restore",
          cache_with_id(node->server->id));
    proxy_enter(proxy->host.worker);
    coordinator_order_drain(coordinator, node,
                            !drains                                     ? ORDER_RESTORE
                            : one_in(3) && leaves_a_server(coordinator) ? ORDER_DRAIN_COLD
                                                                        : ORDER_DRAIN);
}

static void roll_out(void *subject)
{
    struct proxy *proxy = subject;
    if (proxy->state == PROXY_RUNNING && proxy->list != run.list && proxy_is_awake(proxy, now))
        proxy_reload(proxy, config_for(run.variant), run.list);
}

/* One that joins is taken into service without the checks that a server which returns must pass. */
static void remove_or_add(void *cache)
{
    uint32_t list = run.list ^ 1U << ((struct cache *)cache - caches);
    TRACE("the list becomes %o", list);
    run.list = __builtin_popcount(list % POINTS_ELSEWHERE) >= 3 ? list : run.list;
    roll_out(&proxies[0]);
}

/* An operator takes a server that has a fault off the list, and soon puts it back. */
static void replace_server(void)
{
    for (struct cache *cache = caches; cache < caches + LABEL_COUNT; cache++) {
        if (!has_fault(cache))
            continue;
        uint64_t removal = fault_end();
        event_at(removal, remove_or_add, cache);
        event_at(MIN(removal + draw(run.stride), run.faults_end), remove_or_add, cache);
        return;
    }
}

static void disturb_proxy(struct proxy *proxy)
{
    uint64_t kind = draw(16);
    if (kind < 3) {
        end_proxy(proxy);
    } else if (kind < 5) {
        proxy->frozen_until = one_in(3) ? MIN(now + draw(3 * LEASE), run.faults_end) : fault_end();
        TRACE("proxy %u is frozen for %ju ms", proxy->index,
              (uintmax_t)((proxy->frozen_until - now) / MILLISECOND));
    } else if (kind < 8) {
        order_drain(proxy);
    } else if (kind == 8) {
        if (is_any_unregistered())
            return;
        for (uint32_t i = 0; i < CACHE_COUNT; i++)
            caches[i].keeps_foreign = false;
        clients_flush(proxy, one_in(3));
    } else if (run.has_etcd && kind < 12 && !run.etcd_has_fault) {
        harm_etcd();
    } else if (run.proxy_count == 1 || run.has_etcd) {
        if (proxy->list == run.list)
            change_list();
        for (uint32_t i = 0; run.has_etcd && i < run.proxy_count; i++)
            event_at(now + draw(run.stride), roll_out, &proxies[i]);
        proxy_reload(proxy, config_for(run.variant), run.list);
    }
}

/* Whether each key has all its copies again, as far as the proxies can tell. */
static bool is_whole(void)
{
    for (const struct proxy *proxy = proxies; proxy < proxies + run.proxy_count; proxy++) {
        if (proxy->state != PROXY_RUNNING || proxy->coordinator->view.phase != PHASE_STEADY)
            return false;
        for (uint32_t i = 0; i < proxy->coordinator->node_count; i++) {
            const struct node *node = proxy->coordinator->nodes[i];
            if (!node->in_service || node->empty || node->server->debts.count > 0)
                return false;
        }
    }
    return run.server_faults == 0 && now > run.mended_at + run.stride;
}

static void disturb(void *unused)
{
    struct proxy *proxy = &proxies[draw(run.proxy_count)];
    uint64_t kind = draw(8);
    (void)unused;
    if (now >= run.faults_end)
        return;
    if (run.is_durable) {
        if (is_whole())
            harm_server();
    } else if (kind < 4) {
        harm_server();
        if (network_stalls && run.proxy_count == 1)
            replace_server();
    } else if (kind == 4) {
        evict();
    } else if (proxy->state == PROXY_RUNNING && proxy_is_awake(proxy, now)) {
        disturb_proxy(proxy);
    }
    event_at(now + draw(one_in(3) ? 3 * MILLISECOND : run.stride), disturb, NULL);
}

/* ---- The run */

static void prepare_caches(void)
{
    struct request foreign;
    struct buffer reply = {0};
    request_begin(&foreign, COMMAND_SET, FOREIGN_KEY);
    foreign.flags = 0;
    bool spares_some = one_in(2);
    for (struct cache *cache = caches; cache < caches + CACHE_COUNT; cache++) {
        cache_empty(cache);
        cache->is_dead = cache->is_frozen = cache->errs = false;
        cache->spares_some = spares_some;
        cache->phase = draw(SECOND);
        cache->counter = draw(100);
        cache_run(cache, &foreign, &reply);
        cache->keeps_foreign = true;
    }
    buffer_free(&reply);
}

static void begin(uint64_t seed)
{
    events_begin(seed);
    history_begin();
    network_stalls = seed % 5 == 4; /* a draw would change the schedules that the tests name by their seeds */
    run.has_etcd = getenv("ETCD") || one_in(16);
    run.variant = (one_in(run.has_etcd ? 3 : 24) ? 0 : QUICK) | (one_in(3) ? REPLICATED : 0) |
                  (one_in(3) ? WARM : 0) | (one_in(6) ? FEW_DEBTS : 0) | (one_in(12) ? NO_STAND_INS : 0);
    run.proxy_count = (run.has_etcd ? !one_in(8) : one_in(8)) ? 2 + (uint32_t)draw(PROXIES_MAX - 1) : 1;
    run.is_durable = (getenv("DURABLE") || one_in(8)) && (run.has_etcd || run.proxy_count == 1);
    run.variant = run.is_durable ? (run.variant & QUICK) | REPLICATED : run.variant;
    run.list = one_in(2) ? 007 : 017;
    run.stride = run.variant & QUICK && (run.has_etcd || !one_in(128)) ? 150 * MILLISECOND : 2 * SECOND;
    run.faults_end = now + run.stride * (2 + draw(run.has_etcd || run.is_durable ? 8 : 5));
    run.mended_at = 0;
    run.server_faults = 0;
    run.etcd_has_fault = false;
    TRACE("variant %u, with %u proxies%s", run.variant, run.proxy_count, run.has_etcd ? " and etcd" : "");
    prepare_caches();
    clients_begin(run.stride / 12, run.proxy_count == 1 && !run.has_etcd, run.is_durable);
    for (uint32_t i = 0; i < PROXIES_MAX; i++) {
        proxies[i].index = i;
        proxies[i].uses_etcd = run.has_etcd;
        proxies[i].is_cut_from_etcd = false;
        newest_epochs[i] = 0;
        memset(proxies[i].is_cut_from, 0, sizeof proxies[i].is_cut_from);
        if (i < run.proxy_count)
            event_at(now + (i == 0 ? 0 : draw(2 * run.stride)), restart, &proxies[i]);
    }
    event_at(now + draw(run.stride), disturb, NULL);
}

static bool is_healed(struct proxy *proxy)
{
    const struct coordinator *coordinator = proxy->coordinator;
    const struct ring *ring = coordinator->view.now;
    for (uint32_t i = 0; i < ring->standing_count; i++)
        if (ring->standings[i].state != STATE_SERVING && !ring->standings[i].drained)
            return false;
    return coordinator->view.phase == PHASE_STEADY && ring->layout_id == coordinator->layout->id &&
           clients_try(proxy);
}

static void await_healing(struct proxy *proxy)
{
    uint64_t deadline = now + HEALS_WITHIN;
    while (proxy->state == PROXY_RUNNING && !events_failure() && !is_healed(proxy)) {
        if (now > deadline)
            events_fail("proxy %u does not serve again", proxy->index);
        events_run_until(now + run.stride);
        for (uint32_t i = 0; i < PROXIES_MAX && run.variant & QUICK; i++) /* leases take long to run out */
            if (proxies[i].state == PROXY_RUNNING)
                proxy_reload(&proxies[i], config_for(run.variant & ~(uint32_t)QUICK), run.list);
        run.variant &= ~(uint32_t)QUICK;
    }
}

const char *schedule_run(uint64_t seed)
{
    begin(seed);
    events_run_until(run.faults_end + run.stride);
    clients_pause();
    for (uint32_t i = 0; i < PROXIES_MAX; i++)
        roll_out(&proxies[i]);
    for (uint32_t i = 0; i < PROXIES_MAX; i++)
        await_healing(&proxies[i]);
    for (uint32_t i = 0; i < CACHE_COUNT; i++)
        if (caches[i].keeps_foreign && !cache_find(&caches[i], FOREIGN_KEY))
            events_fail("cache %u has lost an item that no client wrote", i);
    for (uint32_t i = 0; i < PROXIES_MAX; i++)
        if (proxies[i].state != PROXY_ABSENT)
            proxy_crash(&proxies[i]);
    network_end();
    etcd_end();
    return events_failure();
}
