/* A connection is one worker's pipelined connection to one server, and the one way to connect, start TLS and
 * log in without blocking. Every command written has exactly one op waiting, or one for each key, in the
 * order of the replies. It is never paused, since it is shared, and connects again when it next has something
 * to send.
 *
 * One that carries traffic may hand a request to a further lane (lanes.h), or have it share a fetch
 * (sharing.h). */
#pragma once

#include "backend/deadline.h"
#include "backend/free_list.h"
#include "backend/op_queue.h"
#include "backend/trial.h"
#include "backend/upstream.h"
#include "net/stream.h"
#include "ring/marks.h"

enum { MERGED_KEYS_MAX = 100 };

/* What a connection's owner sets. Further lanes start with the first one's. */
struct connection_terms {
    void *owner;
    uint64_t timeout;     /* see deadline.h; 0 waits for ever */
    bool carries_traffic; /* so its failures count against the server, and `preconnect` applies */
    struct mark latest_mark;
    struct served_counters *served; /* its pool's, for the hits that take the short cut */
};

struct connection {
    struct worker *worker;
    struct server *server;
    struct server_counters *counters;
    struct op_queue ops;
    struct connection *next_dirty;
    struct buffer input, output;
    uint64_t sent;      /* bytes, on this connection */
    uint64_t pace;      /* the latency of its quickest replies of late; 0 until there has been one */
    uint64_t held;      /* its part of the worker's count */
    size_t needed;      /* for the reply that has begun to arrive */
    uint32_t merged;    /* keys in the get that ends the output, if none of it has been sent; else 0 */
    uint32_t joins_max; /* how many keys connection_merge() may add to a get */
    enum { CONNECTION_CLOSED, CONNECTION_CONNECTING, CONNECTION_LOGGING_IN, CONNECTION_OPEN } state;
    bool dirty;
    bool awaits_end; /* of a retrieval whose last key has been answered */
    bool is_checked; /* for a restart of the server */
    struct deadline deadline;
    uint64_t batch_bytes; /* received so far, for the ops that were queued with the oldest */

    struct connection_terms terms;

    /* The owner knows the first lane, and must give the others the same terms. */
    struct connection *first_lane, *next_lane;
    uint32_t lane_number;
    struct parent discards; /* of the ops whose replies nobody wants */
    struct lanes *lanes;    /* these two are the first lane's, and NULL until they are needed */
    struct sharing *sharing;

    struct mark checked_mark;
    struct upstream *upstream;
    uint32_t slot;
    struct config *config;
    const struct pool_config *settings;
    uint32_t login_edition;  /* that it connected with */
    const char *tls_problem; /* what the last failure was, if it was of TLS */
    struct trial trial;
    struct stream stream;
    LIST_ENTRY(connection) in_worker;
};

/* It takes its place in the upstream, and the worker frees it once that is retired and it is idle. */
struct connection *connection_create(struct worker *worker, struct upstream *upstream, uint32_t slot);
/* This must come before the first request, and after each reload. */
void connection_configure(struct connection *connection, struct config *config,
                          const struct pool_config *settings);

/* Queues the request, to be sent at the end of the turn. The op comes back through op_return(), but never
 * before this returns. */
void connection_send(struct connection *connection, struct op *op, const struct request *request);
/* The same with a new op, which its parent frees when it ends. */
static inline struct op *connection_ask(struct connection *connection, struct parent *parent,
                                        const struct request *request, uint16_t tag)
{
    struct op *op = op_create(connection->worker, parent, &request->form, request->key);
    op->tag = tag;
    connection_send(connection, op, request);
    return op;
}

/* For lanes and sharing. The first is connection_send() on this very connection. The last must follow when
 * either starts or stops wanting to see every request. */
void connection_queue(struct connection *connection, struct op *op, const struct request *request);
struct connection *connection_add_lane(struct connection *first, uint32_t number);
void connection_review_short_cut(struct connection *first);

/* Ends the connection, and hands back every op. They may return to this very connection. */
void connection_fail(struct connection *connection, enum failure failure);

/* Connects now, rather than at the first request. */
void connection_preconnect(struct connection *connection);
/* Closes one that is idle. */
void connection_hang_up(struct connection *connection);

static inline bool connection_is_idle(const struct connection *connection)
{
    return op_queue_length(&connection->ops) == 0;
}

/* It will be flushed at the end of the turn. */
void connection_mark_dirty(struct connection *connection);
/* For trials, these two send at once, and the connection may be gone afterwards. The first sends the output
 * up to an offset, and returns whether all of that has gone. The second sends a line that has no op. */
bool connection_send_until(struct connection *connection, uint64_t end);
void connection_interject(struct connection *connection, struct slice line);

static inline void connection_add_op(struct connection *connection, struct op *op)
{
    op->ends_line = true;
    op->queued_at = connection->worker->now;
    op_queue_add(&connection->ops, op);
    counter_add(&connection->counters->requests, 1);
}

/* Adjacent gets, of any clients, become one multiget: the server parses one line and says END once.
 * The output must end in a get that has room. Returns false if that is another command. */
static inline bool connection_join(struct connection *connection, struct op *op, enum command command,
                                   struct slice key)
{
    struct op *last = op_queue_at(&connection->ops, op_queue_length(&connection->ops) - 1);
    /* An op that takes the short cut has its token cut out, so it need not break a line that asks for them.
     */
    if (last->sent_as != command && !(last->sent_as == COMMAND_GETS && op->takes_short_cut))
        return false;
    char *out = buffer_reserve(&connection->output, key.length + 1);
    op->offset = connection->sent + buffer_length(&connection->output) - 1;
    out[-2] = ' ';
    buffer_commit(&connection->output, slice_write(key_write(out - 1, key), SLICE("\r\n")));
    op->sent_as = last->sent_as;
    last->ends_line = false;
    connection->merged++;
    connection_add_op(connection, op);
    return true;
}

/* A short cut of connection_send(), for a request that can join a get whose sending is already seen to. Else
 * it returns false. */
static inline bool connection_merge(struct connection *connection, struct op *op, enum command command,
                                    struct slice key)
{
    return connection->merged - 1 < connection->joins_max && connection_join(connection, op, command, key);
}

void connections_flush(struct worker *worker);
/* When its oldest request times out, or UINT64_MAX. */
uint64_t connection_deadline(const struct connection *connection);
/* Fails the connections that have passed their deadlines. */
void connections_time_out(struct worker *worker);
/* The worker has just not run for this long. */
void connections_note_pause(struct worker *worker, uint64_t pause);
/* Where the command of the connection's `index`th op ends, among all its bytes. */
uint64_t connection_end_of(const struct connection *connection, size_t index);
/* Frees the idle connections of retired upstreams, and the large buffers of the others.
 * Closes those that were made with secrets that have since been read again. */
void connections_tidy(struct worker *worker);
/* Returns whether any had a request. If so, others that were waiting for it may have been queued. */
bool connections_fail_all(struct worker *worker);
/* They must be idle, and flushed. */
void connections_free_all(struct worker *worker);
