/* One proxy of a cluster leads: it alone calls view_next(), and writes the result to the registry. It then
 * follows that view as all the others do, so a leader that is lost leaves nothing half done.
 *
 * A proxy that has lost the registry may still be serving (quorum.h), and has debts that nobody else knows
 * of. So before anything changes, the leader *excludes* it:
 *
 *     raise `admits`  ->  all others acknowledge  ->  stamp a quorum  ->  wait a lease  ->  look again
 *
 * The servers that are out are then cold. If the proxy comes back first, its debts are still good. */
#pragma once

#include "jobs/tally.h"
#include "store/stamp.h"

struct lead {
    uint64_t since;      /* when this proxy came to lead, or 0 */
    uint64_t vacant_at;  /* since when nobody has, or 0 */
    uint64_t unfit_at;   /* since when it has been unable to reach a server that most can, or 0 */
    uint64_t reading_at; /* when it began to read the records, to found the view or to check it */
    bool may_stamp;
    struct stamp stamped; /* what it last set out to put on all servers, and when */
    uint64_t stamped_at;
    struct majority layout;

    struct exclusion {
        uint64_t needed_at;
        uint64_t admits;   /* 0 unless this leader has begun one */
        uint64_t revision; /* it covers the proxies that were lost by then */
        uint64_t ends_at;  /* 0 until a quorum has been stamped */
        /* No quorum could be reached, so servers that most configs have dropped count as stamped. */
        bool is_forced;
    } exclusion;
};

void lead_tend(struct cluster *cluster);
