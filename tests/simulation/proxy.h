/* A simulated proxy: the real coordinator and routers, on workers whose turns are events. This stands in for
 * src/daemon and backend/worker.c. */
#pragma once

#include "jobs/coordinator.h"
#include "simulation/cache.h"

#define CLOCK_SKEW_MAX (100 * MILLISECOND)

enum { PROXIES_MAX = 3, CLIENT_WORKERS = 2, CONTROL = CLIENT_WORKERS, LABEL_COUNT = CACHE_COUNT - 1 };

/* A list of servers has a bit for each label. With this one too, the first label names the last cache. */
enum { POINTS_ELSEWHERE = 1 << LABEL_COUNT, LIST_COUNT = 2 * POINTS_ELSEWHERE };

struct simulated_worker {
    struct worker worker;
    struct proxy *proxy;
    bool has_turn_coming;
};

/* A slot that one process after another runs in. */
struct proxy {
    uint32_t index;
    enum { PROXY_ABSENT, PROXY_RUNNING, PROXY_STOPPING } state;
    uint64_t frozen_until;
    int64_t clock_skew;
    bool is_cut_from[CACHE_COUNT], is_cut_from_etcd;
    bool uses_etcd;

    struct simulated_worker workers[CLIENT_WORKERS + 1];
    struct coordinator_host host;
    struct coordinator *coordinator;
    struct pool *pool;
    uint32_t list;
};

extern struct proxy proxies[PROXIES_MAX];

uint32_t cache_with_id(uint64_t server_id);
bool list_names(uint32_t list, uint32_t cache);

void proxy_start(struct proxy *proxy, struct config *config, uint32_t list);
void proxy_reload(struct proxy *proxy, struct config *config, uint32_t list);
/* Lets its requests end, and says goodbye. */
void proxy_stop(struct proxy *proxy);
void proxy_crash(struct proxy *proxy);

static inline bool proxy_is_awake(const struct proxy *proxy, uint64_t time)
{
    return proxy->state != PROXY_ABSENT && time >= proxy->frozen_until;
}

/* Call before any of the product's code runs on the worker. */
void proxy_enter(struct worker *worker);
struct proxy *proxy_of(struct worker *worker);
