#include "routing/shadow.h"

#include "protocol/item.h"
#include "protocol/meta.h"
#include "routing/key_lock.h"
#include "routing/route.h"

#include <xxhash.h>

/* As a shadow falls behind, reads are dropped first. Writes then become deletes, which keep it from holding
 * old values, and at last those are dropped too. A request weighs its value and a little more. */
enum {
    REQUEST_WEIGHT = 1 << 10,
    ROOM_FOR_READS = 4 << 20,
    ROOM_FOR_WRITES = 8 << 20,
    ROOM_FOR_DELETES = 16 << 20
};

/* Any other than the placement's, so that the share is spread over all servers. */
#define SHARE_SEED 0x736861646f77

struct shadowed {
    struct parent parent;
    struct pool_map *map;
    const struct pool_config *pool;
    struct op *op; /* the asker's, and then the shadow's */
    struct request *request;
    uint64_t started_at;
    size_t weight;
    unsigned flushes; /* the shadow's count, from before the real pool had the request */
    struct key_lock lock;
};

bool shadow_takes(const struct pool_config *pool, struct slice key)
{
    return pool->shadow.pool &&
           XXH3_64bits_withSeed(key.data, key.length, SHARE_SEED) % SHADOW_WHOLE < pool->shadow.share;
}

static struct shadow_counters *counters_of(const struct shadowed *shadowed)
{
    return &pool_map_router(shadowed->map, shadowed->pool)->counters.shadow;
}

static struct router *shadow_router(const struct shadowed *shadowed)
{
    return pool_map_router(shadowed->map, shadowed->pool->shadow.pool);
}

static void count(const struct shadowed *shadowed, enum side side, const struct reply *reply)
{
    struct shadow_counters *counters = counters_of(shadowed);
    uint64_t latency = shadow_router(shadowed)->worker->now - shadowed->started_at;
    bool is_hit = reply->code == REPLY_VALUE || reply->code == REPLY_VA || reply->code == REPLY_HD;
    if (command_reads(shadowed->request->form.command))
        counter_add(is_hit ? &counters->hits[side] : &counters->misses[side], 1);
    counter_add(&counters->latency[side][latency_bucket(latency)], 1);
    counter_add(&counters->latency_sum[side], latency);
}

static void release(struct shadowed *shadowed)
{
    pool_map_release(shadowed->map);
    free(shadowed->request);
    free(shadowed);
}

/* A flush does not wait in line with the writes, so one that it may have overtaken is taken back. */
static bool takes_back(struct shadowed *shadowed)
{
    struct router *router = shadow_router(shadowed);
    struct request *request = shadowed->request;
    unsigned flushes = router->pool->flushes;
    if (!request->form.writes || flushes == shadowed->flushes)
        return false;
    shadowed->flushes = flushes;
    request_begin_delete(request, request->key);
    split_route(router, shadowed->pool->shadow.pool, route_make_op(router, &shadowed->parent, request),
                request, NULL);
    return true;
}

static void on_shadow_end(struct op *op, const struct reply *reply)
{
    struct shadowed *shadowed = CONTAINER_OF(op->parent, struct shadowed, parent);
    struct router *router = shadow_router(shadowed);
    if (op != shadowed->op) /* the first stays, since the lock has its key */
        op_free(router->worker, op);
    if (takes_back(shadowed))
        return;
    count(shadowed, SIDE_SHADOW, reply);
    if (shadowed->request->form.writes) {
        counter_add(&counters_of(shadowed)->missed_writes, reply->code == REPLY_SERVER_ERROR);
        key_lock_leave(&shadowed->lock);
    }
    router->shadow_weight -= shadowed->weight;
    router->worker->background_ops--;
    op_free(router->worker, shadowed->op);
    release(shadowed);
}

/* A write keeps the key's lock until it ends. A read only waits for the writes before it. */
static void send_in_turn(struct worker *worker, const struct task *task)
{
    struct shadowed *shadowed = task->subject;
    if (!key_lock_is_first(&shadowed->lock))
        return;
    if (!shadowed->request->form.writes)
        key_lock_leave(&shadowed->lock);
    shadowed->started_at = worker->now;
    split_route(shadow_router(shadowed), shadowed->pool->shadow.pool, shadowed->op, shadowed->request, NULL);
}

/* The shadow has other items and other tokens, so it is told the real pool's decision, and makes none of its
 * own. Where that cannot be done, it loses the item. Returns false if there is nothing to tell. */
static bool translate(struct request *request, const struct reply *reply)
{
    enum command command = request->form.command;
    const struct meta_flag *mode = meta_find(request, 'M');
    if (command_reads(command)) {
        meta_drop(request, 'N');
        request->form.writes &= command != COMMAND_MG || meta_find(request, 'T');
    } else if (reply->code == REPLY_SERVER_ERROR) {
        request_begin_delete(request, request->key);
    } else if (reply_is_error(reply) || (item_decides(request) && !item_changed(request, reply))) {
        return false;
    } else if (meta_find(request, 'N') || (command == COMMAND_MS && meta_find(request, 'I'))) {
        request_begin_delete(request, request->key);
    } else if (command == COMMAND_ADD || command == COMMAND_REPLACE || command == COMMAND_CAS) {
        request->form.command = COMMAND_SET;
    } else if (command == COMMAND_MS && mode && (mode->number == 'E' || mode->number == 'R')) {
        meta_drop(request, 'M');
    }
    meta_drop(request, 'C');
    meta_drop(request, 'E');
    return true;
}

static bool make_room(struct shadowed *shadowed, const struct reply *reply)
{
    struct request *request = shadowed->request;
    size_t under_way = shadow_router(shadowed)->shadow_weight;
    shadowed->weight = REQUEST_WEIGHT + request->value.length;
    if (!request->form.writes) {
        shadowed->weight += reply->code == REPLY_VALUE || reply->code == REPLY_VA ? reply->value.length : 0;
        counter_add(&counters_of(shadowed)->dropped, under_way >= ROOM_FOR_READS);
        return under_way < ROOM_FOR_READS;
    }
    if (under_way + shadowed->weight <= ROOM_FOR_WRITES)
        return true;
    counter_add(&counters_of(shadowed)->dropped, 1);
    counter_add(&counters_of(shadowed)->missed_writes, under_way >= ROOM_FOR_DELETES);
    request_begin_delete(request, request->key);
    shadowed->weight = REQUEST_WEIGHT;
    return under_way < ROOM_FOR_DELETES;
}

static void send_to_shadow(struct shadowed *shadowed)
{
    static const struct parent_type type = {.on_end = on_shadow_end};
    struct router *router = shadow_router(shadowed);
    struct request *whole = shadowed->request;
    uint32_t max_ttl = shadowed->pool->shadow.pool->max_ttl;
    if (whole->value.length == 0) { /* it may have been made a delete, and must not hold on to its value */
        shadowed->request = request_copy(whole);
        free(whole);
    }
    if (max_ttl > 0 && shadowed->request->form.writes)
        request_cap_ttl(shadowed->request, max_ttl, time(NULL));
    shadowed->parent.type = &type;
    shadowed->op = route_make_op(router, &shadowed->parent, shadowed->request);
    shadowed->lock = (struct key_lock){
        .op = shadowed->op, .worker = router->worker, .granted = {.run = send_in_turn, .subject = shadowed}};
    router->shadow_weight += shadowed->weight;
    router->worker->background_ops++;
    key_lock_join(&shadowed->lock, router->pool);
    worker_post(router->worker, shadowed->lock.granted);
}

static void on_real_end(struct op *op, const struct reply *reply)
{
    struct shadowed *shadowed = CONTAINER_OF(op->parent, struct shadowed, parent);
    struct op *asker = shadowed->op;
    struct worker *worker = shadow_router(shadowed)->worker;
    op_free(worker, op);
    count(shadowed, SIDE_REAL, reply);
    if (!worker->exiting && translate(shadowed->request, reply) && make_room(shadowed, reply))
        send_to_shadow(shadowed);
    else
        release(shadowed);
    op_end(asker, reply);
}

void shadow_route(struct pool_map *map, const struct pool_config *pool, struct op *op,
                  const struct request *request, const struct split_asker *asker)
{
    static const struct parent_type type = {.on_end = on_real_end};
    struct router *router = pool_map_router(map, pool);
    struct shadowed *shadowed = memory_allocate(sizeof *shadowed);
    *shadowed = (struct shadowed){.parent = {.type = &type},
                                  .map = pool_map_retain(map),
                                  .pool = pool,
                                  .op = op,
                                  .request = request_copy(request),
                                  .started_at = router->worker->now};
    shadowed->flushes = shadow_router(shadowed)->pool->flushes;
    split_route(router, pool, route_make_op(router, &shadowed->parent, request), request, asker);
}
