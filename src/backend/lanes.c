#include "backend/lanes.h"

#include "base/table.h"

#define KEPT_FOR (5 * SECOND) /* after the last long transfer */
#define REFUSED_FOR (5 * SECOND)

enum { BUCKETS = 1024, STAYING_BITS = 1 << 15 };

struct lanes {
    uint64_t transfer_at, refused_until;
    struct lane_use {
        uint64_t long_until; /* when the last op of a long transfer was queued */
        /* When an op was last queued whose key, or whose parent if it writes, has this hash. That spares most
         * searches of the queue. */
        uint64_t queued_at[BUCKETS];
    } uses[LANES_MAX];
};

static uint64_t hash_of_key(struct slice key)
{
    return table_hash(key, 0);
}

static uint64_t hash_of_parent(const struct op *op)
{
    return table_hash(SLICE(""), (uintptr_t)op->parent);
}

static struct lane_use *use_of(const struct connection *lane)
{
    return &lane->first_lane->lanes->uses[lane->lane_number];
}

static void note_op(struct connection *lane, const struct op *op, struct slice key, uint64_t queued_at)
{
    use_of(lane)->queued_at[hash_of_key(key) % BUCKETS] = queued_at;
    if (op->form.writes)
        use_of(lane)->queued_at[hash_of_parent(op) % BUCKETS] = queued_at;
}

void lanes_expect_transfer(struct connection *first, const struct op *op)
{
    if (!first->lanes) {
        first->lanes = memory_zeroed(1, sizeof *first->lanes);
        connection_review_short_cut(first);
        for (size_t i = 0; i < op_queue_length(&first->ops); i++) {
            const struct op *each = op_queue_at(&first->ops, i);
            note_op(first, each, op_key(each), each->queued_at);
        }
    }
    first->lanes->transfer_at = first->worker->now;
    op->parent->is_bulky = true;
}

static bool has_ops_from(const struct connection *lane, uint64_t time)
{
    return !connection_is_idle(lane) && op_queue_first(&lane->ops)->queued_at <= time;
}

static bool is_busy(const struct connection *lane)
{
    return has_ops_from(lane, use_of(lane)->long_until);
}

/* The lane with an op on the key, or if `writer` is not NULL, with a write of that parent. The lane that the
 * op would take anyway need not be searched. */
static struct connection *find(struct connection *first, uint64_t hash, struct slice key,
                               const struct parent *writer, const struct connection *except)
{
    for (struct connection *lane = first; lane; lane = lane->next_lane) {
        if (lane == except || !has_ops_from(lane, use_of(lane)->queued_at[hash % BUCKETS]))
            continue;
        for (size_t i = op_queue_length(&lane->ops); i-- > 0;) {
            const struct op *op = op_queue_at(&lane->ops, i);
            if (writer ? op->parent == writer && op->form.writes
                       : op->parent != &lane->discards && slice_equals(op_key(op), key))
                return lane;
        }
    }
    return NULL;
}

static bool are_refused(const struct connection *first)
{
    return first->worker->now < first->lanes->refused_until || first->worker->exiting;
}

/* One without a long transfer, or NULL. */
static struct connection *clear_lane(struct connection *first)
{
    if (are_refused(first))
        return is_busy(first) ? NULL : first;
    uint32_t taken = 0;
    for (struct connection *lane = first; lane; lane = lane->next_lane) {
        if (!is_busy(lane))
            return lane;
        taken |= 1U << lane->lane_number;
    }
    uint32_t number = (uint32_t)__builtin_ctz(~taken);
    return number < LANES_MAX ? connection_add_lane(first, number) : NULL;
}

/* Long transfers keep together. No lane is opened for them, so a client that is alone needs only the one. */
static struct connection *bulk_lane(struct connection *first)
{
    struct connection *chosen = first;
    for (struct connection *lane = first->next_lane; lane && !are_refused(first); lane = lane->next_lane)
        if (is_busy(lane) || !is_busy(chosen))
            chosen = lane;
    return chosen;
}

struct connection *lanes_place(struct connection *first, struct op *op, struct slice key,
                               struct connection *wanted)
{
    if (!first->lanes)
        return first;
    struct connection *usual = wanted ? wanted : op->parent->is_bulky ? bulk_lane(first) : clear_lane(first);
    usual = usual ? usual : first;
    struct connection *own = find(first, hash_of_parent(op), key, op->parent, usual);
    usual = own ? own : usual;
    struct connection *lane = find(first, hash_of_key(key), key, NULL, usual);
    lane = lane ? lane : usual;
    note_op(lane, op, key, first->worker->now);
    if (op->parent->is_bulky) {
        use_of(lane)->long_until = first->worker->now;
        op->takes_short_cut = false; /* so that a small reply is noticed */
    }
    return lane;
}

static void discard(struct op *op, struct connection *connection, const struct reply *reply)
{
    (void)reply;
    op_free(connection->worker, op);
}

/* Leaves an op in its place, to take the reply that is still to come. */
static void move(struct connection *from, size_t index, struct connection *to)
{
    struct op *op = op_queue_at(&from->ops, index);
    struct op *left = op_create(from->worker, &from->discards, &op->form, op_key(op));
    left->on_return = discard;
    left->is_uncounted = true;
    left->queued_at = op->queued_at;
    left->offset = op->offset;
    left->sent_as = op->sent_as;
    left->ends_line = op->ends_line;
    op_queue_replace(&from->ops, index, left);
    struct request request;
    request_begin(&request, op->sent_as, op_key(op));
    op->takes_short_cut = false; /* which would time it from now */
    note_op(to, op, op_key(op), to->worker->now);
    connection_queue(to, op, &request);
}

static bool is_small_get(const struct op *op)
{
    return (op->sent_as == COMMAND_GET || op->sent_as == COMMAND_GETS) && op->on_return &&
           !op->parent->is_bulky && !op->is_uncounted;
}

static void set_bit(uint8_t *bits, uint64_t hash)
{
    bits[hash % STAYING_BITS / 8] |= (uint8_t)(1U << hash % 8);
}

static bool has_bit(const uint8_t *bits, uint64_t hash)
{
    return bits[hash % STAYING_BITS / 8] >> hash % 8 & 1;
}

/* A get stays if another op on its key does, or a write of its parent. */
static void move_small_gets(struct connection *lane)
{
    uint8_t writers[STAYING_BITS / 8] = {0}, staying[STAYING_BITS / 8] = {0};
    size_t count = op_queue_length(&lane->ops);
    for (size_t i = 0; i < count; i++)
        if (op_queue_at(&lane->ops, i)->form.writes)
            set_bit(writers, hash_of_parent(op_queue_at(&lane->ops, i)));
    for (size_t i = 0; i < count; i++) {
        const struct op *op = op_queue_at(&lane->ops, i);
        if (op->parent != &lane->discards && (!is_small_get(op) || has_bit(writers, hash_of_parent(op))))
            set_bit(staying, hash_of_key(op_key(op)));
    }
    struct connection *to = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct op *op = op_queue_at(&lane->ops, i);
        if (!is_small_get(op) || has_bit(staying, hash_of_key(op_key(op))))
            continue;
        if (!to && !(to = clear_lane(lane->first_lane)))
            return;
        move(lane, i, to);
    }
}

void lanes_note_transfer(struct connection *lane)
{
    const struct op *oldest = op_queue_first(&lane->ops);
    bool was_known = lane->first_lane->lanes && oldest->parent->is_bulky && is_busy(lane);
    lanes_expect_transfer(lane->first_lane, oldest);
    if (was_known)
        return;
    struct lane_use *use = use_of(lane);
    for (size_t i = 0; i < op_queue_length(&lane->ops); i++)
        if (op_queue_at(&lane->ops, i)->parent == oldest->parent)
            use->long_until = MAX(use->long_until, op_queue_at(&lane->ops, i)->queued_at);
    /* Gets that were moved have proved long themselves, and others like them would be fetched twice too. */
    if (oldest->parent != &lane->discards)
        move_small_gets(lane);
}

void lanes_note_refusal(struct connection *first)
{
    first->lanes->refused_until = first->worker->now + REFUSED_FOR;
}

static bool have_ended(const struct connection *first)
{
    return first->worker->now >= first->lanes->transfer_at + KEPT_FOR;
}

bool lanes_can_spare(const struct connection *lane)
{
    return lane != lane->first_lane && have_ended(lane->first_lane);
}

void lanes_tidy(struct connection *first)
{
    if (first->lanes && !first->next_lane && have_ended(first))
        lanes_free(first);
}

void lanes_free(struct connection *first)
{
    free(first->lanes);
    first->lanes = NULL;
    connection_review_short_cut(first);
}
