/* Probes, reloads, DNS, operators and other proxies change nothing themselves. They only report, and
 * view_next() makes the next view from what they say. */
#pragma once

#include "ring/ring.h"

/* These numbers are stored in etcd. A drain hands the server's keys over first, unless it is a cold one.
 * A refill is a restore that turns into a cold drain if any key cannot be copied, so view_next() never sees
 * one. */
enum drain_order { ORDER_NONE, ORDER_DRAIN, ORDER_RESTORE, ORDER_DRAIN_COLD, ORDER_REFILL, ORDER_COUNT };

static inline bool order_restores(enum drain_order order)
{
    return order == ORDER_RESTORE || order == ORDER_REFILL;
}

struct server_report {
    uint64_t id;
    bool down;
    bool ready;      /* it is out, and nothing holds up its return */
    bool cold;       /* it has missed writes that no debt tells of */
    bool empty;      /* it has restarted, and has not been filled since */
    bool owner_gone; /* the other proxy that took it out has stopped */
    enum drain_order order;
};

struct reports {
    uint64_t self;  /* this proxy's id */
    uint64_t epoch; /* for the next view: above any that has been seen */

    /* What is wanted. */
    struct layout *layout;
    struct server_report *servers; /* by ascending id: those of that layout and of the view */
    uint32_t server_count;
    uint64_t floor, trusted;    /* the ring's own must be at least these */
    struct delayed_flush flush; /* the latest order */
    struct past_layout rival;   /* one that other proxies have used until now, or zeroed */
    const struct ring *heard;   /* what another proxy has recorded, or NULL */

    /* What is allowed. */
    bool stand_ins;      /* auto_eject_hosts is not false */
    bool forced;         /* it is true, so keys move even beside other proxies */
    bool has_company;    /* another proxy uses the same layout */
    bool may_fill;       /* nothing stands in the way of a fill */
    bool warms_up;       /* even a change that the operator has not ordered is filled */
    bool far_behind;     /* so many debts are unpaid that writes would wait long for a planned change */
    bool nothing_hidden; /* no server holds an item that a mark hides, so the history may go */

    /* How far the present view has got. */
    bool acknowledged; /* all writes that began under an earlier one have ended */
    bool paid;         /* the servers of the next ring are owed nothing */
    bool filled;       /* the keys that move have been copied */
    bool recorded;     /* the servers hold the next ring's record */
};

static inline bool reports_allow_moves(const struct reports *reports)
{
    return reports->forced || !reports->has_company;
}
