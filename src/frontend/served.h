/* What became of a client's request, as the client saw it. Each answer is counted here once, however many
 * servers were asked, in the pool that the request went to. The exception is a hit that takes the short cut,
 * which backend/match.c counts together with its neighbours.
 *
 * While a worker is observed, each answer also goes to the key groups, the slow log and the watches. */
#pragma once

#include "frontend/client.h"

/* The slices last only for the call that is given it. */
struct served {
    struct client *client;
    struct router *router;
    struct server *server; /* whose reply or failure ended it, or NULL */
    struct slice key;      /* as the client knows it */
    const char *outcome;
    struct slice error; /* the line, if it was answered with one */
    uint32_t latency;   /* from reading the request until its answer was ready */
    uint32_t read_bytes, written_bytes, refused_bytes;
    enum command command;
    bool is_hit, is_miss, is_error, writes;
};

/* How the slow log and `mcringctl tail` show a request, after its time: the client, user, command, server,
 * outcome, size, milliseconds and key. The key comes last, since it alone can hold spaces at will. */
#define SERVED_LINE_FORMAT "%-21s %s %-7s %s %-10s %7ju B %8.3f ms %s"

static inline uint32_t served_size(const struct served *served)
{
    return MAX(served->read_bytes, MAX(served->written_bytes, served->refused_bytes));
}

void served_count(const struct op *op, const struct reply *reply);
/* For a hit that took the short cut, while the worker is observed. */
void served_observe_hit(const struct op *op, struct slice hit);
void served_add_to_group(const struct served *served, struct groups *groups, struct slice name);

/* Fills in the client's `peer`, which cannot be learnt once it has hung up. */
void served_identify(struct client *client);
/* Decides whether the worker is observed, after a change of its config or its watches. */
void served_review(struct frontend *frontend);
