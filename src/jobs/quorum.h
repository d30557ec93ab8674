/* An outage of the registry must not be an outage of the cache. So a proxy that has lost it keeps its lease
 * for as long as a quorum of the servers in service hold a stamp (store/stamp.h) that admits it. A quorum is
 * more than half, or half that include the first. Any two overlap, so a leader that has changed the stamps of
 * one knows that a lease later, no proxy is left that they do not admit. */
#pragma once

#include "backend/op.h"
#include "store/stamp.h"

struct coordinator;
struct node;

/* One server's stamp, and the exchange with it: read, and if it is not as it should be, swap and read again.
 */
struct stamp_check {
    struct stamp seen;
    uint64_t seen_at;             /* when that read was sent */
    uint64_t lapsed_at;           /* when it was last found to admit more than this proxy's view does */
    uint64_t began_at, ended_at;  /* when the last check began, and when the last that has ended did */
    bool is_running, was_refused; /* the connection, so that no process is there to hold a stamp */
    uint32_t writes;
    struct parent parent;
};

/* Checks each server that can be reached, unless it has been since then. */
void quorum_check_all(struct coordinator *coordinator, uint64_t since);
void quorum_check(struct node *node);
/* Whether a check that began since then has ended on every server that can be reached. */
bool quorum_has_tried_all(const struct coordinator *coordinator, uint64_t since);
/* Whether every server has answered a check, or is known to hold nothing. */
bool quorum_has_seen_all(const struct coordinator *coordinator);

/* The newest stamp that has been seen, with the highest `used` of any. */
struct stamp quorum_newest(const struct coordinator *coordinator);

/* Until when the stamps let this proxy serve under its present view. */
uint64_t quorum_lease(const struct coordinator *coordinator);
/* Whether a quorum has been seen, since then, to let no proxy start. */
bool quorum_is_closed(const struct coordinator *coordinator, uint64_t since);
/* Whether a quorum has admitted no more than this proxy's view, from the one time until after the other. */
bool quorum_excludes(const struct coordinator *coordinator, uint64_t from, uint64_t until);
