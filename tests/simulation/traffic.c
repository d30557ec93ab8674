/* What dispatch.c, outcome.c, mirror.c and broadcast.c do, without the bytes. */
#include "simulation/world.h"

static void advance(struct world *world, struct task *task);

static bool writes(enum verb verb)
{
    return verb != GET && verb != CHECK && verb != FLUSH;
}

static void send_order(struct world *world, unsigned worker, struct server *server, struct order order)
{
    struct connection *link = &world->links[worker][world_box(server)];
    if (link->server != server) {
        if (link->count > 0) /* the pool forgot the server, and knows it anew */
            traffic_fail(world, link, true);
        server_release(link->server);
        link->server = server_retain(server);
    }
    INVARIANT(link->count < COUNT_OF(link->orders));
    link->orders[link->count++] = order;
}

static void send_scrub(struct world *world, const struct task *task, struct server *server,
                       uint64_t generation)
{
    send_order(world, task->worker, server, (struct order){DELETE, task->key, .generation = generation});
}

static struct order own_order(struct world *world, struct task *task)
{
    uint16_t id = (uint16_t)(task - world->tasks);
    return (struct order){task->verb, task->key, {id, id}, task, 0};
}

/* A value is stale if its write had ended before another began that was acknowledged before the read. */
static void judge(struct world *world, const struct task *task, struct value value)
{
    unsigned ended = world->tasks[value.write].ended, root_ended = world->tasks[value.root].ended;
    world->hits += value.write != 0;
    world->stale += (ended != 0 && ended < task->floor) || (root_ended != 0 && root_ended < task->root_floor);
}

static void conclude(struct world *world, struct task *task, bool acknowledged)
{
    task->ended = ++world->clock;
    for (unsigned key = 0; acknowledged && task->verb != GET && key < KEYS; key++) {
        if (key != task->key && task->verb != FLUSH)
            continue;
        world->floors[key] = MAX(world->floors[key], task->started);
        if (task->verb != APPEND)
            world->root_floors[key] = MAX(world->root_floors[key], task->started);
    }
}

static void send_to_legs(struct world *world, struct task *task, uint32_t legs, struct order order)
{
    task->pending = 1;
    for (uint32_t leg = 0; leg < task->claim.legs.count; leg++) {
        if (!(legs >> leg & 1))
            continue;
        if (writes(order.verb))
            route_begin_write(task->claim.legs.servers[leg], task->worker);
        task->pending++;
        send_order(world, task->worker, task->claim.legs.servers[leg], order);
    }
    if (--task->pending == 0)
        advance(world, task);
}

static void decide(struct world *world, struct task *task)
{
    uint32_t live = ((1U << task->fan.targets) - 1) & ~task->lost;
    uint32_t candidates = live & task->holders ? live & task->holders : live;
    task->step = DECIDE;
    task->decider = candidates & -candidates;
    send_to_legs(world, task, task->decider, own_order(world, task));
}

static void begin(struct world *world, struct task *task)
{
    task->begun = true;
    fan_open(world->pool, &task->claim, &task->fan, task->worker, world->now);
    for (uint32_t leg = 0; leg < task->claim.legs.count; leg++)
        if (task->fan.scrubs >> leg & 1)
            send_scrub(world, task, task->claim.legs.servers[leg], task->fan.generation);
    task->step = task->claim.derives ? SURVEY : SPREAD;
    if (!task->claim.derives)
        send_to_legs(world, task, UINT32_MAX, own_order(world, task));
    else if (task->fan.targets > 1)
        send_to_legs(world, task, (1U << task->fan.targets) - 1,
                     (struct order){CHECK, task->key, .task = task});
    else
        decide(world, task);
}

static void advance(struct world *world, struct task *task)
{
    if (task->step == SURVEY) {
        decide(world, task);
    } else if (task->step == DECIDE && task->changed) {
        task->step = FETCH;
        send_to_legs(world, task, task->decider, (struct order){GET, task->key, .task = task});
    } else if (task->step == FETCH) {
        task->step = SPREAD;
        send_to_legs(world, task, ~task->lost & ~task->decider,
                     (struct order){STORE_COPY, task->key, task->fetched, task, 0});
    } else {
        uint32_t missed = task->changed ? ~task->written : 0;
        fan_close(world->pool, &task->claim, missed, world->now);
        conclude(world, task, task->answered && task->changed);
    }
}

static void leg_ended(struct world *world, struct task *task, const struct server *server,
                      const struct order *order)
{
    uint32_t leg = 0;
    while (task->claim.legs.servers[leg] != server)
        leg++;
    if (!order) {
        task->lost |= 1U << leg;
    } else if (task->step == SURVEY) {
        task->holders |= (uint32_t)(order->value.write != 0) << leg;
    } else if (task->step == FETCH) {
        task->fetched = order->value;
    } else {
        if (task->step == DECIDE)
            judge(world, task, order->value);
        task->changed |= task->step == SPREAD || order->value.write != 0;
        task->answered |= leg < task->fan.targets;
        task->written |= 1U << leg;
    }
    if (--task->pending == 0)
        advance(world, task);
}

static void on_granted(struct claim *claim)
{
    CONTAINER_OF(claim, struct task, claim)->has_turn = true;
}

void traffic_resume(struct world *world)
{
    for (struct task *task = world->tasks + 1; task <= world->tasks + world->task_count; task++) {
        if (task->has_turn && !task->begun && !task->ended) {
            begin(world, task);
            return;
        }
    }
}

static void flush_part_ended(struct world *world, struct task *task)
{
    if (--task->pending > 0)
        return;
    route_end_flush(world->pool, world->now);
    conclude(world, task, true);
}

static void flush(struct world *world, struct task *task)
{
    struct server *server;
    route_begin_flush(world->pool);
    task->pending = 1;
    for (uint32_t id = 0; (server = pool_next_server(world->pool, &id));) {
        if (route_flush(world->pool, server, world->now)) {
            task->pending++;
            send_order(world, task->worker, server, own_order(world, task));
        }
    }
    flush_part_ended(world, task);
}

static void forward(struct world *world, struct task *task)
{
    struct route route =
        route_key(world->pool, world_key(task->key), task->verb != GET, task->worker, world->now);
    if (route.action == ROUTE_SCRUB_FIRST)
        send_scrub(world, task, route.server, route.generation);
    if (route.action <= ROUTE_SCRUB_FIRST)
        send_order(world, task->worker, route.server, own_order(world, task));
    else
        conclude(world, task, false);
}

void traffic_request(struct world *world)
{
    static const enum verb verbs[] = {GET, GET, GET, GET, GET, SET, SET, SET, SET, APPEND, APPEND, DELETE};
    unsigned worker = world_pick(world, WORKERS), key = world_pick(world, KEYS);
    for (unsigned box = 0; box < BOXES; box++)
        if (world->links[worker][box].count >= QUEUE_MAX)
            return;
    if (world->pool->claims.count >= QUEUE_MAX)
        return;
    struct task *task = &world->tasks[++world->task_count];
    *task = (struct task){.verb = world_pick(world, 60) ? verbs[world_pick(world, COUNT_OF(verbs))] : FLUSH,
                          .key = key,
                          .worker = worker,
                          .sent_at = world->now,
                          .started = ++world->clock,
                          .floor = world->floors[key],
                          .root_floor = world->root_floors[key]};
    task->fans_out = writes(task->verb) && fan_is_needed(world->pool, world_key(key));
    task->claim =
        (struct claim){.key = world_key(key), .derives = task->verb == APPEND, .granted = on_granted};
    if (task->verb == FLUSH)
        flush(world, task);
    else if (!task->fans_out)
        forward(world, task);
    else if (fan_claim(world->pool, &task->claim))
        begin(world, task);
}

static bool ask_next_replica(struct world *world, struct task *task, const struct server *server)
{
    if (task->verb != GET || world->pool->layout->replicas == 1 ||
        task->tried.count == COUNT_OF(task->tried.ids))
        return false;
    task->tried.ids[task->tried.count++] = server->id;
    struct route route = route_read(world->pool, world_key(task->key), task->worker, &task->tried);
    if (route.action == ROUTE_SEND)
        send_order(world, task->worker, route.server, own_order(world, task));
    return route.action == ROUTE_SEND;
}

void traffic_reply(struct world *world, struct connection *link)
{
    struct order order = link->orders[0];
    struct task *task = order.task;
    memmove(link->orders, link->orders + 1, --link->count * sizeof order);
    link->run--;
    if (!task) {
        route_scrubbed(world->pool, world_key(order.key), link->server, order.generation);
        return;
    }
    if (writes(order.verb) && !task->fans_out && fan_has_overtaken(world->pool, task->sent_at))
        fan_outdate_others(world->pool, world_key(order.key), link->server, world->now);
    if (writes(order.verb))
        route_end_write(link->server, task->worker);
    if (task->fans_out) {
        leg_ended(world, task, link->server, &order);
    } else if (task->verb == FLUSH) {
        flush_part_ended(world, task);
    } else if (order.value.write != 0 || !ask_next_replica(world, task, link->server)) {
        if (task->verb == GET || task->verb == APPEND)
            judge(world, task, order.value);
        conclude(world, task, task->verb != APPEND || order.value.write != 0);
    }
}

void traffic_fail(struct world *world, struct connection *link, bool server_closed)
{
    if (link->count == 0 || (!server_closed && !world_abandon(world, link)))
        return;
    struct connection failed = *link;
    struct server *server = server_retain(link->server);
    link->count = link->run = 0;
    for (const struct order *order = failed.orders; order < failed.orders + failed.count; order++) {
        struct task *task = order->task;
        if (writes(order->verb) && world->flaw != FLAW_NO_DISTRUST)
            route_distrust(world->pool, world_key(order->key), server, world->now);
        if (!task)
            continue;
        if (writes(order->verb))
            route_end_write(server, task->worker);
        if (task->fans_out) {
            leg_ended(world, task, server, NULL);
        } else if (task->verb == FLUSH) {
            route_flush_failed(world->pool, server, world->now);
            flush_part_ended(world, task);
        } else if (!ask_next_replica(world, task, server)) {
            conclude(world, task, false);
        }
    }
    server_release(server);
}
