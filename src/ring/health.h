/* Whether one server is up. Failures of traffic or of probes mark it down, and only probes bring it back.
 * Being down is a report: whether its keys then move is for the view to say. Zeroed health is up. */
#pragma once

#include "config/config.h"

struct health {
    bool down;
    bool answers;       /* the last probe was good */
    const char *reason; /* why it is down */
    uint32_t probe_failures, rise;
    uint32_t flaps; /* each doubles the next wait */
    uint64_t changed_at, retry_at;
};

/* These return whether `down` has changed. A `reason` must last. */

/* `traffic_failures` is how many the workers have seen in a row. */
bool health_judge(struct health *health, const struct pool_config *settings, uint32_t traffic_failures,
                  const char *reason, uint64_t now);
/* `waits` is false if waiting out server_retry_timeout would spare the keys no move. */
bool health_probe_succeeded(struct health *health, const struct pool_config *settings, bool waits,
                            uint64_t now);

/* health_judge() must follow. */
void health_probe_failed(struct health *health);
/* For a server that has not failed here, and so need only pass its probes. */
void health_presume_down(struct health *health, const char *reason, uint64_t now);
