/* A roster is the proxies of a cluster, as the registry lists them. Each has two keys there:
 *
 *     ID/joined    stays until the proxy leaves, or the leader has taken account of its loss
 *     ID/report    is leased, and holds all that the proxy has to tell the leader
 *
 * So a proxy with only the first is lost. Both are stored data, and untrusted input. This does no I/O. */
#pragma once

#include "ring/ring.h"
#include "store/opinions.h"
#include "store/registry.h"

enum { PROXY_NAME_SIZE = 128, PROXY_VERSION_SIZE = 32 };

struct member_report {
    uint64_t layout_id;    /* that its config and DNS ask for */
    uint64_t ring_epoch;   /* of the ring that it has in force, or 0 */
    uint64_t acknowledged; /* the epoch of the last view that all its writes follow */
    bool paid;             /* in that view, it owes nothing to a server that gains keys */
    bool lost_debts;       /* of that view's fill */
    bool far_behind;
    uint64_t floor, trusted;
    struct delayed_flush flush;
    struct opinions servers;
};

struct member {
    uint64_t id;
    char name[PROXY_NAME_SIZE], version[PROXY_VERSION_SIZE];
    enum member_state {
        MEMBER_LIVE,
        MEMBER_UNREADABLE, /* it is live, but its report makes no sense, and so acknowledges nothing */
        MEMBER_LOST,
        MEMBER_LEFT, /* with debts */
    } state;
    struct member_report report; /* zeroed unless it is MEMBER_LIVE */
    uint64_t joined_revision, report_revision;
    uint64_t lost_at; /* the revision at which it was first seen to be lost */
};

/* Zeroed, it is empty. */
struct roster {
    struct member *members; /* by ascending id */
    uint32_t count;
    uint64_t revision;
};

/* `prefix_length` is that of the keys up to the id. Only what has changed is parsed again. */
void roster_update(struct roster *roster, const struct entries *entries, size_t prefix_length);
void roster_free(struct roster *roster);

bool roster_has(const struct roster *roster, enum member_state state);

static inline bool member_is_live(const struct member *member)
{
    return member->state <= MEMBER_UNREADABLE;
}

void member_write_joined(struct buffer *out, const char *name, bool has_left);
void member_write_report(struct buffer *out, const struct member_report *report);
