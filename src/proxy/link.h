/* A link is one worker's pipelined connection to one server. Only that worker touches it.
 * Every command written has exactly one slot waiting, or one for each key, in the order of the replies.
 * A link is never paused, since it is shared, and connects again when it next has something to send. */
#pragma once

#include "base/stream.h"
#include "proxy/convoy.h"
#include "proxy/trial.h"
#include "proxy/worker.h"

enum { MERGED_KEYS_MAX = 100 };

struct link {
    struct worker *worker;
    struct pool *pool;
    struct server *server;
    struct server_counters *counters;
    struct convoy slots;
    struct link *next_dirty;
    struct buffer input, output;
    uint64_t sent;   /* bytes taken off the output since it last failed */
    uint64_t held;   /* its part of the worker's count */
    uint64_t pace;   /* the latency of its quickest replies of late; 0 until there has been one */
    size_t needed;   /* for the reply that has begun to arrive */
    uint32_t merged; /* keys in the get that ends the output, if none of it has been sent; else 0 */
    enum { LINK_CLOSED, LINK_CONNECTING, LINK_LOGGING_IN, LINK_OPEN } state;
    uint32_t pass_edition; /* that it connected with */
    bool dirty;
    bool awaits_end; /* of a retrieval whose last key has been answered */
    struct trial trial;
    struct stream stream;
    LIST_ENTRY(link) in_worker;
};

struct link *link_create(struct worker *worker, struct pool *pool, struct server *server);

static inline struct link *link_to(struct worker *worker, struct pool *pool, struct server *server)
{
    struct link *link = server->lanes[worker->index].link;
    return link ? link : link_create(worker, pool, server);
}

/* Queues the request, to be sent at the end of the turn. The slot comes back through outcome.h. */
void link_send(struct link *link, struct slot *slot, const struct request *request);

/* The same for a command that has no key. What the slot has for one is the command's argument. */
void link_send_keyless(struct link *link, struct slot *slot);
/* Ends the connection, and hands back every slot. They may return to this very link. */
void link_fail(struct link *link, enum failure failure);

/* It will be flushed at the end of the turn. */
void link_mark_dirty(struct link *link);
/* For trials, these two send at once, and the connection may be gone afterwards. The first sends the output
 * up to an offset, and returns whether all of that has gone. The second sends a line that has no slot. */
bool link_send_until(struct link *link, uint64_t end);
void link_interject(struct link *link, struct slice line);

static inline void link_add_slot(struct link *link, struct slot *slot)
{
    slot->link = link;
    slot->ends_line = true;
    slot->skipped = false;
    slot->queued_at = link->worker->now;
    convoy_add(&link->slots, slot);
    counter_add(&link->counters->requests, 1);
}

/* Adjacent gets, of any clients, become one multiget: the server parses one line and says END once.
 * This is link_send() for a request that can join one, whose sending is already seen to. Else it returns
 * false. */
static inline bool link_merge(struct link *link, struct slot *slot, struct slice key)
{
    if (link->merged == 0 || link->merged == MERGED_KEYS_MAX)
        return false;
    struct slot *last = convoy_at(&link->slots, convoy_length(&link->slots) - 1);
    if (last->form.command != slot->form.command)
        return false;
    char *out = buffer_reserve(&link->output, key.length + 1);
    slot->offset = link->sent + buffer_length(&link->output) - 1;
    out[-2] = ' ';
    buffer_commit(&link->output, slice_write(key_write(out - 1, key), SLICE("\r\n")));
    last->ends_line = false;
    link->merged++;
    link_add_slot(link, slot);
    return true;
}

void links_flush(struct worker *worker);
/* Fails the links whose oldest request has passed its deadline. */
void links_time_out(struct worker *worker);
void links_preconnect(struct worker *worker, struct pool *pool);
/* Frees the idle links to servers that have left, and the large buffers of the others.
 * Closes those that were made with secrets that have since been read again. */
void links_tidy(struct worker *worker);
/* Returns whether any had a request. If so, others that were waiting for it may have been queued. */
bool links_fail_all(struct worker *worker);
/* They must be idle, and flushed. */
void links_free_all(struct worker *worker);

/* Starts connecting a closed stream to the server, with TLS if the pool says so. On failure, errno is set. */
MUST_CHECK bool link_dial(struct stream *stream, const struct pool *pool, const struct server *server,
                          struct event_base *base, event_callback_fn callback, void *context);
enum failure link_failure_of_errno(int error);
