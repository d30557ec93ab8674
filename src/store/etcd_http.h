/* HTTP POSTs through libcurl, on a libevent loop. It knows nothing of etcd but the headers that it wants.
 * Callbacks run from events of their own, never inside libcurl or inside a call made here. */
#pragma once

#include "base/buffer.h"
#include "config/options.h"

#include <event2/event.h>

enum { ETCD_BODY_MAX = 32 << 20 };

struct etcd_http;
struct etcd_transfer;

struct etcd_response {
    struct buffer body; /* the reader of a stream consumes what it has dealt with */
    bool ended;
    bool too_long;     /* more than ETCD_BODY_MAX bytes were waiting */
    const char *error; /* why it ended without a whole response, or NULL */
    long status;
};

struct etcd_post {
    const char *url; /* of the member; it must outlast the transport */
    const char *path, *body;
    const char *token; /* NULL or empty for none */
    bool at_most_once;
    bool stream;      /* tell of each piece, and drop the timeout at the first line */
    uint64_t timeout; /* each byte that passes adds a microsecond */
    void (*on_response)(void *context, struct etcd_response *response);
    void *context;
};

struct etcd_http *etcd_http_open(struct event_base *base, const struct options *options);
/* Every transfer must have been freed. This waits for any name that is still being looked up. */
void etcd_http_close(struct etcd_http *http);
/* Later transfers use none of the connections that are open now. */
void etcd_http_forget_connections(struct etcd_http *http);

struct etcd_transfer *etcd_transfer_start(struct etcd_http *http, const struct etcd_post *post);
/* If not, no byte of the request has left this process. */
bool etcd_transfer_was_sent(const struct etcd_transfer *transfer);
/* Ends it if need be. Its own callback may call this. */
void etcd_transfer_free(struct etcd_transfer *transfer);

/* A timer that cannot fail to be made, and the call that sets it. */
struct event *etcd_timer(struct event_base *base, event_callback_fn on_time, void *context);
void etcd_timer_set(struct event *timer, uint64_t delay);
