/* A request gets one answer out of etcd. It waits for the login, moves on from a member that fails, and
 * notices when etcd has lost its data. */
#pragma once

#include "store/etcd_client.h"

struct etcd_query {
    const char *path;
    char *body;        /* the request frees it */
    uint64_t timeout;  /* for one member */
    bool persists;     /* try one member after another, for as long as `timeout` */
    bool at_most_once; /* send it again only if it certainly had no effect */
    bool linearizable; /* its answer has etcd's latest revision */
    bool is_login;
    /* The request is gone by then, and the reply lasts until this returns. */
    void (*on_reply)(void *context, const struct etcd_reply *reply);
    void *context;
};

struct etcd_request *etcd_request_start(struct etcd_client *client, const struct etcd_query *query);
/* Takes NULL too. */
void etcd_request_cancel(struct etcd_request *request);
/* Lets those that wait for the login go on, or fail as it did. */
void etcd_requests_resume(struct etcd_client *client, const struct etcd_reply *login);

/* How long to wait after so many failures in a row: no time until each member has had a turn, and never more
 * than half a second. */
uint64_t etcd_backoff(const struct etcd_client *client, uint32_t failures);
