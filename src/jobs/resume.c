#include "jobs/resume.h"

#include "ring/ring_edit.h"

/* The last run's debts are gone. Its last writes may still be on their way, so these servers must first pass
 * their probes. */
static void distrust_absent(struct coordinator *coordinator, const struct ring *ring)
{
    for (uint32_t i = 0; i < ring->standing_count; i++) {
        const struct standing *standing = &ring->standings[i];
        struct node *node = coordinator_node(coordinator, standing->server_id);
        if (standing->state == STATE_SERVING)
            continue;
        node_make_cold(node, SWEEP_RESTART);
        if (!standing->drained)
            health_presume_down(&node->health, "it was out when the proxy started", coordinator->worker->now);
    }
}

struct ring *resume_ring(struct coordinator *coordinator)
{
    struct store *store = &coordinator->store;
    struct state *state = coordinator->host->state;
    for (uint32_t i = 0; state && i < coordinator->pool_count; i++)
        state_load(state, coordinator->pools[i]->settings->name, store);
    struct ring *ring = store_resume(store, coordinator->layout);
    uint64_t recorded_epoch = ring->epoch;
    bool is_edited = false;
    ring->epoch = store_new_epoch(store);
    for (uint32_t i = 0; state && i < coordinator->pool_count; i++)
        is_edited |= state_upgrade(state, coordinator->pools[i]->settings->name, ring);
    for (uint32_t i = 0; is_edited && i < coordinator->node_count; i++) /* release 1.0.0 left no records */
        coordinator->nodes[i]->is_new &= !ring_standing(ring, coordinator->nodes[i]->server->id)->drained;
    /* A flush_all that fell due while no proxy ran. Sending it now would remove what others have stored
     * since. */
    if (ring->flush.due > 0 && ring->flush.due <= clock_unix_milliseconds()) {
        ring->floor = ring->epoch;
        ring->flush.due = 0;
        is_edited = true;
    }
    ring->epoch = is_edited ? ring->epoch : recorded_epoch;
    return ring_finish(ring);
}

void resume_from_records(struct coordinator *coordinator)
{
    struct ring *ring = resume_ring(coordinator);
    distrust_absent(coordinator, ring);
    coordinator_adopt(coordinator, (struct view){ring->epoch, PHASE_RECORDING, CHANGE_URGENT,
                                                 ring_retain(coordinator->view.now), ring});
}

uint64_t resume_newest_epoch(const struct coordinator *coordinator)
{
    const struct ring *newest = store_newest_found(&coordinator->store);
    return newest ? newest->epoch : 0;
}

struct ring *resume_exactly(struct coordinator *coordinator, uint64_t epoch)
{
    const struct ring *newest = store_newest_found(&coordinator->store);
    return newest && newest->epoch == epoch ? store_copy_found(&coordinator->store, newest) : NULL;
}

void resume_save(struct coordinator *coordinator)
{
    for (uint32_t i = 0; coordinator->host->state && i < coordinator->pool_count; i++)
        state_save(coordinator->host->state, coordinator->pools[i]->settings->name, coordinator->store.ring,
                   coordinator->store.peers.self);
}
