/* A server may lack a command, whatever version it gives: twemproxy hangs up on `stats`, and others say
 * ERROR. Either would ruin every request that shares the connection. So on each connection, the first use of
 * any command but the most basic is a trial: it goes out alone, after all earlier replies and before anything
 * else. If the server refuses it, that one request gets an error, and the rest go on a new connection.
 *
 * A server that hangs up may instead have died. It has refused only if it then answers `version`. */
#pragma once

#include "backend/op.h"
#include "protocol/reply.h"

struct connection;

/* A zeroed one is a new connection's. The sets have a bit for each command, and for each section of `stats`.
 */
struct trial {
    uint64_t passed;  /* on this connection */
    uint64_t refused; /* at their last trial */
    uint64_t lacking; /* refused twice in a row, and so not sent at all for a while */
    uint64_t lacking_until;
    uint32_t skipped; /* ops that were not sent, and get their error when their turn comes */
    bool is_needed;   /* the output may hold a command that has not passed */
    enum __attribute__((packed)) trial_step {
        TRIAL_NONE,
        TRIAL_ASKED_MN, /* before an `ms`, whose value a server without it would run as commands */
        TRIAL_SENT,
        TRIAL_HUNG_UP,
        TRIAL_ASKED_VERSION,
        TRIAL_SPOILED, /* it is over, and the connection is of no further use */
    } step;
};

/* For an op that has been queued. */
void trial_note(struct trial *trial, const struct op *op);

static inline bool trial_concerns(enum command command)
{
    return commands[command].syntax >= SYNTAX_TOUCH || commands[command].syntax == SYNTAX_EXPIRY_KEYS;
}

/* If not, trial_note() has nothing to note. */
static inline bool trial_may_be_due(const struct trial *trial, enum command command)
{
    return !(trial->passed >> command & 1) && trial_concerns(command);
}

/* While `is_needed`, this sends an open connection's output. */
void trial_send(struct connection *connection);
/* While there is a step, this takes the place of match_replies(). */
bool trial_match(struct connection *connection, struct slice *input);
/* Whether the end of the connection may be a refusal. If so, the connection must connect again. */
bool trial_excuses_hang_up(struct connection *connection);
/* Answers the skipped ops at the front. Returns whether there were any. */
bool trial_answer_skipped(struct connection *connection);
