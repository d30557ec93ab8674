/* A session is one proxy's part in one cluster, as far as the registry goes: it registers the proxy, keeps
 * its report current, and mirrors what the cluster shares. It decides nothing. Below the pool's name, the
 * keys are:
 *
 *     shared/view         store/shared_view.h; all proxies watch shared/
 *     shared/leader       the leader's id, leased
 *     shared/layout/ID    each layout that the view names
 *     proxies/            store/roster.h; only the leader watches it, so a change costs each proxy the same
 *                         however many there are
 *
 * A proxy registers first and only then reads the view. So the leader, which waits for its own
 * acknowledgement to come back through the roster, has by then seen every proxy that follows an older view.
 */
#pragma once

#include "store/roster.h"
#include "store/shared_view.h"

enum { SESSION_LAYOUTS_MAX = 2 * (RING_PAST_MAX + 1) + 8 };

struct session {
    struct registry *registry;
    char *folder;
    const char *proxy_name;
    uint64_t id;
    void (*on_news)(struct session *session);
    /* A layout that the proxy has already, or NULL. */
    struct layout *(*own_layout)(struct session *session, uint64_t id);

    /* Registration. */
    uint64_t lease;         /* that the proxy is registered under, or 0 */
    uint64_t registrations; /* so far */
    uint64_t confirmed;     /* the last acknowledgement that the registry is known to have taken */
    uint64_t joined_revision, data_losses, retry_at, reported_at, repeats_until;
    struct buffer report; /* as last sent */
    uint64_t sent_under, sent_acknowledgement;
    struct registry_call *reporting;

    /* What the cluster shares. It is current if it has been read since the registration. */
    bool is_current;
    struct shared_view shared; /* zeroed if there is none that can be used */
    const char *view_fault;    /* why not, if there is one */
    bool view_is_of_later_release;
    uint64_t view_revision, leader, leader_revision;
    struct shared_layout {
        uint64_t id, revision;
        struct layout *layout; /* NULL if it is damaged */
    } layouts[SESSION_LAYOUTS_MAX];
    uint32_t layout_count;
    struct registry_call *view_watch;

    bool has_roster;
    struct roster roster;
    struct registry_call *roster_watch;

    /* The one campaign, resignation or view that may be under way, or not yet back through the watch. */
    struct registry_call *deciding;
    uint64_t awaited_revision, seen_revision, decide_at;
};

/* The caller sets the members down to `own_layout` but `folder`. */
void session_open(struct session *session, const char *pool_name);
void session_close(struct session *session);

/* Registers if need be, and sends the report if it is new, or if `repeats` and it is a second old. */
void session_report(struct session *session, const struct member_report *report, bool repeats);
void session_watch_roster(struct session *session, bool watches);

/* Whether the proxy is registered, by its own clock. */
bool session_is_leased(const struct session *session);
bool session_leads(const struct session *session);

/* Each of the next three needs this. */
bool session_may_decide(const struct session *session);
void session_campaign(struct session *session);
void session_resign(struct session *session);
/* Only if this proxy still leads, and the view is the one that it has seen. It also removes these lost
 * proxies, and does nothing if one of them has come back. */
enum { SESSION_REMOVALS_MAX = 48 };
void session_write_view(struct session *session, const struct shared_view *shared,
                        const struct member *const *removed, uint32_t removed_count);

enum departure {
    DEPARTURE_CLEAN,
    DEPARTURE_IN_DEBT, /* it stays on the roster until the leader has taken account of that */
    DEPARTURE_AS_LOST, /* a write of its may still be on its way, which an exclusion waits out */
};
void session_leave(struct session *session, enum departure departure);
bool session_is_busy(const struct session *session);
