#include "store/sync.h"

#include "backend/token.h"
#include "base/log.h"
#include "base/number.h"
#include "protocol/cas.h"
#include "store/layout_record.h"

/* Another proxy may write between a read and the swap that follows it. */
enum { WRITES_MAX = 4, ITEM_KEY_SIZE = 64 };

/* The steps that are taken at most once. */
enum { DID_READ = 1, DID_LAYOUTS = 2, DID_CHECK = 4, DID_SURVEY = 8, DID_MARK = 16, DID_KEEP = 32 };

/* What an op is for. Its tag is this times STORE_NAMES_MAX, and the number of its name. */
enum purpose {
    READ_RECORD,
    READ_PEERS,
    READ_LAYOUT,
    SURVEY,
    FLUSH,
    WRITE_RECORD,
    WRITE_PEERS,
    KEEP,
    WRITE_LAYOUT
};

static void advance(struct sync *sync);

static struct server *server_of(const struct sync *sync)
{
    return sync->connection->server;
}

static struct slice item_key(char *room, const char *kind, uint64_t name)
{
    return slice_between(room,
                         number_write(slice_write(slice_write(room, KEY_RESERVED), slice_of(kind)), name));
}

static uint64_t name_in(struct slice key)
{
    uint64_t name = 0;
    const char *colon = memrchr(key.data, ':', key.length);
    INVARIANT(colon && number_parse(slice_between(colon + 1, slice_end(key)), UINT64_MAX, &name));
    return name;
}

static void ask(struct sync *sync, const struct request *request, enum purpose purpose, uint32_t name)
{
    sync->pending++;
    connection_ask(sync->connection, &sync->parent, request, (uint16_t)(purpose * STORE_NAMES_MAX + name));
}

static void ask_about(struct sync *sync, enum command command, struct slice key, enum purpose purpose,
                      uint32_t name)
{
    struct request request;
    request_begin(&request, command, key);
    ask(sync, &request, purpose, name);
}

static void read_items(struct sync *sync)
{
    char key[ITEM_KEY_SIZE];
    for (uint32_t i = 0; i < sync->names.count; i++) {
        ask_about(sync, COMMAND_GETS, item_key(key, "proxies:", sync->names.list[i]), READ_PEERS, i);
        ask_about(sync, COMMAND_GETS, item_key(key, "ring:", sync->names.list[i]), READ_RECORD, i);
    }
}

/* None of the store's items needs a fence: each write is a swap, or stores what never changes. */
static void write_item(struct sync *sync, struct slice key, const struct stored_item *item,
                       struct buffer *value, enum purpose purpose, uint32_t name)
{
    struct request request;
    request_begin(&request, !item->exists ? COMMAND_ADD : item->token ? COMMAND_CAS : COMMAND_SET, key);
    request.form.writes = false;
    request.flags = 0;
    request.number = item->token;
    request.value = buffer_bytes(value);
    ask(sync, &request, purpose, name);
    buffer_free(value);
}

static void write_items(struct sync *sync)
{
    struct store *store = sync->store;
    struct buffer value = {0};
    char key[ITEM_KEY_SIZE];
    sync->writes++;
    for (uint32_t i = 0; store->ring && i < sync->names.count; i++) {
        if (sync->records[i].is_current)
            continue;
        record_write(&value, buffer_bytes(&store->ring_text), &sync->marks, server_of(sync)->clean_through,
                     server_of(sync)->id);
        write_item(sync, item_key(key, "ring:", sync->names.list[i]), &sync->records[i], &value, WRITE_RECORD,
                   i);
    }
    for (uint32_t i = 0; i < sync->names.count; i++) {
        if (sync->announcements[i].is_current)
            continue;
        peers_write(&store->peers, &value, store->layout, store->leaving, clock_now());
        write_item(sync, item_key(key, "proxies:", sync->names.list[i]), &sync->announcements[i], &value,
                   WRITE_PEERS, i);
    }
    read_items(sync);
}

static void read_layouts(struct sync *sync)
{
    const struct store *store = sync->store;
    char key[ITEM_KEY_SIZE];
    for (uint32_t i = 0; i < store->layout_count; i++)
        if (!store->layouts[i].layout)
            ask_about(sync, COMMAND_GET, item_key(key, "layout:", store->layouts[i].id), READ_LAYOUT, 0);
}

static void keep_layout(struct sync *sync, const struct layout *layout)
{
    char key[ITEM_KEY_SIZE];
    struct request request;
    request_begin(&request, COMMAND_TOUCH, item_key(key, "layout:", layout->id));
    request.form.writes = false;
    ask(sync, &request, KEEP, 0);
}

static void keep_layouts(struct sync *sync)
{
    const struct ring *ring = sync->store->ring;
    keep_layout(sync, ring->layout);
    for (uint32_t i = 0; i < ring->past_count; i++)
        if (ring->past[i].layout)
            keep_layout(sync, ring->past[i].layout);
}

static void write_layout(struct sync *sync, struct slice key)
{
    const struct layout *layout = store_layout(sync->store, name_in(key));
    struct buffer value = {0};
    if (!layout)
        return;
    layout_record_write(&value, layout);
    write_item(sync, key, &(struct stored_item){0}, &value, WRITE_LAYOUT, 0);
}

bool sync_lacks_mark(const struct sync *sync, const struct ring *ring)
{
    const struct server *server = server_of(sync);
    return ring_serves(ring, server->id) &&
           marks_token(&sync->marks, ring_latest(ring, layout_find(ring->layout, server->id)),
                       server->clean_through) == MARK_PENDING;
}

/* A write that was given up on could land after the mark, and so pass for new. And only a probe's answer
 * shows what kind of server it is. */
static bool wants_mark(const struct sync *sync)
{
    return sync->order.marks_for && sync_lacks_mark(sync, sync->order.marks_for) &&
           server_of(sync)->fences == 0 && counter_read(&server_of(sync)->good_probes) > 0;
}

static void outdate_records(struct sync *sync)
{
    sync->outcome.marks_changed = true;
    marks_drop_through(&sync->marks, server_of(sync)->clean_through);
    for (uint32_t i = 0; i < sync->names.count; i++)
        sync->records[i].is_current = sync->records[i].is_newer;
}

static void note_empty(struct sync *sync)
{
    server_note_clean(server_of(sync), sync->order.marks_for->epoch);
    outdate_records(sync);
}

static void step_ended(struct sync *sync)
{
    if (--sync->pending == 0)
        advance(sync);
}

static void on_token(void *context, const uint64_t *token)
{
    struct sync *sync = context;
    struct server *server = server_of(sync);
    if (token && *token == 0) { /* memcached -C */
        sync->tokens = TOKENS_UNUSABLE;
        sync->outcome.marks_changed = true;
    } else if (token) {
        server_note_clean(server, marks_voided_by(&sync->marks, *token));
        if (sync->done & DID_MARK)
            marks_add(&sync->marks, (struct mark){sync->order.marks_for->epoch, *token},
                      sync->order.marks_for, server->id);
        outdate_records(sync);
    }
    step_ended(sync);
}

static void take_token(struct sync *sync)
{
    sync->pending++;
    token_take(sync->connection, on_token, sync);
}

/* A proxy hands on the tokens of many servers, which do not rise together. */
static void take_survey(struct sync *sync, struct slice stats)
{
    bool counts_items = false, is_empty = false, is_proxy = server_of(sync)->version == UINT32_MAX;
    for (struct slice name, value; reply_take_stat(&stats, &name, &value);) {
        is_proxy |= slice_equals(name, SLICE("mcring_servers"));
        is_proxy |= slice_equals(name, SLICE("proxy_conn_requests"));
        counts_items |= slice_equals(name, SLICE("curr_items"));
        is_empty |= slice_equals(name, SLICE("curr_items")) && slice_equals(value, SLICE("0"));
    }
    sync->tokens = counts_items && !is_proxy ? TOKENS_USABLE : TOKENS_UNUSABLE;
    sync->outcome.marks_changed |= sync->tokens == TOKENS_UNUSABLE;
    if (is_empty && !is_proxy)
        note_empty(sync);
}

static void take_marks(struct sync *sync, const struct record_head *head)
{
    struct server *server = server_of(sync);
    if (head->clean_for == server->id) /* under another address, the same server has other keys */
        server_note_clean(server, head->clean_through);
    for (uint32_t i = 0; i < head->marks.count; i++)
        if (head->marks.list[i].epoch > server->clean_through)
            sync->outcome.marks_changed |=
                marks_add(&sync->marks, head->marks.list[i], sync->store->ring, server->id);
    marks_drop_through(&sync->marks, server->clean_through);
}

static struct stored_item item_in(const struct reply *reply, bool is_current)
{
    struct stored_item item = {.exists = reply->code == REPLY_VALUE, .is_current = is_current};
    if (!item.exists || !cas_token(reply, &item.token))
        item.token = 0;
    return item;
}

static void take_record(struct sync *sync, const struct reply *reply, uint32_t name)
{
    const struct ring *ring = sync->store->ring;
    struct stored_item *item = &sync->records[name];
    struct record_head head;
    *item = item_in(reply, false);
    sync->outcome.lacked_record |= !item->exists && name == 0;
    sync->outcome.had_some_record |= item->exists && sync->writes == 0;
    if (!item->exists ||
        !store_take_record(sync->store, reply->value, server_label(server_of(sync)).name, &head) || !ring)
        return;
    if (store_shares_history(sync->store, &head))
        take_marks(sync, &head);
    bool has_the_marks = head.clean_through >= server_of(sync)->clean_through &&
                         marks_latest(&head.marks).epoch >= marks_latest(&sync->marks).epoch;
    item->is_newer = head.epoch > ring->epoch;
    item->is_current = item->is_newer || (head.epoch == ring->epoch && has_the_marks);
    if (name == 0 && head.epoch >= ring->epoch)
        sync->outcome.recorded = ring->epoch;
}

static void take_reply(struct sync *sync, const struct op *op, const struct reply *reply)
{
    uint32_t name = op->tag % STORE_NAMES_MAX;
    switch ((enum purpose)(op->tag / STORE_NAMES_MAX)) {
    case READ_RECORD:
        take_record(sync, reply, name);
        break;
    case READ_PEERS:
        sync->announcements[name] = item_in(reply, sync->announcements[name].is_current);
        if (reply->code == REPLY_VALUE)
            peers_read(&sync->store->peers, reply->value, clock_now());
        break;
    case READ_LAYOUT:
        if (reply->code == REPLY_VALUE)
            store_take_layout(sync->store, name_in(op_key(op)), reply->value);
        break;
    case SURVEY:
        take_survey(sync, reply->bytes);
        break;
    case FLUSH:
        if (reply->code == REPLY_OK)
            note_empty(sync);
        break;
    case WRITE_PEERS:
        sync->announcements[name].is_current = reply->code == REPLY_STORED || reply_is_error(reply);
        break;
    case WRITE_RECORD:
        sync->outcome.refused |= reply_is_error(reply);
        break;
    case KEEP:
        if (reply->code == REPLY_NOT_FOUND)
            write_layout(sync, op_key(op));
        break;
    case WRITE_LAYOUT:
        break;
    }
}

static void on_reply(struct op *op, const struct reply *reply)
{
    struct sync *sync = CONTAINER_OF(op->parent, struct sync, parent);
    if (reply)
        take_reply(sync, op, reply);
    sync->failed |= !reply;
    op_free(sync->connection->worker, op);
    step_ended(sync);
}

/* Returns whether the step is still to be taken, and notes that it now is. */
static bool once(struct sync *sync, uint32_t step)
{
    bool first = !(sync->done & step);
    sync->done |= step;
    return first;
}

static bool has_announced(const struct sync *sync)
{
    for (uint32_t i = 0; i < sync->names.count; i++)
        if (!sync->announcements[i].is_current)
            return false;
    return true;
}

static bool needs_writing(const struct sync *sync)
{
    for (uint32_t i = 0; sync->store->ring && !sync->outcome.refused && i < sync->names.count; i++)
        if (!sync->records[i].is_current)
            return true;
    return !has_announced(sync);
}

/* Without tokens nothing can be hidden, so a client's flush_all has to be carried out. */
static void take_mark(struct sync *sync)
{
    const struct ring *ring = sync->order.marks_for;
    if (sync->tokens == TOKENS_USABLE)
        take_token(sync);
    else if (ring->floor == ring->flush.ordered && ring->floor > server_of(sync)->clean_through)
        ask_about(sync, COMMAND_FLUSH_ALL, SLICE(""), FLUSH, 0);
}

/* Returns false if there is no step left. */
static bool take_step(struct sync *sync)
{
    if (once(sync, DID_READ))
        read_items(sync);
    else if (once(sync, DID_LAYOUTS))
        read_layouts(sync);
    else if (sync->outcome.lacked_record && sync->marks.count > 0 && !(sync->done & DID_MARK) &&
             once(sync, DID_CHECK))
        take_token(sync); /* to see whether it has restarted, before the marks are written there again */
    else if (wants_mark(sync) && (sync->tokens == TOKENS_UNKNOWN || sync->outcome.lacked_record) &&
             once(sync, DID_SURVEY))
        ask_about(sync, COMMAND_STATS, SLICE(""), SURVEY, 0);
    else if (wants_mark(sync) && once(sync, DID_MARK))
        take_mark(sync);
    else if (sync->store->ring && sync->order.keeps_layouts && once(sync, DID_KEEP))
        keep_layouts(sync);
    else if (needs_writing(sync) && sync->writes < WRITES_MAX)
        write_items(sync);
    else
        return false;
    return true;
}

static void advance(struct sync *sync)
{
    while (sync->pending == 0 && !sync->failed && take_step(sync))
        continue;
    if (sync->pending > 0)
        return;
    sync->outcome.answered = !sync->failed;
    sync->outcome.announced = !sync->failed && has_announced(sync);
    sync->running = false;
    ring_release(sync->order.marks_for);
    sync->on_end(sync);
}

void sync_init(struct sync *sync, struct store *store, struct connection *connection,
               void (*on_end)(struct sync *sync))
{
    static const struct parent_type type = {.on_end = on_reply};
    *sync =
        (struct sync){.store = store, .connection = connection, .on_end = on_end, .parent = {.type = &type}};
}

void sync_start(struct sync *sync, struct sync_order order)
{
    INVARIANT(!sync->running);
    sync->outcome = (struct sync_outcome){.began_at = clock_now()};
    sync->running = true;
    sync->order = order;
    ring_retain(order.marks_for);
    sync->names = sync->store->names;
    for (uint32_t i = 0; i < STORE_NAMES_MAX; i++)
        sync->announcements[i] = (struct stored_item){.is_current = sync->store->is_silent};
    sync->done = sync->writes = 0;
    sync->failed = false;
    advance(sync);
}
