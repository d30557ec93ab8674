#include "backend/sharing.h"

#include "backend/lanes.h"
#include "base/table.h"
#include "protocol/cas.h"

#define COOLS_AFTER SECOND
/* A check does not count as a use of the item, so fetches must keep it from being evicted. */
#define COPY_LIFETIME (2 * SECOND)

enum {
    HOT_KEYS_MAX = 16, /* of one server */
    CANDIDATES = 8,
    HITS_TO_BE_HOT = 4,
    COPIES_BYTES_MAX = 16 << 20, /* of one worker */
    ROUND_BYTES_MAX = 16 << 20,  /* of answers, all made before the memory limit is next looked at */
};

struct shared_key {
    struct connection *first;
    struct round *latest; /* NULL if it has ended, or another op on the key has been sent since */
    uint32_t rounds;      /* under way */
    bool has_cooled;      /* so it takes no more readers */
    uint64_t read_at;
    size_t size; /* of the last hit */

    struct buffer copy;        /* a whole reply to `gets` */
    struct connection *source; /* the lane that it came on; NULL once it is void */
    uint64_t token, fetched_at;
    uint8_t key_length;
    char key[KEY_MAX];
};

struct round {
    struct parent parent;
    struct shared_key *hot;
    struct connection *lane;
    const struct op *op;
    struct op_queue readers;
    struct op_queue later; /* they came too late, and have the next round */
};

struct sharing {
    struct candidate {
        uint64_t hash, since;
        uint32_t hits;
    } candidates[CANDIDATES];
    bool lacks_checks;
    uint32_t count;
    struct shared_key *keys[HOT_KEYS_MAX];
};

static struct slice key_of(const struct shared_key *hot)
{
    return (struct slice){hot->key, hot->key_length};
}

static struct shared_key *find(const struct sharing *sharing, struct slice key)
{
    for (uint32_t i = 0; i < sharing->count; i++)
        if (slice_equals(key_of(sharing->keys[i]), key))
            return sharing->keys[i];
    return NULL;
}

/* Keys that share a place take hits from one another, so only one that has most of them gets there. */
static bool has_become_hot(struct sharing *sharing, const struct op *op)
{
    uint64_t hash = table_hash(op_key(op), 0);
    struct candidate *candidate = &sharing->candidates[hash % CANDIDATES];
    if (candidate->hits == 0 || op->queued_at > candidate->since + COOLS_AFTER)
        *candidate = (struct candidate){hash, op->queued_at, 0};
    candidate->hits = candidate->hash == hash ? candidate->hits + 1 : candidate->hits - 1;
    if (candidate->hits < HITS_TO_BE_HOT)
        return false;
    candidate->hits = 0;
    return true;
}

void sharing_note_hit(struct connection *first, const struct op *op, size_t size)
{
    if (!first->terms.carries_traffic || op->is_uncounted || op->form.writes)
        return;
    if (!first->sharing)
        first->sharing = memory_zeroed(1, sizeof *first->sharing);
    struct sharing *sharing = first->sharing;
    if (!has_become_hot(sharing, op) || sharing->count == HOT_KEYS_MAX || find(sharing, op_key(op)))
        return;
    struct shared_key *hot = sharing->keys[sharing->count++] = memory_allocate(sizeof *hot);
    *hot = (struct shared_key){
        .first = first, .read_at = first->worker->now, .size = size, .key_length = op->key_length};
    slice_write(hot->key, op_key(op));
    connection_review_short_cut(first);
}

bool sharing_has_hot_keys(const struct connection *first)
{
    return first->sharing && first->sharing->count > 0;
}

static void drop_copy(struct shared_key *hot)
{
    hot->first->worker->copied_bytes -= hot->copy.capacity;
    buffer_free(&hot->copy);
    hot->source = NULL;
}

/* A server that runs with -C gives every item the token 0. Without stale protection, clients may choose
 * tokens themselves, and so give two values the same one. */
static void keep_copy(struct shared_key *hot, struct connection *lane, const struct reply *reply)
{
    size_t size = reply->bytes.length;
    drop_copy(hot);
    if (!cas_token(reply, &hot->token) || hot->token == 0 || !lane->settings->stale_protection ||
        hot->first->sharing->lacks_checks || lane->server->version < commands[COMMAND_ME].since ||
        lane->worker->copied_bytes + size > COPIES_BYTES_MAX)
        return;
    hot->copy = (struct buffer){.memory = memory_allocate(size), .capacity = size};
    buffer_commit(&hot->copy, slice_write(hot->copy.memory, reply->bytes));
    lane->worker->copied_bytes += size;
    hot->source = lane;
    hot->fetched_at = lane->worker->now;
}

static void on_round_end(struct op *op, const struct reply *reply);

static void start_round(struct shared_key *hot, bool may_check)
{
    static const struct parent_type type = {.on_end = on_round_end};
    struct worker *worker = hot->first->worker;
    struct round *round = memory_allocate(sizeof *round);
    struct connection *source =
        may_check && worker->now < hot->fetched_at + COPY_LIFETIME ? hot->source : NULL;
    *round = (struct round){.parent = {.type = &type, .is_bulky = !source && hot->size >= LONG_TRANSFER},
                            .hot = hot};
    struct request request;
    request_begin(&request, COMMAND_GETS, key_of(hot));
    struct op *op = op_create(worker, &round->parent, &request.form, request.key);
    op->is_uncounted = true;
    round->op = op;
    round->lane = lanes_place(hot->first, op, request.key, source);
    if (round->lane == source)
        request_begin(&request, op->form.command = COMMAND_ME, key_of(hot));
    connection_queue(round->lane, op, &request);
    hot->latest = round;
    hot->rounds++;
}

static bool is_check(const struct round *round)
{
    return round->op->sent_as == COMMAND_ME;
}

/* TLS may have sent a part of what the socket is said not to have taken. */
static bool is_unsent(const struct round *round)
{
    const struct connection *lane = round->lane;
    return round->op->offset >= lane->sent &&
           (lane->state != CONNECTION_OPEN || !(lane->stream.watching & EV_WRITE));
}

static void add_reader(struct round *round, struct op *op)
{
    bool has_room = op_queue_length(&round->readers) * round->hot->size < ROUND_BYTES_MAX;
    op_queue_add(is_unsent(round) && has_room && op_queue_length(&round->later) == 0 ? &round->readers
                                                                                     : &round->later,
                 op);
}

static void move_all(struct op_queue *to, struct op_queue *from)
{
    while (op_queue_length(from) > 0)
        op_queue_add(to, op_queue_take(from));
}

/* Gives a fetch to the round's readers that have none on its way. */
static void fetch_for(struct round *round)
{
    struct shared_key *hot = round->hot;
    struct op_queue *waiting = is_check(round) ? &round->readers : &round->later;
    if (is_check(round))
        move_all(waiting, &round->later);
    for (size_t i = 0, most = ROUND_BYTES_MAX / (hot->size + 1) + 1; op_queue_length(waiting) > 0; i++) {
        if (i % most == 0)
            start_round(hot, false);
        op_queue_add(&hot->latest->readers, op_queue_take(waiting));
    }
}

bool sharing_takes(struct connection *first, struct op *op, const struct request *request)
{
    struct shared_key *hot = find(first->sharing, request->key);
    enum command command = request->form.command;
    if (!hot)
        return false;
    if ((command != COMMAND_GET && command != COMMAND_GETS) || !op->on_return || hot->has_cooled) {
        /* A check that failed would fetch after this op, and its readers would see a write that followed
         * them. */
        if (hot->latest)
            fetch_for(hot->latest);
        hot->latest = NULL;
        if (op->form.writes)
            hot->source = NULL;
        return false;
    }
    hot->read_at = op->queued_at = first->worker->now;
    op->sent_as = command;
    if (!hot->latest) {
        start_round(hot, true);
        op_queue_add(&hot->latest->readers, op);
    } else {
        add_reader(hot->latest, op);
    }
    return true;
}

/* Writes the first line where it ends at the value, and reads the reply that this makes. */
static struct reply with_line(struct slice line, struct slice value)
{
    char *start = (char *)value.data - line.length - 2;
    slice_write(slice_write(start, line), SLICE("\r\n"));
    struct reply reply;
    INVARIANT(reply_read(slice_between(start, slice_end(value) + 2), &reply) == REPLY_WHOLE);
    return reply;
}

/* `hit` is a reply to `gets`, in memory that may be written, and it is left as it was. Readers that want no
 * token get it without, so that nobody need copy the value to strip it. */
static void give_hit(struct round *round, const struct reply *hit)
{
    char text[REPLY_LINE_MAX];
    struct slice line =
        slice_between(text, slice_write(text, slice_between(hit->bytes.data, hit->value.data - 2)));
    struct slice plain = slice_between(text, memrchr(text, ' ', line.length));
    uint64_t token;
    if (!cas_token(hit, &token))
        token = 0;
    while (op_queue_length(&round->readers) > 0) {
        struct op *op = op_queue_take(&round->readers);
        bool counts = op->mark == MARK_NONE || token > op->mark;
        counter_add(&round->lane->counters->hits, counts);
        if (counts && op->form.command == COMMAND_GET) {
            op->sent_as = COMMAND_GET;
            op->mark = MARK_NONE;
        }
        struct reply reply = with_line(op->sent_as == COMMAND_GET ? plain : line, hit->value);
        op_return(op, round->lane, &reply);
    }
    with_line(line, hit->value);
}

static void give_miss(struct round *round)
{
    struct reply miss = reply_made(REPLY_MISS, SLICE(""));
    while (op_queue_length(&round->readers) > 0) {
        counter_add(&round->lane->counters->misses, 1);
        op_return(op_queue_take(&round->readers), round->lane, &miss);
    }
}

static void give_failure(struct round *round)
{
    move_all(&round->readers, &round->later);
    while (op_queue_length(&round->readers) > 0) {
        struct op *op = op_queue_take(&round->readers);
        op->failure = round->op->failure;
        op->may_have_run = round->op->may_have_run;
        op_return(op, round->lane, NULL);
    }
}

/* The next round starts before anyone is answered, since an answer may bring on its client's next op. */
static void take_reply(struct round *round, const struct reply *reply)
{
    struct shared_key *hot = round->hot;
    struct reply hit = *reply;
    uint64_t token;
    if (reply->code == REPLY_VALUE) {
        hot->size = reply->value.length;
        hot->has_cooled |= hot->size < SHARED_VALUE_MIN / 2;
        keep_copy(hot, round->lane, reply);
    } else if (reply->code == REPLY_MISS || reply->code == REPLY_EN) {
        drop_copy(hot);
    } else if (hot->source != round->lane || !cas_token(reply, &token) || token != hot->token) {
        hot->first->sharing->lacks_checks |= !cas_token(reply, &token);
        drop_copy(hot);
        fetch_for(round);
        return;
    } else {
        INVARIANT(reply_read(buffer_bytes(&hot->copy), &hit) == REPLY_WHOLE);
    }
    if (op_queue_length(&round->later) > 0) {
        start_round(hot, true);
        op_queue_add(&hot->latest->readers, op_queue_take(&round->later));
        while (op_queue_length(&round->later) > 0)
            add_reader(hot->latest, op_queue_take(&round->later));
    }
    if (hit.code == REPLY_VALUE)
        give_hit(round, &hit);
    else
        give_miss(round);
}

static void on_round_end(struct op *op, const struct reply *reply)
{
    struct round *round = CONTAINER_OF(op->parent, struct round, parent);
    if (round->hot->latest == round)
        round->hot->latest = NULL;
    if (reply)
        take_reply(round, reply);
    else
        give_failure(round);
    round->hot->rounds--;
    op_free(round->lane->worker, op);
    op_queue_free(&round->readers);
    op_queue_free(&round->later);
    free(round);
}

void sharing_note_close(const struct connection *lane)
{
    const struct sharing *sharing = lane->first_lane->sharing;
    for (uint32_t i = 0; sharing && i < sharing->count; i++)
        if (sharing->keys[i]->source == lane)
            sharing->keys[i]->source = NULL;
}

void sharing_note_failure(const struct connection *lane)
{
    const struct sharing *sharing = lane->first_lane->sharing;
    for (uint32_t i = 0; sharing && i < sharing->count; i++)
        if (sharing->keys[i]->latest && sharing->keys[i]->latest->lane == lane)
            sharing->keys[i]->latest = NULL;
}

static void forget(struct sharing *sharing, uint32_t index)
{
    drop_copy(sharing->keys[index]);
    free(sharing->keys[index]);
    sharing->keys[index] = sharing->keys[--sharing->count];
}

void sharing_tidy(struct connection *first)
{
    struct sharing *sharing = first->sharing;
    if (!sharing)
        return;
    for (uint32_t i = sharing->count; i-- > 0;) {
        const struct shared_key *hot = sharing->keys[i];
        if (hot->rounds == 0 && (hot->has_cooled || first->worker->now > hot->read_at + COOLS_AFTER))
            forget(sharing, i);
    }
    sharing->lacks_checks &= sharing->count > 0;
    connection_review_short_cut(first);
}

void sharing_free(struct connection *first)
{
    while (sharing_has_hot_keys(first))
        forget(first->sharing, 0);
    free(first->sharing);
    first->sharing = NULL;
}
