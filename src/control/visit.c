#include "control/visit.h"

#include "base/memory.h"

#include <stdlib.h>

struct visit_stop {
    struct visit_stop *next;
    struct server *server;
    struct direct direct;
};

struct direct *visit_connection(struct visit *visit, struct server *server)
{
    for (struct visit_stop *stop = visit->stops; stop; stop = stop->next)
        if (stop->server == server)
            return &stop->direct;
    struct visit_stop *stop = memory_allocate(sizeof *stop);
    stop->next = visit->stops;
    stop->server = server_retain(server);
    visit->stops = stop;
    janitor_connect(visit->janitor, visit->pool, server, &stop->direct);
    return &stop->direct;
}

void visit_end(struct visit *visit)
{
    for (struct visit_stop *stop; (stop = visit->stops); free(stop)) {
        visit->stops = stop->next;
        direct_close(&stop->direct);
        server_release(stop->server);
    }
}
