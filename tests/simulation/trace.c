/* With SIMULATION_TRACE in the environment, prints the world each time it changes. */
#include "simulation/world.h"

#include <stdio.h>

static const char *const verbs[] = {"get", "set", "delete", "append", "flush", "copy", "add", "check"};

static void describe_server(struct buffer *out, const struct world *world, const struct server *server)
{
    const struct standing *standing = &server->standing;
    unsigned box = world_box(server);
    buffer_format(out, " [%c%s%s%s%s%s%s%s%s", 'A' + box, server->departed ? " departed" : "",
                  server->label_hash ? "" : " new", server->health.down ? " down" : "",
                  server->health.filling ? " filling" : "", server->absent ? " absent" : "",
                  standing->flush != FLUSH_NONE ? " flush" : "",
                  standing->sweep != SWEEP_NONE ? " sweep" : "", standing->doubted_since ? " doubted" : "");
    for (unsigned key = 0; key < KEYS; key++) {
        enum mark mark = entry_mark(table_find(&world->pool->table, world_key(key)), server);
        struct lineup homes = layout_choose(world->pool->layout, world_key(key), NULL, NULL);
        buffer_format(out, " %s%u%c", lineup_has(&homes, server) ? "*" : "", world->boxes[box][key].write,
                      " cC!~"[mark]);
    }
    for (unsigned worker = 0; worker < WORKERS; worker++) {
        const struct connection *link = &world->links[worker][box];
        for (const struct order *order = link->orders; order < link->orders + link->count; order++)
            buffer_format(out, " w%u:%s.%u#%d", worker, verbs[order->verb], order->key,
                          order->task ? (int)(order->task - world->tasks) : 0);
    }
    buffer_format(out, "%s]", server->fences ? " fenced" : "");
}

void trace_world(const struct world *world, const char *step)
{
    static struct buffer last;
    struct buffer line = {0};
    buffer_format(&line, "%s", world->pool->handover.active ? " warming" : "");
    for (uint32_t id = 0; id < world->pool->roster_size; id++)
        if (world->pool->roster[id])
            describe_server(&line, world, world->pool->roster[id]);
    if (!slice_equals(buffer_bytes(&line), buffer_bytes(&last)))
        printf("%-9s%.*s\n", step, (int)buffer_length(&line), buffer_bytes(&line).data);
    buffer_free(&last);
    last = line;
}
