/* The scene for clusters: several proxies that share one etcd and the servers of one drill. Each proxy is a
 * copy of that drill, so all that works on a drill works on a proxy. */
#pragma once

#include "support/drill.h"
#include "support/etcd.h"

#define TEAM_FOLDER "/mcring/main/"
#define TEAM_VIEW TEAM_FOLDER "shared/view"
#define PLAIN_ETCD ((struct etcd_setup){0})
#define NOW_LEADS "this proxy now leads"
#define RING_STANDS_STILL "etcd cannot be reached, so the ring stands still"

enum { TEAM_MAX = 5 };

struct team {
    struct etcd *etcd;
    struct farm servers; /* with no proxy */
    const char *settings;
    struct farm proxies[TEAM_MAX];
    unsigned count;
};

/* Starts etcd and the servers a to d, but no proxy. */
struct team *team_prepare(struct etcd_setup setup, const char *settings);
/* Starts one more proxy, and returns once it serves. */
struct farm *team_add(struct team *team, const char *members, const char *flags);
/* Both, with three proxies on a, b and c. The first leads, and has stored "1" under all the keys. */
struct team *team_start(struct etcd_setup setup, const char *settings);

/* How many keys in etcd start with the folder, which ends in a slash. */
unsigned team_keys_below(struct team *team, const char *folder);
/* Waits until no change is under way, and the stamps on a and b would let a proxy start without etcd. */
void team_await_rest(struct team *team);
/* Whether the proxy takes a write now. It is to none of the usual keys. */
bool team_serves(const struct farm *proxy);

/* These go through every proxy that has not been stopped. */
void team_await_up(struct team *team, unsigned count);
void team_await_log(struct team *team, const char *phrase);
void team_reload(struct team *team, const char *members, const char *settings);
#define team_expect(team, value, count) WIRE_CHECK(team_mismatch(team, value, count))
const char *team_mismatch(struct team *team, const char *value, unsigned count);

/* Takes server a away and brings it back, with a write of all keys between. Each proxy must then read only
 * that value, and none may have logged a lapse. */
void team_expect_failover(struct team *team, const char *value);
