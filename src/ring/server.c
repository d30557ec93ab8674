#include "ring/server.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

struct server *server_create(uint64_t id, const struct endpoint *endpoint, uint16_t cas_tag)
{
    struct server *server = memory_aligned(sizeof *server);
    server->references = 1;
    server->version = UINT32_MAX;
    server->id = id;
    server->cas_tag = cas_tag;
    server->endpoint = *endpoint;
    debts_init(&server->debts);
    pthread_mutex_init(&server->label_lock, NULL);
    return server;
}

struct server *server_retain(struct server *server)
{
    server->references++;
    return server;
}

void server_release(struct server *server)
{
    if (!server || --server->references > 0)
        return;
    debts_clear(&server->debts);
    free(server);
}

void server_set_label(struct server *server, const struct address *address, const char *name)
{
    struct server_label label = {.address = *address};
    snprintf(label.name, sizeof label.name, "%s", name ? name : address_format(address).text);
    pthread_mutex_lock(&server->label_lock);
    server->label = label;
    pthread_mutex_unlock(&server->label_lock);
}

struct server_label server_label(struct server *server)
{
    pthread_mutex_lock(&server->label_lock);
    struct server_label label = server->label;
    pthread_mutex_unlock(&server->label_lock);
    return label;
}

void server_note_failure(struct server *server, enum failure failure, uint64_t began, uint64_t now)
{
    uint64_t last = server->failed_at;
    if (began < last || !atomic_compare_exchange_strong(&server->failed_at, &last, now))
        return;
    server->last_failure = failure;
    server->failures++;
}

void server_note_clean(struct server *server, uint64_t epoch)
{
    uint64_t known = server->clean_through;
    while (known < epoch && !atomic_compare_exchange_weak(&server->clean_through, &known, epoch))
        continue;
}
