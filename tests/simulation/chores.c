/* What cleaner.c, sweeper.c and warmer.c do, cut wherever another thread could come between. */
#include "simulation/world.h"

#include "fleet/handover.h"

static unsigned key_number(struct slice key)
{
    unsigned number = 0;
    while (!slice_equals(world_key(number), key))
        number++;
    return number;
}

static bool is_passed(const struct world *world, const struct server *server, const struct barrier *barrier)
{
    return world->flaw == FLAW_NO_BARRIER || server_passed_barrier(server, barrier);
}

void chores_clean(struct world *world)
{
    struct janitor_model *janitor = &world->janitor;
    struct chore *chores = janitor->chores;
    bool more;
    if (janitor->cleaning == 0) {
        janitor->chore_count = upkeep_claim(world->pool, chores, ENTRY_MARKS_MAX, &more);
        for (size_t i = 0; i < janitor->chore_count; i++)
            server_raise_barrier(chores[i].server, &janitor->barriers[i]);
        if (janitor->chore_count == 0)
            upkeep_tidy(world->pool);
        janitor->cleaning = janitor->chore_count > 0;
        return;
    }
    for (size_t i = 0; i < janitor->chore_count; i++) {
        if (janitor->cleaning == 1 && is_passed(world, chores[i].server, &janitor->barriers[i]))
            upkeep_confirm(world->pool, &chores[i], 1);
        if (janitor->cleaning == 2 && chores[i].wanted && (chores[i].done = world_pick(world, 10) > 0))
            world->boxes[world_box(chores[i].server)][key_number(chore_key(&chores[i]))] = (struct value){0};
    }
    if (janitor->cleaning == 3)
        upkeep_cleaned(world->pool, chores, janitor->chore_count);
    janitor->cleaning = (janitor->cleaning + 1) % 4;
}

void chores_admit(struct world *world)
{
    struct janitor_model *janitor = &world->janitor;
    if (janitor->arriving) {
        upkeep_arrived(world->pool, janitor->arriving, &janitor->check, janitor->outcome, world->now);
        server_release(janitor->arriving);
        janitor->arriving = NULL;
        return;
    }
    if (!(janitor->arriving = upkeep_next_arrival(world->pool, &(uint32_t){0}, &janitor->check)))
        return;
    janitor->outcome = ARRIVAL_EMPTY;
    for (unsigned key = 0; key < KEYS; key++)
        if (world->boxes[world_box(janitor->arriving)][key].write != 0)
            janitor->outcome = janitor->check.owes_flush ? ARRIVAL_FLUSHED : ARRIVAL_USED;
    if (janitor->outcome == ARRIVAL_FLUSHED)
        world_execute(world, world_box(janitor->arriving), &(struct order){.verb = FLUSH});
}

/* A listing is no snapshot, so each key is looked at in a step of its own. */
void chores_sweep(struct world *world)
{
    struct janitor_model *janitor = &world->janitor;
    struct sweep *sweep = &janitor->sweep;
    unsigned step = janitor->sweeping++, key = (step - 2) % KEYS;
    if (step == 0) {
        janitor->listed = 0;
        janitor->sweeping =
            upkeep_next_sweep(world->pool, &(uint32_t){world_pick(world, BOXES)}, sweep, world->now);
    } else if (step == 1) {
        janitor->sweeping -= world->flaw != FLAW_NO_BARRIER && !upkeep_sweep_may_list(world->pool, sweep);
    } else if (step < 2 + KEYS) {
        if (world->boxes[world_box(sweep->server)][key].write &&
            upkeep_is_leftover(world->pool, sweep, world_key(key)))
            janitor->listed |= 1U << key;
    } else if (step == 2 + KEYS) {
        for (key = 0; key < KEYS; key++)
            if (janitor->listed >> key & 1 && upkeep_is_leftover(world->pool, sweep, world_key(key)))
                world->boxes[world_box(sweep->server)][key] = (struct value){0};
    } else {
        upkeep_swept(world->pool, sweep, 0, world->now);
        server_release(sweep->server);
        janitor->sweeping = 0;
    }
}

static void store_copies(struct world *world)
{
    struct parcel *parcel = &world->janitor.parcel;
    for (struct parcel_heir *heir = parcel->heirs; heir < parcel->heirs + parcel->heir_count; heir++) {
        static struct connection connection;
        struct order *order = connection.orders;
        *order = (struct order){heir->suspect ? STORE_COPY : ADD_COPY, key_number(parcel->claim.key),
                                world->janitor.fetched, NULL, 0};
        connection.server = heir->server;
        connection.count = 1;
        if (world_pick(world, 6) == 0 && world_abandon(world, &connection)) {
            heir->outcome = COPY_UNANSWERED;
            continue;
        }
        world_execute(world, world_box(heir->server), order);
        heir->outcome = heir->suspect || order->value.write == 0 ? COPY_STORED : COPY_REFUSED;
    }
}

static unsigned list_next_source(struct world *world)
{
    struct janitor_model *janitor = &world->janitor;
    server_release(janitor->source);
    if (!(janitor->source = transfer_next_source(&janitor->transfer, &janitor->source_id))) {
        transfer_end(&janitor->transfer);
        return 0;
    }
    for (unsigned key = 0; key < KEYS; key++)
        if (world->boxes[world_box(janitor->source)][key].write != 0 &&
            transfer_wants(&janitor->transfer, janitor->source, world_key(key)))
            janitor->wanted |= 1U << key;
    return 1;
}

void chores_warm(struct world *world)
{
    struct janitor_model *janitor = &world->janitor;
    struct parcel *parcel = &janitor->parcel;
    if (janitor->warming == 0) {
        handover_note_announcement(world->pool, false, world->now);
        janitor->source_id = 0;
        janitor->warming = transfer_begin(&janitor->transfer, world->pool, world->now);
    } else if (janitor->warming == 1 && janitor->wanted == 0) {
        janitor->warming = list_next_source(world);
    } else if (janitor->warming == 1) {
        parcel->claim.key = world_key((unsigned)__builtin_ctz(janitor->wanted));
        janitor->wanted &= janitor->wanted - 1;
        transfer_claim(&janitor->transfer, janitor->source, parcel, 1);
        janitor->warming += parcel->state == PARCEL_CLAIMED;
    } else if (janitor->warming == 2) {
        janitor->fetched = world->boxes[world_box(janitor->source)][key_number(parcel->claim.key)];
        janitor->warming++;
    } else if (janitor->warming == 3) {
        if (janitor->fetched.write != 0)
            store_copies(world);
        janitor->warming++;
    } else {
        transfer_release(&janitor->transfer, parcel, 1, world->now);
        janitor->warming = 1;
    }
}

/* The process ends, wherever its jobs are. */
void chores_drop(struct world *world)
{
    struct janitor_model *janitor = &world->janitor;
    for (size_t i = 0; janitor->cleaning > 0 && i < janitor->chore_count; i++)
        server_release(janitor->chores[i].server);
    claim_set_legs(&janitor->parcel.claim, &(struct lineup){0});
    server_release(janitor->sweeping > 0 ? janitor->sweep.server : NULL);
    server_release(janitor->arriving);
    server_release(janitor->source);
    janitor->cleaning = janitor->sweeping = janitor->warming = janitor->wanted = 0;
    janitor->arriving = janitor->source = NULL;
}
