#include "ring/health.h"

#include "base/clock.h"

enum { FLAPS_MAX = 30 };

void health_presume_down(struct health *health, const char *reason, uint64_t now)
{
    if (health->down)
        return;
    health->down = true;
    health->answers = false;
    health->reason = reason;
    health->rise = 0;
    health->changed_at = health->retry_at = now;
}

/* Each ejection doubles the next wait, up to a cap. Each stretch in service as long as the cap halves it. */
static uint64_t next_wait(struct health *health, const struct pool_config *settings, uint64_t now)
{
    uint64_t least = settings->server_retry_timeout * MILLISECOND;
    uint64_t cap = MAX(settings->max_retry_timeout * MILLISECOND, MAX(least, 1));
    uint64_t forgiven = now > health->changed_at ? (now - health->changed_at) / cap : 0;
    health->flaps -= (uint32_t)MIN(forgiven, health->flaps);
    uint64_t wait = least << health->flaps;
    if (wait < cap && health->flaps < FLAPS_MAX)
        health->flaps++;
    return MIN(wait, cap);
}

bool health_judge(struct health *health, const struct pool_config *settings, uint32_t traffic_failures,
                  const char *reason, uint64_t now)
{
    if (health->down || traffic_failures + health->probe_failures < MAX(settings->server_failure_limit, 1))
        return false;
    uint64_t wait = next_wait(health, settings, now);
    health_presume_down(health, reason, now);
    health->retry_at = now + wait;
    return true;
}

void health_probe_failed(struct health *health)
{
    health->probe_failures++;
    health->answers = false;
    health->rise = 0;
}

bool health_probe_succeeded(struct health *health, const struct pool_config *settings, bool waits,
                            uint64_t now)
{
    health->probe_failures = 0;
    health->answers = true;
    if (!health->down || ++health->rise < settings->probe_rise || (waits && now < health->retry_at))
        return false;
    health->down = false;
    health->changed_at = now;
    return true;
}
