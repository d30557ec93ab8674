#include "jobs/usage.h"

#include "base/number.h"
#include "jobs/coordinator.h"

#define INTERVAL (5 * SECOND)
#define LIFETIME (3 * INTERVAL)
/* Some stand-ins for memcached hang up on `stats`. */
#define WAIT_AFTER_REFUSAL (60 * SECOND)

static const struct usage_figures unknown = {USAGE_UNKNOWN, USAGE_UNKNOWN, USAGE_UNKNOWN, USAGE_UNKNOWN};

static struct usage_figures read_figures(struct slice rest)
{
    struct usage_figures figures = unknown;
    const struct {
        const char *name;
        uint64_t *figure;
    } wanted[] = {{"bytes", &figures.bytes},
                  {"limit_maxbytes", &figures.limit_bytes},
                  {"curr_items", &figures.items},
                  {"evictions", &figures.evictions}};
    for (struct slice name, value; reply_take_stat(&rest, &name, &value);)
        for (size_t i = 0; i < COUNT_OF(wanted); i++)
            if (slice_equals(name, slice_of(wanted[i].name)) &&
                !number_parse(value, INT64_MAX, wanted[i].figure))
                *wanted[i].figure = USAGE_UNKNOWN;
    return figures;
}

static void on_reply(struct op *op, const struct reply *reply)
{
    struct usage *usage = CONTAINER_OF(op->parent, struct usage, parent);
    struct worker *worker = CONTAINER_OF(usage, struct node, usage)->coordinator->worker;
    usage->figures = reply && reply->code == REPLY_STAT ? read_figures(reply->bytes) : unknown;
    usage->heard_at = worker->now;
    usage->asking = false;
    if (!reply && op->failure == FAILURE_BAD_REPLY)
        usage->ask_at = worker->now + WAIT_AFTER_REFUSAL;
    op_free(worker, op);
}

/* It only borrows the probes' connection while that is open and idle, and so opens none and delays little. */
void usage_tend(struct node *node)
{
    static const struct parent_type type = {.on_end = on_reply};
    struct usage *usage = &node->usage;
    uint64_t now = node->coordinator->worker->now;
    if (usage->asking || now < usage->ask_at || !node_is_reachable(node))
        return;
    struct connection *connection = node_control_connection(node);
    if (connection->state != CONNECTION_OPEN || !connection_is_idle(connection))
        return;
    struct request request;
    request_begin(&request, COMMAND_STATS, SLICE(""));
    usage->parent.type = &type;
    usage->asking = true;
    usage->ask_at = now + INTERVAL - SECOND / 2;
    connection_ask(connection, &usage->parent, &request, 0);
}

struct usage_figures usage_of(const struct node *node)
{
    const struct usage *usage = &node->usage;
    bool is_recent = usage->heard_at > 0 && clock_now() < usage->heard_at + LIFETIME;
    return is_recent && node_is_reachable(node) ? usage->figures : unknown;
}
