/* Decides when each server is synced (store/sync.h), and keeps the lease that follows from that.
 *
 * A few servers, the same for all proxies, are synced twice a second, and the others in turn. A *round* syncs
 * every server that can be reached. There is one to record each new ring, and one whenever the lease has run
 * out, as it has at the start: requests then wait until all that the records say has come into force. */
#pragma once

#include "store/sync.h"

struct coordinator;

struct records {
    enum { LEASE_NONE, LEASE_READING, LEASE_CATCHING_UP, LEASE_HELD } lease;
    uint64_t announced_until; /* what the lease is, or will be once this proxy has caught up */
    uint64_t round;           /* the latest */
    struct round {
        uint64_t number, began_at;
    } reading, recording, refreshing;
    uint64_t retry_at, tick_at, goodbye_until;
    uint32_t next_in_turn;
    struct store_names names; /* as of the last config */

    uint64_t rival_id;        /* of a layout that other proxies use for this pool now, or 0 */
    struct past_layout rival; /* one that they have stopped using */
};

/* A step calls the first before it makes the next view, and the second after. */
void records_review(struct coordinator *coordinator);
void records_tend(struct coordinator *coordinator);

void records_note_config(struct coordinator *coordinator);
/* Syncs every server now rather than at the next tick, while the lease goes on. */
void records_refresh(struct coordinator *coordinator);
void records_on_sync_end(struct sync *sync);

/* A proxy that may have missed news decides nothing. */
bool records_allow_changes(const struct coordinator *coordinator);
bool records_are_being_read(const struct coordinator *coordinator);

/* The view has begun recording. */
void records_begin(struct coordinator *coordinator);
bool records_are_written(struct coordinator *coordinator);

/* A cluster keeps the lease itself, and has the records read only when it needs them. */
void records_grant_lease(struct coordinator *coordinator, uint64_t until);
void records_read(struct coordinator *coordinator);
bool records_have_been_read(struct coordinator *coordinator);
bool records_were_answered(const struct coordinator *coordinator);
/* Whether the servers have been asked for the marks of the ring that is being recorded. */
bool records_have_been_exchanged(struct coordinator *coordinator);

void records_say_goodbye(struct coordinator *coordinator);
bool records_goodbye_may_go_on(const struct coordinator *coordinator);
