/* An op is one request on its way. Its parent made it, and is told when it ends: a client, a write that takes
 * several steps, or a background job. An op may stand in two queues, and each keeps its own order:
 *
 *     client:        get a -> get b -> set c      the order of the answers
 *                      |        |        |
 *     connection 1:  get a -----|---> set c       the order of that server's replies
 *     connection 2:           get b
 *
 * The op keeps the key and the form that its parent knows it by. What goes on the wire is a request that the
 * sender gives the connection, and it may differ: a `get` can go out as a `gets`. */
#pragma once

#include "protocol/reply.h"
#include "protocol/request.h"
#include "ring/counters.h"
#include "ring/layout.h"

enum { OP_BYTES = 256 };

struct op;
struct connection;
struct router;

struct parent_type {
    /* The op is the parent's again. `reply` is NULL only if the parent sent it itself and the connection
     * failed. */
    void (*on_end)(struct op *op, const struct reply *reply);
    /* A short cut of the same, for a plain get whose answer is these bytes, a hit. It may be NULL. */
    void (*on_hit)(struct op *op, struct slice hit);
};

struct parent {
    const struct parent_type *type;
    uint16_t made;  /* ops, so far */
    uint16_t holds; /* how many of them are held back or take several steps */
    bool is_bulky;  /* its last transfer was long (lanes.h) */
};

struct op {
    struct op *next_in_parent;
    const struct op *ahead; /* the free op that was due OP_LOOK_AHEAD after it; only ever prefetched */
    struct parent *parent;
    /* If it is set, the sender sees the reply first, or NULL for a failure, and then decides what follows. */
    void (*on_return)(struct op *op, struct connection *connection, const struct reply *reply);
    struct request *request; /* its own copy, so that it can wait or be sent again; a `get` needs none */
    uint64_t queued_at;
    uint64_t offset;   /* of its command, among all the bytes of its connection */
    uint64_t mark;     /* an item that it finds counts only if its token is above this */
    uint32_t length;   /* of the value it carries; once answered, of the answer */
    uint16_t sequence; /* among its parent's */
    uint16_t tag;      /* for whoever sent it */
    enum command sent_as;
    bool takes_short_cut : 1;
    bool may_have_run : 1;  /* though its connection failed */
    bool found_nothing : 1; /* at some replica */
    bool skipped : 1;       /* it was not sent, as its server lacks the command */
    bool is_uncounted : 1;  /* as a hit or a miss, since other ops are counted for it */
    bool adds_token : 1;    /* to an `mg`, for a mark that may be void by the time of the reply */
    bool answered;          /* and waiting for those before it */
    bool ends_batch;        /* it is the last of the requests that were read with it */
    bool ends_line;         /* it is the last key of a retrieval that was sent */
    enum failure failure;
    uint8_t attempts, key_length, tried_count;
    uint16_t tried[REPLICAS_MAX]; /* the tags of the replicas that a read has been to */
    struct request_form form;
    /* Only a client's op has these: where it is counted, and the low bits of the time when it was read. */
    struct router *router;
    uint32_t read_at;
    union {
        char bytes[OP_BYTES]; /* the key; once answered, the answer if it fits */
        char *long_answer;
    };
};

/* How many cache lines an op has up to the end of a usual key, and of a usual answer. */
enum { OP_LINES_WITH_KEY = 3, OP_LINES_WITH_ANSWER = 5 };
_Static_assert(offsetof(struct op, bytes) < 3 * CACHE_LINE, "the key starts on the third line");
/* How many ops before its use one is prefetched. */
enum { OP_LOOK_AHEAD = 6 };

/* Other processes have often used the cache since an op was last touched. The op need not exist. */
static inline void op_prefetch(const struct op *op, uintptr_t lines)
{
    for (uintptr_t line = 0; line < lines; line++)
        __builtin_prefetch((const void *)((uintptr_t)op + line * CACHE_LINE), 1);
}

static inline struct slice op_key(const struct op *op)
{
    return (struct slice){op->bytes, op->key_length};
}

/* Whether an op that is routed has a `request`. */
static inline bool op_keeps_request(const struct request_form *form)
{
    return form->command != COMMAND_GET && form->command != COMMAND_GETS;
}

static inline void op_end(struct op *op, const struct reply *reply)
{
    op->parent->type->on_end(op, reply);
}

/* A connection hands each of its ops back through this. */
static inline void op_return(struct op *op, struct connection *connection, const struct reply *reply)
{
    if (op->on_return)
        op->on_return(op, connection, reply);
    else
        op_end(op, reply);
}
