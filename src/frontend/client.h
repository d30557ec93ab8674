/* A client is one accepted connection. Only its worker touches it.
 *
 * What it can make the proxy hold is bounded: when too much is in flight or unsent, its further requests
 * wait, and then so does its socket. A closed client lasts until its last reply has come. */
#pragma once

#include "frontend/listener.h"
#include "net/stream.h"
#include "protocol/answer.h"
#include "protocol/reader.h"
#include "routing/split.h"

/* From this size, an answer is cheaper to send from where it lies than to copy. */
enum { SEND_IN_PLACE = 16 << 10 };

/* The requests that a client has had no answer to, in order. queue.c keeps it. */
struct queue {
    struct op *first, *last;
    const struct op *blocker; /* if not NULL, `held_back` and all else waits for its answer */
    struct request *held_back;
    uint64_t bytes;    /* of values on their way out, and of answers that came early */
    uint64_t values;   /* the first part of that */
    uint64_t changing; /* queue_key_bit() of each change in flight, and perhaps of some that have ended */
    uint32_t read_at;  /* of the requests that are being added, as an op has it */
    uint16_t length;
    uint16_t changes; /* writes and flushes in flight */
    uint16_t reads;   /* in flight */
    uint16_t copies;  /* ops in flight that keep a copy of their request */
    uint16_t window;  /* how many may be */
    bool keeps_order; /* some change in flight is one that later requests may have to wait for */
};

struct client {
    struct frontend *frontend;
    struct listener_part *listener;
    struct parent parent;
    struct client *next_dirty;
    struct queue queue;
    struct reader reader;
    struct buffer input, output; /* these own memory only while they hold bytes */
    uint64_t corked_until;       /* 0 unless it is in its worker's list of those that are corked */
    uint64_t held;               /* its part of the worker's count */
    uint64_t abandoned;          /* the same, once it is closed */
    bool dirty;
    bool waiting;          /* it has input that there was no room to serve */
    bool socket_full;      /* it is not worth sending until the socket says so */
    bool has_whole_answer; /* in its output; part of a multiget's is of no use to it, and not worth a send */
    bool output_is_due;    /* and may not be corked */
    bool has_spoken;
    bool finishing; /* nothing more is read, and it closes when all is answered */
    bool dismissed;
    bool awaits_login; /* its first */
    uint8_t requests_before_login;
    bool has_own_rights; /* as its user */
    bool spans_reload;   /* it is routed, and may have ops in flight from before `made_at_reload` */
    uint16_t made_at_reload;
    enum client_close close_reason;
    const struct rights *rights;
    char *user; /* NULL unless it has logged in */
    char *peer; /* its address and port, or its process; NULL until it is observed */
    uint8_t peer_host_length;
    struct split_queue splits;
    struct stream stream;
    uint64_t opened_at;
    LIST_ENTRY(client) in_worker;
    TAILQ_ENTRY(client) in_corked;
};

static inline struct client *client_of(const struct op *op)
{
    return CONTAINER_OF(op->parent, struct client, parent);
}

/* Takes over the socket, and a reference to the listener. */
void client_open(struct frontend *frontend, struct listener *listener, int socket);
void client_close(struct client *client, enum client_close reason);
/* It is closed once all is answered. Whatever it has sent after the present request is ignored. */
void client_dismiss(struct client *client, enum client_close reason);

static inline bool client_is_closed(const struct client *client)
{
    return client->stream.socket < 0;
}

/* client_send() for an answer that the output has no room for. */
void client_send_beyond_room(struct client *client, struct answer answer);

/* Sends the answer, after all that was sent before. */
static inline void client_send(struct client *client, struct answer answer)
{
    struct buffer *output = &client->output;
    if (answer_length(answer) < MIN(output->capacity - output->end, SEND_IN_PLACE))
        buffer_commit(output, answer_write(output->memory + output->end, answer));
    else
        client_send_beyond_room(client, answer);
}

/* It will be flushed at the end of the turn. */
static inline void client_mark_dirty(struct client *client)
{
    if (!client->dirty) {
        client->dirty = true;
        client->next_dirty = client->frontend->dirty_clients;
        client->frontend->dirty_clients = client;
    }
}

void clients_flush(struct frontend *frontend);
/* Moves the clients of stopped listeners towards closing, each at the end of a request. */
void clients_stop(struct frontend *frontend);
/* Closes those that have used up their time to log in. */
void clients_time_out(struct frontend *frontend);
void clients_close_all(struct frontend *frontend);
