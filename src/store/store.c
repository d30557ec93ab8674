#include "store/store.h"

#include "base/log.h"
#include "ring/ring_edit.h"
#include "store/layout_record.h"

#include <xxhash.h>

void store_forget_layouts(struct store *store)
{
    while (store->layout_count > 0)
        layout_release(store->layouts[--store->layout_count].layout);
}

static void forget_found(struct store *store)
{
    while (store->found_count > 0)
        ring_release(store->found[--store->found_count]);
    store_forget_layouts(store);
}

void store_free(struct store *store)
{
    forget_found(store);
    layout_release(store->layout);
    ring_release(store->ring);
    ring_release(store->heard);
    buffer_free(&store->ring_text);
}

uint64_t store_new_epoch(struct store *store)
{
    return store->latest_epoch = MAX(store->latest_epoch + 1, clock_unix_milliseconds());
}

void store_note_epoch(struct store *store, uint64_t epoch)
{
    store->latest_epoch = MAX(store->latest_epoch, epoch);
}

void store_join(struct store *store, uint64_t cluster_id, uint64_t since)
{
    peers_become(&store->peers, cluster_id);
    store->base_epoch = MAX(store->base_epoch, since);
}

void store_set_pool_names(struct store *store, const char *const *names, uint32_t count)
{
    store->names.count = MIN(count + 1, STORE_NAMES_MAX);
    for (uint32_t i = 1; i < store->names.count; i++)
        store->names.list[i] = XXH3_64bits(names[i - 1], strlen(names[i - 1]));
}

uint64_t store_sum_pool_names(const struct store *store)
{
    uint64_t sum = 0;
    for (uint32_t i = 1; i < store->names.count; i++)
        sum += store->names.list[i];
    return sum;
}

void store_set_layout(struct store *store, struct layout *layout)
{
    if (store->layout && store->layout->id != layout->id) {
        ring_release(store->heard);
        store->heard = NULL;
    }
    layout_retain(layout);
    layout_release(store->layout);
    store->layout = layout;
    store->names.list[0] = layout->fingerprint;
}

void store_set_ring(struct store *store, struct ring *ring)
{
    if (!store->ring)
        forget_found(store);
    ring_retain(ring);
    ring_release(store->ring);
    store->ring = ring;
    store_set_layout(store, ring->layout);
    buffer_free(&store->ring_text);
    record_write_ring(&store->ring_text, ring, store->peers.self);
}

static struct past_layout *wanted_layout(const struct store *store, uint64_t id)
{
    for (uint32_t i = 0; i < store->layout_count; i++)
        if (store->layouts[i].id == id)
            return (struct past_layout *)&store->layouts[i];
    return NULL;
}

struct layout *store_layout(const struct store *store, uint64_t id)
{
    const struct past_layout *known = store->ring ? ring_past(store->ring, id) : NULL;
    if (id == store->layout->id)
        return store->layout;
    known = known && known->layout ? known : wanted_layout(store, id);
    return known ? known->layout : NULL;
}

void store_want_layout(struct store *store, uint64_t id)
{
    if (!store_layout(store, id) && !wanted_layout(store, id) && store->layout_count < STORE_LAYOUTS_MAX)
        store->layouts[store->layout_count++] = (struct past_layout){.id = id};
}

void store_take_layout(struct store *store, uint64_t id, struct slice text)
{
    struct past_layout *wanted = wanted_layout(store, id);
    if (wanted && !wanted->layout)
        wanted->layout = layout_record_read(text, id);
}

static void bind_layouts(const struct store *store, struct ring *ring)
{
    ring->layout = layout_retain(store_layout(store, ring->layout_id));
    for (uint32_t i = 0; i < ring->past_count; i++)
        ring->past[i].layout = layout_retain(store_layout(store, ring->past[i].id));
}

/* The place of the found ring with this layout, or a free one, or else that of the oldest. */
static uint32_t place_for(const struct store *store, uint64_t layout_id)
{
    uint32_t oldest = 0;
    for (uint32_t i = 0; i < store->found_count; i++) {
        if (store->found[i]->layout_id == layout_id)
            return i;
        oldest = store->found[i]->epoch < store->found[oldest]->epoch ? i : oldest;
    }
    return store->found_count < STORE_FOUND_MAX ? store->found_count : oldest;
}

static const char *find(struct store *store, const struct record_head *head)
{
    uint32_t place = place_for(store, head->layout_id);
    if (place < store->found_count && store->found[place]->epoch >= head->epoch)
        return NULL;
    struct ring *ring;
    const char *fault = record_read_ring(head->ring, &ring);
    if (fault)
        return fault;
    if (place < store->found_count)
        ring_release(store->found[place]);
    store->found_count += place == store->found_count;
    store->found[place] = ring;
    store_want_layout(store, ring->layout_id);
    for (uint32_t i = 0; i < ring->past_count; i++)
        store_want_layout(store, ring->past[i].id);
    return NULL;
}

static const char *hear(struct store *store, const struct record_head *head)
{
    if (head->layout_id != store->ring->layout_id || head->author == store->peers.self ||
        head->epoch <= store->base_epoch || head->epoch == store->ring->epoch ||
        head->epoch == store->heard_epoch)
        return NULL;
    struct ring *ring;
    const char *fault = record_read_ring(head->ring, &ring);
    if (fault)
        return fault;
    bind_layouts(store, ring);
    if (store->heard) {
        ring->epoch = MAX(ring->epoch, store->heard->epoch);
        ring_merge(ring, store->heard, true);
    }
    ring_release(store->heard);
    store->heard = ring;
    store->heard_epoch = head->epoch;
    return NULL;
}

void store_note_damage(struct store *store, const char *source, const char *fault)
{
    store->found_damage = true;
    log_error(POOL_FORMAT "cannot use the record from %s, %s: %s", store->pool_name, source,
              store->ring ? "and will write it again"
                          : "so all that is cached is taken to be old (`mcringctl trust` undoes that)",
              fault);
}

bool store_take_record(struct store *store, struct slice text, const char *source, struct record_head *head)
{
    const char *fault = record_read_head(text, head);
    uint64_t latest =
        fault ? 0 : MAX(head->epoch, MAX(head->clean_through, marks_latest(&head->marks).epoch));
    fault = record_epoch_is_absurd(latest) ? RECORD_ABSURD : fault;
    fault = fault ? fault : store->ring ? hear(store, head) : find(store, head);
    if (fault) {
        store_note_damage(store, source, fault);
        return false;
    }
    store_note_epoch(store, latest);
    if (head->author == store->peers.self)
        store->own_epoch = MAX(store->own_epoch, head->epoch);
    return true;
}

void store_inherit(struct store *store, const struct store *former)
{
    struct buffer text = {0};
    struct record_head head;
    if (!former->ring)
        return;
    record_write(&text, buffer_bytes(&former->ring_text), &(struct marks){0}, 0, 0);
    store_take_record(store, buffer_bytes(&text), "the last config", &head);
    for (struct past_layout *wanted = store->layouts; wanted < store->layouts + store->layout_count; wanted++)
        if (!wanted->layout)
            wanted->layout = layout_retain(store_layout(former, wanted->id));
    buffer_free(&text);
}

bool store_shares_history(const struct store *store, const struct record_head *head)
{
    return store->ring && (head->layout_id == store->ring->layout_id ||
                           (head->layout_id == store->base_layout_id && head->epoch <= store->base_epoch));
}

/* Whether the newer ring has taken account of the older. */
static bool descends_from(const struct ring *newer, const struct ring *older)
{
    const struct past_layout *past = ring_past(newer, older->layout_id);
    return (past && past->ended > older->epoch) || MAX(newer->floor, newer->trusted) > older->epoch;
}

const struct ring *store_newest_found(const struct store *store)
{
    const struct ring *newest = NULL;
    for (uint32_t i = 0; i < store->found_count; i++)
        newest = !newest || store->found[i]->epoch > newest->epoch ? store->found[i] : newest;
    return newest;
}

struct ring *store_copy_found(const struct store *store, const struct ring *found)
{
    struct ring *ring = ring_copy(found, found->epoch);
    bind_layouts(store, ring);
    if (ring->layout)
        return ring_finish(ring);
    ring_release(ring);
    return NULL;
}

struct ring *store_resume(struct store *store, struct layout *layout)
{
    const struct ring *newest = store_newest_found(store);
    for (uint32_t i = 0; i < store->found_count; i++)
        bind_layouts(store, store->found[i]);
    uint64_t epoch = store_new_epoch(store);
    struct ring *ring = newest ? ring_copy(newest, epoch) : ring_create(layout, epoch);
    if (newest) {
        store->base_epoch = newest->epoch;
        store->base_layout_id = newest->layout_id;
        ring_set_layout(ring, layout);
    }
    for (uint32_t i = 0; i < store->found_count; i++)
        if (store->found[i] != newest && !descends_from(newest, store->found[i]))
            ring_absorb(ring, store->found[i]);
    if (store->found_damage)
        ring->floor = epoch;
    if (newest && ring_equals(ring, newest))
        ring->epoch = newest->epoch;
    forget_found(store);
    return ring;
}
