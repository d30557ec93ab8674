/* DNS through c-ares, in the control thread's loop. A resolver remembers the last good answer for each
 * name that it is asked about, and asks again at intervals. A failed or empty answer changes nothing.
 * Before each question it reads resolv.conf, and if that has changed, asks about every name afresh. */
#pragma once

#include "base/address.h"

#include <event2/event.h>

enum question {
    QUESTION_HOST,      /* the IPv4 addresses, or the IPv6 ones if there are none */
    QUESTION_ADDRESSES, /* both kinds */
    QUESTION_SERVICES,  /* the targets of SRV records */
};

/* Sorted, and without duplicates. An IP address is a literal with port 0. */
struct dns_records {
    struct address *list;
    size_t count;
};

#define RESOLV_CONF_PATH "/etc/resolv.conf"

struct resolver;

/* `on_news` is called from the loop when a name has its first outcome, or a different answer.
 * `nameserver` may have an empty host, for the system's own. Returns NULL, having logged why. */
struct resolver *resolver_create(struct event_base *base, const char *resolv_conf,
                                 const struct address *nameserver, void (*on_news)(void *context),
                                 void *context);
void resolver_free(struct resolver *resolver);
/* Looks for a change to resolv.conf now. After one, the resolver is unsettled, and keeps its answers. */
void resolver_refresh(struct resolver *resolver);

/* What is known now, which is nothing for a name not asked about before. It lasts until the loop runs. */
struct dns_records resolver_lookup(struct resolver *resolver, enum question question, const char *name,
                                   uint32_t interval_ms);
/* Whether every name has been answered, or has failed since the last time that another first resolved. */
bool resolver_is_settled(const struct resolver *resolver);
/* Stops asking about the names that were not looked up since the last call. */
void resolver_forget_unused(struct resolver *resolver);
