/* Carries out flush_all. It is sent to every server that answers, and then becomes a new floor for all of
 * them, which also covers those that are out, and the items that memcached's own flush spares. The client
 * hears once that floor is recorded and in force.
 *
 * A delay is kept in the ring, and not sent: on a server, a delayed flush revives the items of an earlier
 * one. */
#pragma once

#include "ring/ring.h"
#include "routing/flush.h"

struct coordinator;

struct flush_job {
    /* For the reports. */
    uint64_t floor;
    struct delayed_flush latest;

    STAILQ_HEAD(flush_orders, flush_order) waiting, running;
    /* A flush erases the record, so one server goes first, and has its record again before the others go. */
    enum { FLUSH_IDLE, FLUSH_FIRST, FLUSH_RESTORING, FLUSH_OTHERS, FLUSH_RECORDING, FLUSH_LINGERING } step;
    struct parent parent;
    struct coordinator *coordinator;
    uint64_t first_id, linger_until;
    uint32_t pending;
    bool missed_some, may_spare_some;
    struct buffer refusal;
};

void flush_job_init(struct flush_job *job, struct coordinator *coordinator);
void flush_job_take_order(void *coordinator, struct flush_order *order);
void flush_job_tend(struct coordinator *coordinator);
/* Answers the orders that are left with an error. */
void flush_job_stop(struct coordinator *coordinator);

/* Whether a delayed flush has fallen due, and is not yet in force. */
bool flush_job_is_overdue(const struct coordinator *coordinator);
