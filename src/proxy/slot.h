/* A slot is one request on its way. It stands in up to two queues, and each keeps its own order:
 *
 *     client:  get a -> get b -> set c      the order of the answers
 *                |        |        |
 *     link 1:  get a -----|---> set c       the order of that server's replies
 *     link 2:           get b
 *
 * A write to one server keeps no value here: that is in the link's output until it is sent. */
#pragma once

#include "fleet/route.h"
#include "protocol/request.h"

enum { SLOT_BYTES = 256 };

enum __attribute__((packed)) purpose {
    PURPOSE_CLIENT,    /* a client's own request */
    PURPOSE_SCRUB,     /* a delete that clears the way for one */
    PURPOSE_BROADCAST, /* one server's part in flush_all or stats */
    PURPOSE_MIRROR,    /* one server's part in a write that goes to several */
};

struct slot {
    struct slot *next_in_client;
    const struct slot *ahead; /* the spare that was due SLOT_LOOK_AHEAD after it; only ever prefetched */
    union {
        struct client *client;
        uint64_t generation; /* of a scrub */
        struct broadcast *broadcast;
        struct mirror *mirror;
    };
    struct request *kept;    /* with replicas, a request that may have to be sent again; else NULL */
    const struct link *link; /* the last that it was queued on */
    uint64_t queued_at;
    uint64_t offset; /* of its command, among all the bytes of its link's connection */
    uint32_t length; /* of the value it carries; once answered, of the answer */
    uint32_t detour; /* a hash of the key if it went to a stand-in, else 0 */
    enum purpose purpose;
    bool answered;   /* and waiting for those before it */
    bool ends_batch; /* it is the last of the requests that were read with it */
    bool ends_line;  /* it is the last key of a retrieval that was sent */
    bool skipped;    /* its server lacks the command, so it was not sent */
    uint8_t reroutes;
    uint8_t key_length;
    struct tried tried;
    struct request_form form;
    union {
        char bytes[SLOT_BYTES]; /* the key; once answered, the answer if it fits */
        char *long_answer;
    };
};

/* How many cache lines a slot has up to the end of a usual key, and of a usual answer. */
enum { SLOT_LINES_WITH_KEY = 3, SLOT_LINES_WITH_ANSWER = 5 };
/* How many slots before its use one is prefetched. */
enum { SLOT_LOOK_AHEAD = 6 };

/* Other processes have often used the cache since a slot was last touched. The slot need not exist. */
static inline void slot_prefetch(const struct slot *slot, uintptr_t lines)
{
    for (uintptr_t line = 0; line < lines; line++)
        __builtin_prefetch((const void *)((uintptr_t)slot + line * CACHE_LINE), 1);
}

static inline struct slice slot_key(const struct slot *slot)
{
    return (struct slice){slot->bytes, slot->key_length};
}
