/* Carries out flush_all. It becomes a new floor for all servers, which also covers those that are out, and
 * the items that memcached's own flush spares. It is also sent to every server that answers, to free their
 * memory.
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
    /* One server goes first, to show that flushes are allowed. A flush erases the record and the
     * announcements, so the others go only once the floor has been recorded. */
    enum { FLUSH_IDLE, FLUSH_FIRST, FLUSH_RECORDING, FLUSH_OTHERS } step;
    struct parent parent;
    struct coordinator *coordinator;
    uint64_t first_id, answer_at;
    uint32_t pending;
    bool missed_some, may_spare_some;
    uint64_t due; /* of the ring that the workers last acknowledged */
    struct buffer refusal;
};

void flush_job_init(struct flush_job *job, struct coordinator *coordinator);
void flush_job_take_order(void *context, struct flush_order *order);
void flush_job_tend(struct coordinator *coordinator);
/* Answers the orders that are left with an error. */
void flush_job_stop(struct coordinator *coordinator);

/* When a delayed flush falls due that is not yet in force, as clock_now() counts; or UINT64_MAX. No request
 * may be served from then on. */
uint64_t flush_job_due(struct coordinator *coordinator);
