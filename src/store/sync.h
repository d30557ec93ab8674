/* A sync is one exchange between the store and one server:
 *
 *     read  ->  [read layouts]  ->  [take a mark]  ->  write, and read again
 *
 * It always reads last. A proxy that changes the ring thus writes the record and then reads the
 * announcements, while a newcomer announces itself and then reads the record, so one of the two always sees
 * the other. */
#pragma once

#include "backend/connection.h"
#include "store/store.h"

/* What a sync is asked to do, besides announcing this proxy and keeping the record current. */
struct sync_order {
    bool keeps_layouts; /* this is one of the servers that hold the ring's layouts */
    /* The ring that a mark is to be taken for, if the server lacks one. NULL if none may be taken now. */
    struct ring *marks_for;
};

struct sync_outcome {
    uint64_t began_at;
    bool answered;     /* to the end */
    bool announced;    /* or the server refuses to store anything of ours */
    uint64_t recorded; /* the epoch of the ring that the server is known to hold, or 0 */
    bool refused;      /* to store the record */
    bool marks_changed;
    bool lacked_record;   /* so it has restarted, been flushed, or evicted the record */
    bool had_some_record; /* under any name, before this sync wrote one */
};

struct sync {
    struct store *store;
    struct connection *connection;
    void (*on_end)(struct sync *sync);

    /* What is known of the server. */
    struct marks marks;
    enum { TOKENS_UNKNOWN, TOKENS_USABLE, TOKENS_UNUSABLE } tokens;
    struct sync_outcome outcome;

    /* The exchange under way. */
    bool running;
    struct sync_order order;
    struct parent parent;
    struct store_names names;
    struct stored_item {
        bool exists, is_current, is_newer;
        uint64_t token;
    } records[STORE_NAMES_MAX], announcements[STORE_NAMES_MAX];
    uint32_t pending, done, writes;
    bool failed;
};

void sync_init(struct sync *sync, struct store *store, struct connection *connection,
               void (*on_end)(struct sync *sync));
/* None may be running. `on_end` follows, but never before this returns. */
void sync_start(struct sync *sync, struct sync_order order);

/* Whether the server has a use for a mark that it lacks, in this ring. */
bool sync_lacks_mark(const struct sync *sync, const struct ring *ring);
