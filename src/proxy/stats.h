/* The answers to `stats`, as from one large memcached: the process and the connections are the proxy's, and
 * the rest comes from the servers. Where there is no true answer, there is an error. */
#pragma once

#include "fleet/stats_settings.h"
#include "fleet/stats_sum.h"
#include "proxy/client.h"

/* One request for a section, while the servers' replies come in. */
struct stats_request {
    enum stats_section section;
    uint32_t asked, answered; /* servers */
    struct stats_sum *sum;
    struct stats_settings settings;
};

struct stats_request stats_begin(struct stats_history *history, enum stats_section section);
void stats_add(struct stats_request *request, const struct stats_reading *reading);
/* Appends the whole answer, and frees what the request holds. */
void stats_finish(struct stats_request *request, const struct client *client, struct buffer *out);

/* The answer to `stats ARGUMENTS` for anything but a section that the servers are asked for. */
struct slice stats_answer_locally(struct slice arguments);
