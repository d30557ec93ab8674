/* A drill is a farm for tests of stale protection. Its proxy has a control socket, and each of its servers
 * holds some items of another application, which must all be there at the end. */
#pragma once

#include "support/farm.h"

#define LAPSED "stale protection has lapsed"
#define FEW_DEBTS "trust_table_size: 5, "

/* Starts the servers only. */
struct farm drill_prepare(unsigned count, const char *cache_flags);
/* Starts a proxy with long timeouts, and returns once it has read the servers' records. It listens where the
 * last one did, if that has stopped. */
void drill_serve(struct farm *farm, const char *members, const char *settings, const char *flags);
/* Both, and then stores `value` under all the keys. */
struct farm drill_start(unsigned count, const char *members, const char *settings, const char *value);
/* Returns once the change has also reached the ring, which a warm-up would put off. */
void drill_reload(struct farm *farm, const char *members, const char *settings);

/* The sum over the samples whose lines start with "mcring_" and the prefix. */
unsigned drill_metric(const struct farm *farm, const char *prefix);
/* Waits until the proxy has this many servers in service. */
void drill_await_up(const struct farm *farm, unsigned count);
/* Posts an order such as "drain?server=a", and returns the HTTP status. */
int drill_order(const struct farm *farm, const char *order);

struct key_list {
    unsigned count;
    const char *list[FARM_KEYS];
};

/* Which of the keys the server itself holds with this value. There must be some. */
struct key_list drill_keys_on(const struct farm *farm, char member, const char *value);
/* Sends the pattern with the key at each %s, and returns all that comes back. */
char *drill_exchange(struct wire *wire, const char *pattern, const char *key);
/* Tries each command that could tell of an item, each on a key of its own. None may show that these keys
 * once held DRILL_OLD. */
#define DRILL_OLD "41"
void drill_expect_no_trace(struct wire *wire, const struct key_list *keys);

/* The other application's items are all there, on these members. */
void drill_expect_foreign_keys(const struct farm *farm, const char *members);
/* The names of the server's items that start with the prefix. */
struct key_list drill_listing(const struct farm *farm, char member, const char *prefix);
